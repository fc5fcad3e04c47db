import type { Layout } from "../../proto/fields/layout.ts";
import { ValueCodec } from "../../proto/fields/value_codec.ts";
import type { World } from "../../shared/ecs/world.ts";
import { layoutsOf, RequestError, type RequestFailure } from "../../shared/messages/message.ts";
import type { Log } from "../../shared/service/log.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { Server, WorldCode } from "../api/server.ts";
import type { Hooks } from "../players/hooks.ts";
import type { Roster } from "../players/roster.ts";

const MAX_PAYLOAD_BYTES = 16 * 1024;

/** What the backend tells one world. Its values are by name, as in a snapshot. It is part of the format of replays. */
export type Notice =
  | { readonly kind: "publication" | "call"; readonly type: string; readonly values: object }
  | { readonly kind: "send"; readonly user: string; readonly type: string; readonly values: object }
  | { readonly kind: "kick"; readonly user: string; readonly reason: string | undefined };

/** `closed` says that the user, or the world, is not there. */
export type NoticeResult = { readonly reply: object } | { readonly failure: RequestFailure; readonly reason: string };

/** What notices need of their world. */
export interface NoticeContext {
  readonly world: World;
  readonly server: Pick<Server, "game">;
  readonly code: Pick<WorldCode, "backendHandlers">;
  readonly roster: Pick<Roster, "ofUser">;
  readonly hooks: Pick<Hooks, "call">;
  readonly log: Pick<Log, "error">;
}

/** Checks values as a message's are checked, and returns them as plain data. References to entities become null. */
export function storePayload(layout: Layout, given: object = {}): object {
  const codec = new ValueCodec(layout), bytes = codec.encode(layout.merge(layout.defaults, given), () => null);
  if (bytes.length <= MAX_PAYLOAD_BYTES) return storeValue(layout.root, codec.decode(bytes, () => null)) as object;
  throw new RangeError(
    `Cannot send ${layout.name}: it takes ${bytes.length} bytes, and the limit is ${MAX_PAYLOAD_BYTES}`,
  );
}

/** Hands one world's notices to the game, between two ticks. */
export class Notices {
  /** Told of each, just before it takes effect. */
  onTake: (notice: Notice) => void = () => {};
  readonly #context: NoticeContext;

  constructor(context: NoticeContext) {
    this.#context = context;
  }

  /** It takes effect at once, though a call's handler may answer later. It never rejects. */
  async take(notice: Notice): Promise<NoticeResult> {
    try {
      return await ("user" in notice ? this.#tellUser(notice) : this.#handle(notice));
    } catch (err) {
      if (err instanceof RequestError && notice.kind === "call") return { failure: "refused", reason: err.message };
      this.#context.log.error(
        { type: "type" in notice ? notice.type : undefined, err },
        `a ${notice.kind} was not handled`,
      );
      return { failure: "failed", reason: "The world's handler failed: see the sim's log" };
    }
  }

  #tellUser(notice: Extract<Notice, { user: string }>): NoticeResult {
    const { roster, server: { game } } = this.#context, player = roster.ofUser(notice.user);
    if (player === undefined) return { failure: "closed", reason: "The user is not there" };
    this.onTake(notice);
    if (notice.kind === "kick") player.kick(notice.reason);
    else {
      const type = game.messages.find(({ name }) => name === notice.type);
      if (type?.kind !== "message") throw new TypeError(`This version of the game has no message ${notice.type}`);
      player.send(type, conformFields(layoutsOf(type)[0], notice.values));
    }
    return { reply: {} };
  }

  async #handle(notice: Exclude<Notice, { user: string }>): Promise<NoticeResult> {
    const { world, code, hooks } = this.#context, handler = code.backendHandlers.get(notice.type);
    if (handler?.kind !== notice.kind) {
      return { failure: "unhandled", reason: `World ${world.name} has no handler for ${notice.type}` };
    }
    this.onTake(notice);
    const [body, reply] = handler.layouts;
    const values = conformFields(body, notice.values);
    const answer = await hooks.call(`the handler of ${notice.type}`, () => handler.handle(world, values));
    return { reply: reply ? storePayload(reply, answer ?? undefined) : {} };
  }
}
