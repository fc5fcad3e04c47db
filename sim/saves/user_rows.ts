import { delay } from "../../shared/clock.ts";
import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import { RequestError } from "../../shared/messages/message.ts";
import { conformFields } from "../../shared/snapshots/stored_fields.ts";
import type { Save } from "../api/saves.ts";
import type { StoreChange, StoreKey } from "../api/store.ts";
import type { Subject } from "../cluster/peers.ts";
import type { SimSaves } from "../cluster/saves.ts";
import type { SavesParts } from "./context.ts";
import { loadRecord } from "./load_record.ts";
import { encodeInbox, encodeRow, grantKeyOf, grantsOf, hasTaken, holderOf, keyOf, recordOf } from "./rows.ts";
import { StoreError } from "./store_link.ts";

const MAX_WAITING_GRANTS = 256;
const LIMIT_MS = 7000;
const RETRY_MS = 50;

/** Says that this user's inbox has something new. */
export const GRANTED: Subject<string> = "granted";

type UserCalls = SimSaves["users"];

/** What the backend does with a user's rows, whether or not the user is playing. */
export class UserRows implements UserCalls {
  readonly #parts: SavesParts;

  constructor(parts: SavesParts) {
    this.#parts = parts;
  }

  grant(user: string, id: string, type: string, values: object): Promise<boolean> {
    const { id: simId, link, peers, nextName, otherSims, server: { game } } = this.#parts;
    const [userKey, inboxKey] = this.#keysOf(user), idKey = grantKeyOf(game.name, user, id);
    return this.#repeat(`grant ${type}`, async () => {
      const [row, inbox, given] = await link.read([userKey, inboxKey, idKey]);
      if (given) return false;
      const record = recordOf(row), waiting = grantsOf(inbox).filter((grant) => !hasTaken(record, grant));
      if (waiting.length >= MAX_WAITING_GRANTS) throw new RangeError(`${MAX_WAITING_GRANTS} are waiting for the user`);
      const version = nextName(), number = Math.max(waiting.at(-1)?.number ?? 0, record?.grants ?? 0) + 1;
      const isWritten = await link.write([
        {
          key: inboxKey,
          expected: inbox?.version,
          row: { version, data: encodeInbox([...waiting, { number, type, values, id: idKey.id, version }]) },
        },
        { key: idKey, expected: undefined, row: { version, data: encodeRow({}) } },
      ]);
      if (isWritten) peers.tell([simId, ...otherSims().map(({ id }) => id)], GRANTED, user);
      return isWritten || "busy";
    });
  }

  load(user: string): Promise<Save | undefined> {
    const { link, server, latestVersion } = this.#parts;
    return this.#repeat("load the save", async () => {
      const [row] = await link.read(this.#keysOf(user).slice(0, 1)), stored = recordOf(row);
      if (stored === undefined) return undefined;
      const { components } = loadRecord(server, stored, latestVersion);
      const get = (type: ComponentType): object | undefined => {
        const { layout } = definitionOf(type), values = components.get(type.name);
        if (server.saves!.components.includes(type)) return values ? conformFields(layout, values) : undefined;
        throw new TypeError(`${type.name} is not among the server's saves.components`);
      };
      return { get } as Save;
    });
  }

  export(user: string): Promise<string | undefined> {
    return this.#repeat("export the save", async () => {
      const [row, inbox] = await this.#parts.link.read(this.#keysOf(user));
      if (row === undefined && inbox === undefined) return undefined;
      const [save, grants] = await Promise.all([row, inbox].map((one) =>
        // What is not even JSON is given as the text that it is.
        one ? Promise.try(JSON.parse, one.data).catch(() => one.data) : null
      ));
      return JSON.stringify({ user, save, inbox: grants });
    });
  }

  erase(user: string): Promise<boolean> {
    const { link, holders } = this.#parts, keys = this.#keysOf(user);
    return this.#repeat("erase the save", async () => {
      const rows = await link.read(keys);
      // A row that cannot be read can be erased all the same.
      const world = await Promise.try(() => holderOf(rows[0]).world).catch(() => undefined);
      if (world !== undefined && await holders.ask(world, user, "erasure") !== "free") return "busy";
      const changes = keys.map((key, i): StoreChange => ({ key, expected: rows[i]?.version, row: undefined }))
        .filter(({ expected }) => expected !== undefined);
      return changes.length > 0 && (await link.write(changes) || "busy");
    });
  }

  #keysOf(user: string): [user: StoreKey, inbox: StoreKey] {
    const { name } = this.#parts.server.game;
    return [keyOf(name, "user", user), keyOf(name, "inbox", user)];
  }

  /** Rejects with a `RequestError`. */
  async #repeat<Result>(action: string, attempt: () => Promise<Result | "busy">): Promise<Result> {
    const { clock, hasOtherStore } = this.#parts;
    for (const untilMs = clock.now() + LIMIT_MS; clock.now() < untilMs; await delay(clock, RETRY_MS)) {
      if (hasOtherStore()) throw new RequestError(`Cannot ${action}: the sims have different stores`, "failed");
      const result = await attempt().catch((cause: Error) => {
        const reason = cause instanceof StoreError ? "the store cannot be reached" : cause.message;
        throw Object.assign(new RequestError(`Cannot ${action}: ${reason}`, "failed"), { cause });
      });
      if (result !== "busy") return result;
    }
    throw new RequestError(`Cannot ${action}: the user's rows were still in use after ${LIMIT_MS / 1000} s`, "timeout");
  }
}
