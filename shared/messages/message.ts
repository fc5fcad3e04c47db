import { describeValue } from "../../base/values.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import { checkFields } from "../../proto/fields/field_check.ts";
import { Layout } from "../../proto/fields/layout.ts";
import { ValueCodec } from "../../proto/fields/value_codec.ts";

/** Names a message, and what it carries. */
export interface MessageType<F extends Fields = Fields> {
  readonly kind: "message";
  readonly name: string;
  readonly fields: F;
}

/** Names a request, what it carries, and what its reply does. */
export interface RequestType<F extends Fields = Fields, Reply extends Fields = Fields> {
  readonly kind: "request";
  readonly name: string;
  readonly fields: F;
  readonly reply: Reply;
}

/** What is given for a message or a reply. Fields left out take their defaults. */
export type Payload<F extends Fields> = [keyof F] extends [never] ? Record<string, never> : Partial<ValuesOf<F>>;

declare const neverGiven: unique symbol;

/** Nothing is of this type. Beside another, it keeps TypeScript from widening a returned "red" to a string. */
interface KeepLiterals {
  readonly [neverGiven]: never;
  readonly [name: string]: "" | KeepLiterals;
}

/** A payload that a callback returns. */
export type ReturnedPayload<F extends Fields> = Payload<F> | KeepLiterals;

/** What a request's handler returns. */
export type Answer<Reply extends Fields> =
  | ([keyof Reply] extends [never] ? void | Promise<void> : Payload<Reply> | Promise<Payload<Reply>>)
  | KeepLiterals
  | Promise<KeepLiterals>;

/** What `request` takes, on a client or a player. */
export interface RequestOptions {
  /** Up to ten minutes. Default 5,000. A request that times out may still be handled. */
  readonly timeoutMs?: number;
}

/**
 * Why a request got no reply: its handler `refused` it, or threw (`failed`); the other end has no handler for it
 * (`unhandled`); its time ran out (`timeout`); or the connection ended (`closed`).
 */
export type RequestFailure = "refused" | "failed" | "unhandled" | "timeout" | "closed";

/** What a request rejects with. A handler may throw one to refuse: its text then reaches the sender. */
export class RequestError extends Error {
  override readonly name = "RequestError";

  constructor(message: string, readonly code: RequestFailure = "refused") {
    super(message);
  }
}

/**
 * Declares a message, which either end may send. List it in the game's `messages`.
 *
 * ```ts
 * const Say = message("Say", { text: t.string({ maxBytes: 200 }) });
 * ```
 */
export function message<F extends Fields = Record<never, never>>(name: string, fields = {} as F): MessageType<F> {
  return checked({ kind: "message", name, fields });
}

/**
 * Declares a request, which either end may make, and its reply. List it in the game's `messages`.
 *
 * ```ts
 * const Buy = request("Buy", { item: t.string() }, { goldLeft: t.uint32() });
 * ```
 */
export function request<F extends Fields, Reply extends Fields = Record<never, never>>(
  name: string,
  fields: F,
  reply = {} as Reply,
): RequestType<F, Reply> {
  return checked({ kind: "request", name, fields, reply });
}

/** A message's layout, then its reply's if it has one. */
export function layoutsOf(type: MessageType | RequestType): Layout[] {
  const layoutOf = (name: string, fields: Fields): Layout => new Layout(name, checkFields(name, fields));
  if (type?.kind === "message") return [layoutOf(type.name, type.fields)];
  if (type?.kind === "request") {
    return [layoutOf(type.name, type.fields), layoutOf(`${type.name} reply`, type.reply)];
  }
  throw new TypeError(`Expected a message from message() or request(), not ${describeValue(type)}`);
}

function checked<Type extends MessageType | RequestType>(type: Type): Type {
  if (typeof type.name !== "string" || type.name === "") {
    throw new TypeError(`A ${type.kind}'s name must be text, not ${describeValue(type.name)}`);
  }
  // Building its wire form now reports a mistake where the message is declared.
  for (const layout of layoutsOf(type)) new ValueCodec(layout);
  return type;
}
