import { encodeUtf8 } from "../proto/bit_stream.ts";
import { DEFAULT_WORLD, isPlainName, MAX_PLAYER_NAME_BYTES, NAME_RULE } from "../proto/control.ts";
import type { Fields } from "../proto/fields/field.ts";
import { describeValue } from "../proto/fields/values.ts";
import { type Clock, systemClock } from "../shared/clock.ts";
import { type Game, schemaOf } from "../shared/game.ts";
import type { SyncStrategy } from "../shared/sync/strategy.ts";
import type { Client, Closure } from "./client.ts";
import { createClient } from "./client_facade.ts";
import { Connection, type ConnectionSettings } from "./connection.ts";
import type { NetworkAdapter } from "./network/network_adapter.ts";
import { WebSocketAdapter } from "./network/web_socket_adapter.ts";

/** What `connect` takes. */
export interface ConnectOptions {
  /** Default `"main"`. */
  readonly world?: string;
  /** The player's name: up to 64 bytes of UTF-8. Default: none. */
  readonly name?: string;
  /** As `client.requestViewRadius`. Default: what the game chose. */
  readonly viewRadius?: number;
  /** As `client.prediction` and `client.interpolation`. Both are true by default. */
  readonly prediction?: boolean;
  readonly interpolation?: boolean;
  /** How long a wrong prediction takes to fade from the view, up to 1,000. Default 100. */
  readonly correctionMs?: number;
  /** How far past the latest tick a field that extrapolates is drawn, up to 1,000. Default 100. */
  readonly maxExtrapolationMs?: number;
  /** How many frames `client.input.controlsAt` remembers, up to 100,000. Default 1,000. */
  readonly inputHistoryFrames?: number;
  /** From `sightline/sync`, or the game's own. Default: snapshot interpolation. */
  readonly strategy?: SyncStrategy;
  /** For tests. Default: real time. */
  readonly clock?: Clock;
}

/** The connection ended before the first tick arrived. */
export class ConnectError extends Error implements Closure {
  override readonly name = "ConnectError";

  constructor(readonly code: number, readonly reason: string) {
    super(`Cannot connect: ${reason}`);
  }
}

/**
 * Joins a world through a gateway: `ws://host:port`, the same with `wss`, `http` or `https`, or an adapter that has not
 * been opened. Resolves once the view holds its first tick, and rejects with a `ConnectError` that says why not.
 */
export async function connect<Input extends Fields>(
  gateway: string | URL | NetworkAdapter,
  game: Game<Input>,
  options: ConnectOptions = {},
): Promise<Client<Input>> {
  const adapter = typeof gateway === "string" || gateway instanceof URL ? new WebSocketAdapter(gateway) : gateway;
  schemaOf(game);
  return await connectWith(adapter, game, settingsFrom(options));
}

export function connectWith<Input extends Fields>(
  adapter: NetworkAdapter,
  game: Game<Input>,
  settings: ConnectionSettings,
): Promise<Client<Input>> {
  const client = createClient<Input>(new Connection(game, adapter, settings));
  return new Promise((resolve, reject) => {
    const unsubscribe = client.onTick(() => {
      unsubscribe();
      resolve(client);
    });
    client.closed.then(({ code, reason }) => reject(new ConnectError(code, reason)));
  });
}

export function settingsFrom(options: ConnectOptions): ConnectionSettings {
  const { world = DEFAULT_WORLD, name = "", viewRadius, prediction = true, interpolation = true } = options;
  const { correctionMs = 100, maxExtrapolationMs = 100, inputHistoryFrames = 1000, clock = systemClock } = options;
  if (!isPlainName(world)) throw new TypeError(`A world's name must be ${NAME_RULE}, not ${describeValue(world)}`);
  if (typeof name !== "string" || encodeUtf8(name).length > MAX_PLAYER_NAME_BYTES) {
    throw new TypeError(`A player's name must be text of at most ${MAX_PLAYER_NAME_BYTES} bytes`);
  }
  return {
    ...{ world, name, viewRadius, prediction, interpolation, clock, strategy: options.strategy },
    correctionMs: within("correctionMs", correctionMs, 0, 1000),
    maxExtrapolationMs: within("maxExtrapolationMs", maxExtrapolationMs, 0, 1000),
    inputHistoryFrames: Math.floor(within("inputHistoryFrames", inputHistoryFrames, 1, 100_000)),
  };
}

function within(name: string, value: number, min: number, max: number): number {
  if (typeof value === "number" && value >= min && value <= max) return value;
  throw new RangeError(`${name} must be from ${min} to ${max}, not ${describeValue(value)}`);
}
