import { describeValue } from "../../base/values.ts";
import { delay } from "../../shared/clock.ts";
import { schemaOf } from "../../shared/game.ts";
import { RequestError } from "../../shared/messages/message.ts";
import type { Locator } from "../../shared/service/bus/locator.ts";
import { type ClusterContext, LeasedWorld } from "../cluster/leased_world.ts";
import type { LeasedWorlds } from "../cluster/leased_worlds.ts";
import type { Peers, Subject } from "../cluster/peers.ts";
import type { Notice, NoticeResult } from "../world/notices.ts";

const LIMIT_MS = 5000;
/** For all sims to say whether they have a user. */
const ROUND_LIMIT_MS = 1000;
const RETRY_MS = 100;

/** `busy`: it was not taken, so ask again. */
const NOTICE: Subject<{ readonly world: string; readonly notice: Notice }, NoticeResult | "busy"> = "notice";
const PUBLICATION: Subject<Notice> = "publication";
/** The answer is the worlds that have the user, or `busy` while it is on its way out of one. */
const USER: Subject<string, readonly string[] | "busy"> = "user";

type MessengerContext = Pick<ClusterContext, "id" | "server" | "clock">;

/** Takes notices to worlds and users on any sim, and hands those that come to this sim's. */
export class Messenger {
  readonly #context: MessengerContext;
  readonly #locator: Locator;
  readonly #peers: Peers;
  readonly #worlds: LeasedWorlds;

  constructor(context: MessengerContext, locator: Locator, peers: Peers, worlds: LeasedWorlds) {
    [this.#context, this.#locator, this.#peers, this.#worlds] = [context, locator, peers, worlds];
    peers.answer(NOTICE, ({ world, notice }) => this.#take(world, notice));
    peers.answer(USER, (user) => this.#worldsWith(user));
    peers.answer(PUBLICATION, (notice) => {
      for (const { isRunning, host } of worlds.held.values()) if (isRunning) void host.notices.take(notice);
    });
  }

  publish(notice: Notice): void {
    // Over the bus to this sim too, so that no world gets it in the middle of a tick.
    this.#peers.tell([this.#context.id, ...this.#worlds.advertiser.answeringPeers], PUBLICATION, notice);
  }

  /** Once a sim may have taken it, no other is asked. So it takes effect at most once. */
  async tellWorld(world: string, notice: Notice, untilMs = this.#deadline()): Promise<NoticeResult> {
    const { server: { game, worlds }, clock } = this.#context;
    if (worlds.ruleFor(world) === undefined) {
      return { failure: "closed", reason: `There is no world ${describeValue(world)}` };
    }
    for (; clock.now() < untilMs; await delay(clock, RETRY_MS)) {
      // The bus reports its own outages.
      const found = await this.#locator.locate({ game: game.name, world }, schemaOf(game).hash).catch(() => undefined);
      if (found?.simId === undefined) continue;
      const result = await this.#peers.ask(found.simId, NOTICE, { world, notice }, untilMs - clock.now());
      if (result !== undefined && result !== "busy") return result;
    }
    return { failure: "timeout", reason: `World ${world} did not answer within ${LIMIT_MS / 1000} s` };
  }

  /** Tells each world that has the user, and follows one who moves meanwhile. Resolves to whether any had. */
  async tellUser(notice: Extract<Notice, { user: string }>): Promise<boolean> {
    const told = new Set<string>(), untilMs = this.#deadline();
    for (let hasMissed = true; hasMissed;) {
      const worlds = (await this.findUser(notice.user, untilMs)).filter((world) => !told.has(world));
      const results = await Promise.all(worlds.map((world) => this.tellWorld(world, notice, untilMs)));
      hasMissed = false;
      results.forEach((result, index) => {
        if ("reply" in result) told.add(worlds[index]);
        else if (result.failure === "closed") hasMissed = true;
        else throw new RequestError(result.reason, result.failure);
      });
    }
    return told.size > 0;
  }

  /** No table of users is kept, so a game that never asks pays nothing, and an answer is never stale. */
  async findUser(user: string, untilMs = this.#deadline()): Promise<string[]> {
    const { id, server: { game }, clock } = this.#context;
    for (; clock.now() < untilMs; await delay(clock, RETRY_MS)) {
      const adverts = await this.#locator.adverts(game.name).catch(() => undefined);
      if (adverts === undefined) continue;
      const simIds = new Set([id, ...adverts.filter(({ hasListings }) => hasListings).map(({ id }) => id)]);
      // All are asked again if one is unsure, or a user could slip between an old answer and a new one.
      const answers = await Promise.all(
        Array.from(simIds, (simId) => this.#peers.ask(simId, USER, user, ROUND_LIMIT_MS)),
      );
      if (answers.every((answer) => Array.isArray(answer))) return [...new Set(answers.flat() as string[])].sort();
    }
    throw new RequestError(`Not every sim had said where the user is after ${LIMIT_MS / 1000} s`, "timeout");
  }

  #deadline(): number {
    return this.#context.clock.now() + LIMIT_MS;
  }

  async #take(world: string, notice: Notice): Promise<NoticeResult | "busy"> {
    const rule = this.#context.server.worlds.ruleFor(world);
    const opened = rule ? await this.#worlds.open(world, { create: rule.onDemand ? "never" : "always" }) : "absent";
    if (opened === "absent") return { failure: "closed", reason: `There is no world ${describeValue(world)}` };
    if (opened === "busy") return opened;
    if (!(opened instanceof LeasedWorld)) return { failure: "failed", reason: opened.reason };
    if (!opened.isRunning) return "busy";
    // So that a crash is less likely to undo it.
    if (notice.kind !== "send") opened.checkpointer.hurry();
    return await opened.host.notices.take(notice);
  }

  #worldsWith(user: string): string[] | "busy" {
    const found: string[] = [];
    for (const { name, roster, moves, region, isRunning } of this.#worlds.held.values()) {
      if (moves.isCarrying(user) || region?.isCarrying(user) || (roster.ofUser(user) && !isRunning)) return "busy";
      if (roster.ofUser(user)) found.push(name);
    }
    return found;
  }
}
