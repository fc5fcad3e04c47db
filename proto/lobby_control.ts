import { encodeUtf8 } from "./bit_stream.ts";
import { parseControl, PROTOCOL_VERSION, WrongProtocolError } from "./control.ts";
import { MalformedError } from "./malformed.ts";
import { checkKind, checkListQuery, checkSearch, type ListQuery, type Search, type WorldPage } from "./search.ts";
import { isPlainName, NAME_RULE } from "./world_name.ts";

// The control messages of searches and lists. They are apart so that a page that has neither bundles neither.

/** In place of a hello. If it is `live`, each `page` is answered with `ready`, and another follows when it differs. */
export interface ListRequest {
  readonly type: "list";
  readonly protocol: number;
  readonly game: string;
  readonly kind: string;
  readonly schemaHash?: number;
  readonly auth?: string;
  readonly query: ListQuery;
  readonly live: boolean;
}

export type PageControl = { readonly type: "page" } & WorldPage;

/** A search or a query that is JSON, and asks for what cannot be. */
export class BadSearchError extends MalformedError {}

export function encodeLobbyControl(message: ListRequest | PageControl): Uint8Array<ArrayBuffer> {
  return encodeUtf8(`\0${JSON.stringify(message)}`) as Uint8Array<ArrayBuffer>;
}

/** Undefined for any other control message. */
export function decodeLobbyRequest(bytes: Uint8Array): Search | ListRequest | undefined {
  const message = parseControl(bytes);
  if (message.type === "search") return checking(() => checkSearch(message));
  if (message.type !== "list") return undefined;
  const { protocol, game, schemaHash, auth, live } = message;
  if (protocol !== PROTOCOL_VERSION) throw new WrongProtocolError(`the server speaks protocol ${PROTOCOL_VERSION}`);
  if (!isPlainName(game)) throw new MalformedError(`a game's name must be ${NAME_RULE}`);
  if (!(auth === undefined || typeof auth === "string")) throw new MalformedError("auth must be text");
  return {
    ...{ type: "list", protocol, game, auth, live: live === true },
    schemaHash: typeof schemaHash === "number" ? schemaHash : undefined,
    ...checking(() => ({ kind: checkKind(message.kind), query: checkListQuery(message.query ?? {}) })),
  };
}

function checking<Result>(check: () => Result): Result {
  try {
    return check();
  } catch (cause) {
    throw new BadSearchError((cause as Error).message, { cause });
  }
}
