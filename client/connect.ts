import { encodeUtf8 } from "../proto/bit_stream.ts";
import { DEFAULT_WORLD, isPlainName, MAX_PLAYER_NAME_BYTES, NAME_RULE } from "../proto/control.ts";
import type { Fields } from "../proto/fields/field.ts";
import { describeValue } from "../proto/fields/values.ts";
import { type Clock, systemClock } from "../shared/clock.ts";
import { type Game, schemaOf } from "../shared/game.ts";
import type { Client, Closure } from "./client.ts";
import { Connection } from "./connection.ts";
import { type OpenSocket, openWebSocket, socketUrl } from "./socket.ts";

const DEFAULT_INPUT_LEAD_TICKS = 2;

/** What `connect` takes. */
export interface ConnectOptions {
  /** Default `"main"`. */
  readonly world?: string;
  /** The player's name: up to 64 bytes of UTF-8. Default: none. */
  readonly name?: string;
  /** As `client.requestViewRadius`. Default: what the game chose. */
  readonly viewRadius?: number;
  /** How many ticks past the latest an input is stamped for, up to a second's worth. Default 2. */
  readonly inputLeadTicks?: number;
}

/** The connection ended before the first tick arrived. */
export class ConnectError extends Error implements Closure {
  override readonly name = "ConnectError";

  constructor(readonly code: number, readonly reason: string) {
    super(`Cannot connect: ${reason}`);
  }
}

/**
 * Joins a world through the gateway at `url`: `ws://host:port`, or the same with `wss`, `http` or `https`.
 * Resolves once the view holds its first tick, and rejects with a `ConnectError` that says why not.
 */
export async function connect<Input extends Fields>(
  url: string | URL,
  game: Game<Input>,
  options: ConnectOptions = {},
): Promise<Client<Input>> {
  const address = socketUrl(url);
  return await connectWith(systemClock, (events) => openWebSocket(address, events), game, options);
}

/** `connect`, on any clock and socket. */
export async function connectWith<Input extends Fields>(
  clock: Clock,
  openSocket: OpenSocket,
  game: Game<Input>,
  options: ConnectOptions,
): Promise<Client<Input>> {
  schemaOf(game);
  const { world = DEFAULT_WORLD, name = "", viewRadius } = options;
  const { inputLeadTicks = Math.min(DEFAULT_INPUT_LEAD_TICKS, game.tickRate) } = options;
  if (!isPlainName(world)) throw new TypeError(`A world's name must be ${NAME_RULE}, not ${describeValue(world)}`);
  if (typeof name !== "string" || encodeUtf8(name).length > MAX_PLAYER_NAME_BYTES) {
    throw new TypeError(`A player's name must be text of at most ${MAX_PLAYER_NAME_BYTES} bytes`);
  }
  if (!Number.isInteger(inputLeadTicks) || inputLeadTicks < 1 || inputLeadTicks > game.tickRate) {
    throw new RangeError(`inputLeadTicks must be a whole number from 1 to ${game.tickRate}, not ${inputLeadTicks}`);
  }
  const client = new Connection<Input>(game, { world, name, viewRadius, inputLeadTicks, clock, openSocket });
  return await new Promise((resolve, reject) => {
    const unsubscribe = client.onTick(() => {
      unsubscribe();
      resolve(client);
    });
    client.closed.then(({ code, reason }) => reject(new ConnectError(code, reason)));
  });
}
