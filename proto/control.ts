import { decodeUtf8, encodeUtf8 } from "./bit_stream.ts";
import { MalformedError } from "./malformed.ts";
import type { Declaration } from "./schema.ts";

// The handshake and other rare messages, in both directions: a zero byte, then a JSON object with a `type`.
// Unknown keys are ignored, so that later versions can add some.

export const PROTOCOL_VERSION = 1;
export const DEFAULT_WORLD = "main";
export const MAX_PLAYER_NAME_BYTES = 64;

/** Names of games and worlds become parts of Redis keys, so they are kept plain. */
export const NAME_RULE = "1 to 64 letters, digits, dots, dashes or underscores";

export function isPlainName(name: unknown): name is string {
  return typeof name === "string" && /^[\w.-]{1,64}$/.test(name);
}

export type Hello = {
  readonly type: "hello";
  readonly protocol: number;
  readonly game: string;
  /** A client without one reads and writes only MessagePack. */
  readonly schemaHash?: number;
  /** Default: the server's first. */
  readonly strategy?: string;
  readonly world: string;
  readonly name: string;
};

export type ClientControl = Hello | { readonly type: "goodbye" };

export type ServerControl =
  | { readonly type: "welcome"; readonly playerId: number; readonly strategies: readonly string[] }
  /** Precedes a close for a wrong schema, so that the client can name what differs. */
  | { readonly type: "schema"; readonly declarations: readonly Declaration[] };

/** A hello in another version of the protocol, whose other keys may mean anything. */
export class WrongProtocolError extends MalformedError {}

export function encodeControl(message: ClientControl | ServerControl): Uint8Array<ArrayBuffer> {
  return encodeUtf8(`\0${JSON.stringify(message)}`) as Uint8Array<ArrayBuffer>;
}

export function decodeClientControl(bytes: Uint8Array): ClientControl {
  const { type, protocol, game, schemaHash, strategy, world = DEFAULT_WORLD, name = "" } = parseObject(bytes);
  if (type === "goodbye") return { type };
  if (type !== "hello") throw new MalformedError("unknown control message");
  if (!isUint32(protocol)) throw new MalformedError("the hello has no protocol version");
  if (protocol !== PROTOCOL_VERSION) {
    throw new WrongProtocolError(`the client speaks protocol ${protocol} and the server ${PROTOCOL_VERSION}`);
  }
  if (!isPlainName(game)) throw new MalformedError(`a game's name must be ${NAME_RULE}`);
  if (!isPlainName(world)) throw new MalformedError(`a world's name must be ${NAME_RULE}`);
  if (!(isUint32(schemaHash) || (schemaHash === undefined && strategy !== undefined))) {
    throw new MalformedError("the hello has no schema hash");
  }
  if (!(strategy === undefined || isPlainName(strategy))) {
    throw new MalformedError(`a strategy's name must be ${NAME_RULE}`);
  }
  if (typeof name !== "string" || encodeUtf8(name).length > MAX_PLAYER_NAME_BYTES) {
    throw new MalformedError(`a player's name must be text of at most ${MAX_PLAYER_NAME_BYTES} bytes`);
  }
  return { type, protocol, game, schemaHash, strategy, world, name: name.toWellFormed() };
}

export function decodeServerControl(bytes: Uint8Array): ServerControl {
  const { type, playerId, strategies, declarations } = parseObject(bytes);
  if (type === "welcome" && isUint32(playerId) && Array.isArray(strategies) && strategies.every(isPlainName)) {
    return { type, playerId, strategies };
  }
  if (type === "schema" && Array.isArray(declarations) && declarations.every(isDeclaration)) {
    return { type, declarations };
  }
  throw new MalformedError("unknown control message");
}

function parseObject(bytes: Uint8Array): Record<string, unknown> {
  try {
    return { ...JSON.parse(decodeUtf8(bytes.subarray(1))) };
  } catch (cause) {
    throw new MalformedError("a control message must be JSON", { cause });
  }
}

function isUint32(value: unknown): value is number {
  return typeof value === "number" && value === value >>> 0;
}

function isDeclaration(value: unknown): value is Declaration {
  return Array.isArray(value) && value.length === 2 && value.every((part) => typeof part === "string");
}
