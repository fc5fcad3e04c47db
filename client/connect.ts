import { describeValue, within } from "../base/values.ts";
import { encodeUtf8 } from "../proto/bit_stream.ts";
import type { Closure } from "../proto/close_code.ts";
import { DEFAULT_WORLD, MAX_PLAYER_NAME_BYTES } from "../proto/control.ts";
import type { Fields } from "../proto/fields/field.ts";
import type { Search } from "../proto/search.ts";
import { isPlainName, isWorldPattern, NAME_RULE } from "../proto/world_name.ts";
import { type Clock, systemClock, systemRandom } from "../shared/clock.ts";
import { type Game, schemaOf } from "../shared/game.ts";
import type { SyncStrategy } from "../shared/sync/strategy.ts";
import type { WorldRequest } from "../shared/worlds/world_kind.ts";
import type { Client } from "./client.ts";
import { type ClientSettings, createClient } from "./create_client.ts";
import type { NetworkAdapter } from "./network/network_adapter.ts";
import { WebTransportAdapter } from "./network/web_transport_adapter.ts";
import { toRadiusRequest } from "./session.ts";

export type GatewayAddress = string | URL | readonly (string | URL)[] | NetworkAdapter;

/** What `connect` takes. */
export interface ConnectOptions {
  /**
   * A name; or a kind such as `"duel.*"`, for any of those that has room; or what a `worldKind`'s `join`, `create` or
   * `joinOrCreate` returns. Default `"main"`.
   */
  readonly world?: string | WorldRequest;
  /** The player's name: up to 64 bytes of UTF-8. Default: none. */
  readonly name?: string;
  /** A JWT for the gateway, or what gets a fresh one for each socket. */
  readonly auth?: string | (() => string | Promise<string>);
  /** An earlier `client.resumeToken`. It also names the world. If that player is gone, this joins as a new one. */
  readonly resume?: string | null;
  /** How long to go on trying after the socket is lost. Default 60. */
  readonly reconnectSeconds?: number;
  /** As `client.requestViewRadius`. Default: what the game chose. */
  readonly viewRadius?: number;
  /** As `client.prediction` and `client.interpolation`. Both are true by default. */
  readonly prediction?: boolean;
  readonly interpolation?: boolean;
  /** How long a wrong prediction takes to fade from the view, up to 1,000. Default 100. */
  readonly correctionMs?: number;
  /** How many ticks the player's own input waits before it shows, up to 30. Corrections are then smaller. Default 0. */
  readonly inputDelayTicks?: number;
  /** How far past the latest tick a field that extrapolates is drawn, up to 1,000. Default 100. */
  readonly maxExtrapolationMs?: number;
  /** How many frames `client.input.controlsAt` remembers, up to 100,000. Default 1,000. */
  readonly inputHistoryFrames?: number;
  /** From `sightline/sync`, or the game's own. Default: snapshot interpolation. */
  readonly strategy?: SyncStrategy;
  /** Aborting it gives up connecting, or later closes the client. `connect` then rejects with its reason. */
  readonly signal?: AbortSignal;
  /** For tests. Default: real time, and real chance. */
  readonly clock?: Clock;
  readonly random?: () => number;
}

/** The connection ended before the first tick arrived. */
export class ConnectError extends Error implements Closure {
  override readonly name = "ConnectError";

  constructor(readonly code: number, readonly reason: string) {
    super(`Cannot connect: ${reason}`);
  }
}

/**
 * Joins a world through a gateway: `ws://host:port`, the same with `wss`, `http` or `https`, a list of those to try in turn,
 * or an adapter that has not been opened.
 * Resolves once the view holds its first tick, and rejects with a `ConnectError` that says why not.
 */
export async function connect<Input extends Fields>(
  gateway: GatewayAddress,
  game: Game<Input>,
  options: ConnectOptions = {},
): Promise<Client<Input>> {
  const adapter = adapterFor(gateway);
  schemaOf(game);
  return await connectWith(adapter, game, settingsFrom(options), options.signal);
}

export function adapterFor(gateway: GatewayAddress): NetworkAdapter {
  const isAddress = typeof gateway === "string" || gateway instanceof URL || Array.isArray(gateway);
  return isAddress ? new WebTransportAdapter(gateway) : gateway as NetworkAdapter;
}

export function connectWith<Input extends Fields>(
  adapter: NetworkAdapter,
  game: Game<Input>,
  settings: ClientSettings,
  signal?: AbortSignal,
): Promise<Client<Input>> {
  signal?.throwIfAborted();
  const client = createClient(game, adapter, settings);
  return new Promise((resolve, reject) => {
    const abort = (): void => (reject(signal!.reason), void client.close());
    signal?.addEventListener("abort", abort);
    client.closed.then(() => signal?.removeEventListener("abort", abort));
    const unsubscribe = client.onTick(() => {
      unsubscribe();
      resolve(client);
    });
    client.closed.then(({ code, reason }) => reject(new ConnectError(code, reason)));
  });
}

export function settingsFrom(options: ConnectOptions): ClientSettings {
  const {
    auth,
    random = systemRandom,
    reconnectSeconds = 60,
    name = "",
    viewRadius,
    prediction = true,
    interpolation = true,
  } = options;
  const { correctionMs = 100, maxExtrapolationMs = 100, inputHistoryFrames = 1000, clock = systemClock } = options;
  const search = (options.world as Search)?.kind ? options.world as Search : undefined;
  const [world = search?.kind ?? options.world ?? DEFAULT_WORLD, resume] = options.resume
    ? String(options.resume).split(":")
    : [];
  if (options.resume && ![world, resume].every(isPlainName)) {
    throw new TypeError("resume must be a client's resumeToken");
  }
  if (!(isPlainName(world) || isWorldPattern(world))) {
    throw new TypeError(`A world's name must be ${NAME_RULE}, not ${describeValue(world)}`);
  }
  if (typeof name !== "string" || encodeUtf8(name).length > MAX_PLAYER_NAME_BYTES) {
    throw new TypeError(`A player's name must be text of at most ${MAX_PLAYER_NAME_BYTES} bytes`);
  }
  return {
    ...{ world, name, prediction, interpolation, clock, random, auth, resume, search, strategy: options.strategy },
    viewRadius: viewRadius === undefined ? 0 : toRadiusRequest(viewRadius),
    kind: isWorldPattern(options.world) ? options.world : undefined,
    reconnectSeconds: within("reconnectSeconds", reconnectSeconds, 0, Infinity),
    correctionMs: within("correctionMs", correctionMs, 0, 1000),
    inputDelayTicks: Math.floor(within("inputDelayTicks", options.inputDelayTicks ?? 0, 0, 30)),
    maxExtrapolationMs: within("maxExtrapolationMs", maxExtrapolationMs, 0, 1000),
    inputHistoryFrames: Math.floor(within("inputHistoryFrames", inputHistoryFrames, 1, 100_000)),
  };
}
