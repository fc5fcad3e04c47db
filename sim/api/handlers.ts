import { describeValue } from "../../base/values.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import type { World } from "../../shared/ecs/world.ts";
import type { AnyGame } from "../../shared/game.ts";
import { indexOfMessage } from "../../shared/messages/envelope_writer.ts";
import { type Answer, layoutsOf, type MessageType, type RequestType } from "../../shared/messages/message.ts";
import type { Player } from "./player.ts";

/** What the sim does with one type of message or request. List it in the server's `handlers`. */
export interface MessageHandler {
  readonly kind: "message" | "request";
  readonly type: MessageType | RequestType;
  handle(world: World, player: Player, values: Values): unknown;
}

/** What a world does with one type of publication, call or grant from the `Backend`. List it among the `handlers` too. */
export interface BackendHandler {
  readonly kind: "publication" | "call" | "grant";
  readonly type: MessageType | RequestType;
  /** Only a grant has a player. */
  handle(world: World, values: Values, player?: Player): unknown;
}

/** Handles a message from a player, at the start of a tick. Its values are within what their fields can carry. */
export function onMessage<F extends Fields>(
  type: MessageType<F>,
  handle: (world: World, player: Player, values: ValuesOf<F>) => void,
): MessageHandler {
  return { kind: "message", type, handle: handle as MessageHandler["handle"] };
}

/** Like `onMessage`, but what it returns, or resolves to, is the reply. To refuse, throw a `RequestError`. */
export function onRequest<F extends Fields, Reply extends Fields>(
  type: RequestType<F, Reply>,
  handle: (world: World, player: Player, values: ValuesOf<F>) => Answer<NoInfer<Reply>>,
): MessageHandler {
  return { kind: "request", type, handle: handle as MessageHandler["handle"] };
}

/** Handles each message of this type that is published, between two ticks. */
export function onPublish<F extends Fields>(
  topic: MessageType<F>,
  handle: (world: World, values: ValuesOf<F>) => void,
): BackendHandler {
  return { kind: "publication", type: topic, handle: handle as BackendHandler["handle"] };
}

/** Answers the `Backend`'s calls of this type, between two ticks. No client can make one. To refuse, throw a `RequestError`. */
export function onCall<F extends Fields, Reply extends Fields>(
  type: RequestType<F, Reply>,
  handle: (world: World, values: ValuesOf<F>) => Answer<NoInfer<Reply>>,
): BackendHandler {
  return { kind: "call", type, handle: handle as BackendHandler["handle"] };
}

/**
 * Gives a player what `backend.grant` sent, between two ticks, and while the player has an entity. Change the saved
 * components, and each grant counts exactly once. If it throws, they are put back, and it is tried again later.
 */
export function onGrant<F extends Fields>(
  type: MessageType<F>,
  handle: (world: World, player: Player, values: ValuesOf<F>) => void,
): BackendHandler {
  if (typeof handle !== "function") throw new TypeError("onGrant takes what message() returns, and a function");
  if (handle.constructor.name === "AsyncFunction") {
    throw new TypeError("onGrant's function cannot be async: what it did later would not count exactly once");
  }
  return { kind: "grant", type, handle: (world, values, player) => handle(world, player!, values as ValuesOf<F>) };
}

export function isBackendHandler(handler: MessageHandler | BackendHandler): handler is BackendHandler {
  return handler?.kind === "publication" || handler?.kind === "call" || handler?.kind === "grant";
}

/** By their types' names, each with the layouts of its values and its reply. */
export type BackendHandlers = ReadonlyMap<string, BackendHandler & { readonly layouts: readonly Layout[] }>;

/** Throws at any mistake in them. */
export function indexBackendHandlers(handlers: readonly BackendHandler[]): BackendHandlers {
  const indexed = new Map<string, BackendHandler & { readonly layouts: readonly Layout[] }>();
  for (const handler of handlers) {
    const caller = { call: "onCall", publication: "onPublish", grant: "onGrant" }[handler.kind];
    const kind = handler.kind === "call" ? "request" : "message";
    if (handler.type?.kind !== kind || typeof handler.handle !== "function") {
      throw new TypeError(`${caller} takes what ${kind}() returns, and a function`);
    }
    if (indexed.has(handler.type.name)) throw new TypeError(`${handler.type.name} has two handlers`);
    indexed.set(handler.type.name, { ...handler, layouts: layoutsOf(handler.type) });
  }
  return indexed;
}

/** The handlers by their types' places in the game's list. Throws at any mistake in them. */
export function indexHandlers(game: AnyGame, handlers: readonly MessageHandler[]): ReadonlyMap<number, MessageHandler> {
  const indexed = new Map<number, MessageHandler>();
  for (const handler of handlers) {
    if (typeof handler?.handle !== "function") {
      throw new TypeError(`Expected onMessage() or onRequest() with a function, not ${describeValue(handler)}`);
    }
    const index = indexOfMessage(game, handler.type, handler.kind);
    if (indexed.has(index)) throw new TypeError(`${handler.type.name} has two handlers`);
    indexed.set(index, handler);
  }
  return indexed;
}
