import { decodeUtf8, encodeUtf8 } from "./bit_stream.ts";
import { MalformedError } from "./malformed.ts";
import type { Declaration } from "./schema.ts";
import type { PlainValues, Search } from "./search.ts";
import { isPlainName, isWorldPattern, NAME_RULE } from "./world_name.ts";

// The handshake and other rare messages, in both directions: a zero byte, then a JSON object with a `type`.
// Unknown keys are ignored, so that later versions can add some.

export const PROTOCOL_VERSION = 1;
/** Additions to that version. Each end uses only those that all of them know, so earlier clients go on working. */
export const PROTOCOL_REVISION = 1;
export const DEFAULT_WORLD = "main";
export const MAX_PLAYER_NAME_BYTES = 64;
/** What a hello has room for. */
export const MAX_AUTH_TOKEN_LENGTH = 3400;

export type Hello = {
  readonly type: "hello";
  readonly protocol: number;
  /** The latest that the client knows. Default 0. */
  readonly revision?: number;
  readonly game: string;
  /** A client without one reads and writes only MessagePack. */
  readonly schemaHash?: number;
  /** Default: the server's first. */
  readonly strategy?: string;
  /** A name, or a pattern for any world of that kind. */
  readonly world: string;
  readonly name: string;
  /** A JWT. It goes no further than the gateway. */
  readonly auth?: string;
  /** The `secret` of an earlier welcome, and one more than the highest generation so far, or 0 if that is not known. */
  readonly resume?: string;
  readonly generation?: number;
  /** With `resume`: the kind of world to find room in, if that player is gone and its world has none. */
  readonly kind?: string;
};

/** Starts a stay with one sim. Another may come on the same socket, when the world or the player has moved. */
export type Welcome = {
  readonly type: "welcome";
  readonly world: string;
  readonly playerId: number;
  readonly strategies: readonly string[];
  /** With the world's name, it resumes this player. */
  readonly secret: string;
  readonly generation: number;
  /** Changes when the world goes back to a checkpoint. Ticks, NetworkIds and messages' numbers hold within one. */
  readonly timeline: number;
  readonly tick: number;
  /** The frame of the last input to have applied. */
  readonly appliedFrame: number;
  /** The numbers of the next message to the client, and of the next from it. */
  readonly messagesSent: number;
  readonly messagesReceived: number;
  /** The one in use, unless that is 0. */
  readonly revision?: number;
  /** After a move: the stays whose messages go on in this one, each with the frame of the last input to apply in it. */
  readonly earlierStays?: Readonly<Record<string, number>>;
  /** The world's, if its kind declares any. */
  readonly params?: PlainValues;
};

/** Names a player's time in one world, within which ticks and messages are numbered. */
export function stayOf({ world, timeline, playerId }: Pick<Welcome, "world" | "timeline" | "playerId">): string {
  return `${world} ${timeline} ${playerId}`;
}

/** `ready` answers each welcome but a socket's first. Whatever comes between the two was meant for another sim. */
export type ClientControl = Hello | { readonly type: "goodbye" | "ready" };

export type ServerControl =
  | Welcome
  /** The gateway's heartbeat, while it has nothing else to send. With `crossed`, the next packet is another region's. */
  | { readonly type: "waiting"; readonly crossed?: unknown }
  /** Precedes a close for a wrong schema, so that the client can name what differs. */
  | { readonly type: "schema"; readonly declarations: readonly Declaration[] };

/** A hello in another version of the protocol, whose other keys may mean anything. */
export class WrongProtocolError extends MalformedError {}

export function encodeControl(message: ClientControl | ServerControl | Search): Uint8Array<ArrayBuffer> {
  return encodeUtf8(`\0${JSON.stringify(message)}`) as Uint8Array<ArrayBuffer>;
}

export function decodeClientControl(bytes: Uint8Array): ClientControl {
  const message = parseControl(bytes);
  const { type, protocol, game, schemaHash, strategy, world = DEFAULT_WORLD, name = "", auth, resume, generation = 0 } =
    message;
  if (type === "goodbye" || type === "ready") return { type };
  if (type !== "hello") throw new MalformedError("unknown control message");
  if (!isUint32(protocol)) throw new MalformedError("the hello has no protocol version");
  if (protocol !== PROTOCOL_VERSION) {
    throw new WrongProtocolError(`the client speaks protocol ${protocol} and the server ${PROTOCOL_VERSION}`);
  }
  if (!isPlainName(game)) throw new MalformedError(`a game's name must be ${NAME_RULE}`);
  if (!(isPlainName(world) || isWorldPattern(world))) throw new MalformedError(`a world's name must be ${NAME_RULE}`);
  if (!(isUint32(schemaHash) || (schemaHash === undefined && strategy !== undefined))) {
    throw new MalformedError("the hello has no schema hash");
  }
  if (!(strategy === undefined || isPlainName(strategy))) {
    throw new MalformedError(`a strategy's name must be ${NAME_RULE}`);
  }
  if (typeof name !== "string" || encodeUtf8(name).length > MAX_PLAYER_NAME_BYTES) {
    throw new MalformedError(`a player's name must be text of at most ${MAX_PLAYER_NAME_BYTES} bytes`);
  }
  if (!(auth === undefined || typeof auth === "string")) throw new MalformedError("auth must be text");
  if (!(resume === undefined || isPlainName(resume)) || !isUint32(generation)) {
    throw new MalformedError("resume and generation must come from a welcome");
  }
  const kind = isWorldPattern(message.kind) ? message.kind as string : undefined;
  return {
    type,
    protocol,
    revision: isUint32(message.revision) ? Math.min(message.revision, PROTOCOL_REVISION) : 0,
    kind,
    game,
    schemaHash,
    strategy,
    world,
    name: name.toWellFormed(),
    auth,
    resume,
    generation,
  };
}

export function decodeServerControl(bytes: Uint8Array): ServerControl {
  const message = parseControl(bytes);
  const { type, declarations } = message;
  if (type === "waiting") return message as ServerControl;
  if (type === "welcome" && isWelcome(message)) return message as Welcome;
  if (type === "schema" && Array.isArray(declarations) && declarations.every(isDeclaration)) {
    return { type, declarations };
  }
  throw new MalformedError("unknown control message");
}

export function parseControl(bytes: Uint8Array): Record<string, unknown> {
  try {
    return { ...JSON.parse(decodeUtf8(bytes.subarray(1))) };
  } catch (cause) {
    throw new MalformedError("a control message must be JSON", { cause });
  }
}

function isWelcome({ world, secret, strategies, ...rest }: Record<string, unknown>): boolean {
  const counts = ["playerId", "generation", "timeline", "tick", "appliedFrame", "messagesSent", "messagesReceived"];
  return Array.isArray(strategies) && [world, secret, ...strategies].every(isPlainName) &&
    counts.every((key) => Number.isSafeInteger(rest[key]));
}

function isUint32(value: unknown): value is number {
  return typeof value === "number" && value === value >>> 0;
}

function isDeclaration(value: unknown): value is Declaration {
  return Array.isArray(value) && value.length === 2 && value.every((part) => typeof part === "string");
}
