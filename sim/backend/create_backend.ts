import { describeValue, wrongType } from "../../base/values.ts";
import { type Identity, MAX_USER_LENGTH } from "../../proto/bus_entry.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import { indexOfMessage } from "../../shared/messages/envelope_writer.ts";
import { layoutsOf, type MessageType, RequestError, type RequestType } from "../../shared/messages/message.ts";
import type { Directory } from "../../shared/service/directory/directory.ts";
import type { Log } from "../../shared/service/log.ts";
import { RateLimit } from "../../shared/service/rate_limit.ts";
import { conformFields } from "../../shared/snapshots/stored_fields.ts";
import { kindSchemaOf, listQueryOf } from "../../shared/worlds/world_kind.ts";
import type { Backend, TokenOptions } from "../api/backend.ts";
import { numberWithin } from "../api/option_checks.ts";
import { NO_SAVES } from "../api/saves.ts";
import type { ClusterContext } from "../cluster/leased_world.ts";
import type { SimSaves } from "../cluster/saves.ts";
import type { Seats } from "../cluster/seats.ts";
import { searchFor } from "../players/group_moves.ts";
import { storePayload } from "../world/notices.ts";
import type { Messenger } from "./messenger.ts";

/** For each world, and for all that a sim does outside its worlds. */
const LIMITS = {
  world: { unanswered: 256, publicationsPerSecond: 100 },
  process: { unanswered: 4096, publicationsPerSecond: 1000 },
};
const MAX_GRANT_ID_LENGTH = 200;
const MAX_TOKEN_SECONDS = 366 * 86_400;

/** Makes and checks tokens, as the gateways are set up to. */
export interface Tokens {
  issue(user: string, options: Required<TokenOptions>): Promise<string>;
  verify(token: string): Promise<Identity | undefined>;
}

/** What all of a sim's backends share. */
export interface BackendParts extends Pick<ClusterContext, "server" | "clock" | "makeSecret"> {
  readonly directory: Directory;
  readonly seats: Seats;
  readonly messenger: Messenger;
  readonly tokens?: Tokens;
  readonly saves?: SimSaves;
}

/** One world's backend, given its log, or else the process's. Each has limits of its own, so none can use up another's. */
export function createBackend(parts: BackendParts, worldLog?: Pick<Log, "error">): Backend {
  const { server: { game, worlds }, directory, seats, messenger, tokens } = parts;
  const limits = LIMITS[worldLog ? "world" : "process"], publications = new RateLimit(parts.clock, 1000);
  let unanswered = 0;
  async function limited<Result>(ask: () => Promise<Result>): Promise<Result> {
    if (unanswered === limits.unanswered) {
      throw new RequestError(`${unanswered} calls to the backend are unanswered already`, "failed");
    }
    unanswered++;
    return await ask().finally(() => unanswered--);
  }

  function savesOf(user: string): SimSaves["users"] {
    checkUser(user);
    if (parts.saves === undefined) throw new TypeError(NO_SAVES);
    return parts.saves.users;
  }

  return {
    listWorlds(kind, options) {
      const query = listQueryOf(kind, options), { pattern } = worlds.ruleOfKind(kindSchemaOf(kind).pattern);
      return limited(() =>
        directory.read({ game: game.name, kind: pattern }).then(
          // A copy, since the page is shared.
          (listings) => structuredClone(listings.page(query)) as never,
          () => Promise.reject(new RequestError("The sim cannot reach its bus", "failed")),
        )
      );
    },
    openWorld(request) {
      const search = searchFor(worlds, request);
      return limited(async () => {
        const answer = await seats.find({ id: parts.makeSecret(), search, count: 0 });
        if ("world" in answer) return answer.world;
        throw new RequestError(`Cannot open a world: ${answer.reason}`);
      });
    },
    call(world, type, values) {
      const [body, reply] = layoutsOfKind("request", type), stored = storePayload(body, values);
      return limited(async () => {
        const result = await messenger.tellWorld(world, { kind: "call", type: type.name, values: stored });
        if ("reply" in result) return conformFields(reply, result.reply) as never;
        throw new RequestError(result.reason, result.failure);
      });
    },
    publish(topic, values) {
      const stored = storePayload(layoutsOfKind("message", topic)[0], values);
      if (publications.take("", limits.publicationsPerSecond)) {
        return messenger.publish({ kind: "publication", type: topic.name, values: stored });
      }
      const err = new RangeError(`Cannot publish ${topic.name}: the limit is ${limits.publicationsPerSecond} a second`);
      // Whether a system throws must not depend on the time, which a replay does not have.
      if (worldLog) worldLog.error({ type: topic.name, err }, "a publication was dropped");
      else throw err;
    },
    findUser(user) {
      checkUser(user);
      // A game knows a world with regions by its one name.
      const wholeOf = (name: string): string => parts.server.worlds.ruleFor(name)?.grid?.names[0] ?? name;
      return limited(async () => [...new Set((await messenger.findUser(user)).map(wholeOf))]);
    },
    sendToUser(user, type, values) {
      checkUser(user);
      indexOfMessage(game, type, "message");
      const stored = storePayload(layoutsOf(type)[0], values);
      return limited(() => messenger.tellUser({ kind: "send", user, type: type.name, values: stored }));
    },
    kickUser(user, reason) {
      checkUser(user);
      return limited(() => messenger.tellUser({ kind: "kick", user, reason: reason?.toString().slice(0, 256) }));
    },
    grant(user, id, type, values) {
      const users = savesOf(user);
      if (typeof id !== "string" || id === "" || id.length > MAX_GRANT_ID_LENGTH) {
        throw wrongType("A grant's id", `text of 1 to ${MAX_GRANT_ID_LENGTH} characters`, id);
      }
      const stored = storePayload(layoutsOfKind("message", type)[0], values);
      if (!worlds.all.some((rule) => parts.server.codeFor(rule).backendHandlers.get(type.name)?.kind === "grant")) {
        throw new TypeError(`Cannot grant ${type.name}: list an onGrant for it in the server's handlers`);
      }
      return limited(() => users.grant(user, id, type.name, stored));
    },
    loadSave(user) {
      const users = savesOf(user);
      return limited(() => users.load(user));
    },
    exportSave(user) {
      const users = savesOf(user);
      return limited(() => users.export(user));
    },
    eraseSave(user) {
      const users = savesOf(user);
      return limited(() => users.erase(user));
    },
    issueToken(user, { claims = {}, expiresInSeconds = 3600 } = {}) {
      checkUser(user);
      numberWithin(1, MAX_TOKEN_SECONDS, "expiresInSeconds", expiresInSeconds);
      if (tokens === undefined) throw new Error("Cannot issue a token: this sim has no JWT_SECRET");
      return tokens.issue(user, { claims, expiresInSeconds });
    },
    verifyToken: async (token) => typeof token === "string" ? await tokens?.verify(token) : undefined,
  };
}

function layoutsOfKind(kind: "message" | "request", type: MessageType | RequestType): Layout[] {
  if (type?.kind === kind) return layoutsOf(type);
  throw new TypeError(`Expected a ${kind}, not ${type?.kind ? `the ${type.kind} ${type.name}` : describeValue(type)}`);
}

function checkUser(user: string): void {
  if (typeof user === "string" && user !== "" && user.length <= MAX_USER_LENGTH) return;
  throw wrongType("A user", `text of 1 to ${MAX_USER_LENGTH} characters`, user);
}
