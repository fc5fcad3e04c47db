import { CloseCode, type Closure } from "../../proto/close_code.ts";
import { schemaOf } from "../../shared/game.ts";
import type { SavesProgress } from "../cluster/checkpoints/format.ts";
import type { Subject } from "../cluster/peers.ts";
import type { SavesContext } from "../cluster/saves.ts";
import { Ledger } from "./ledger.ts";
import { keyOf } from "./rows.ts";
import type { StoreLink } from "./store_link.ts";

/** How long one question waits. Its sim may have died, and another will have the world by the next. */
const ASK_LIMIT_MS = 1000;

/** Who wants a user's record. A `reconnect` is a client that was playing, and whose player is gone. */
export type Claimant = "login" | "reconnect" | "erasure";

/** `free`: the world does not hold the record. `busy`: ask again. Otherwise it is why the claimant may not have it. */
export type ReleaseAnswer = "free" | "busy" | Closure;

export const RELEASE_TIMED_OUT: Closure = {
  code: CloseCode.Unavailable,
  reason: "this user's last world has not saved yet: try again",
};

const RELEASE: Subject<{ readonly world: string; readonly user: string; readonly claimant: Claimant }, ReleaseAnswer> =
  "release";

export interface HoldingWorld {
  release(user: string, claimant: Claimant): ReleaseAnswer;
}

/** Asks the world that a row names to let its user go, on any sim, and passes such questions to this sim's worlds. */
export class Holders {
  readonly #context: SavesContext;
  readonly #link: StoreLink;

  constructor(context: SavesContext, link: StoreLink, worlds: ReadonlyMap<string, HoldingWorld>) {
    [this.#context, this.#link] = [context, link];
    context.peers.answer(RELEASE, async ({ world, user, claimant }) => {
      // A world that is not running may have changes in its checkpoint, which only it can commit.
      const woken = worlds.has(world) ? "running" : await context.wake(world);
      if (woken === "absent") return "free";
      if (typeof woken === "string") return worlds.get(world)?.release(user, claimant) ?? "busy";
      return claimant === "erasure" ? "free" : await this.#releaseFromBroken(world, user, woken.saves);
    });
  }

  /** It never rejects. */
  async ask(world: string, user: string, claimant: Claimant): Promise<ReleaseAnswer> {
    const { locator, peers, server: { game, worlds } } = this.#context;
    // The bus reports its own outages.
    const found = await locator.locate({ game: game.name, world }, schemaOf(game).hash).catch(() => undefined);
    if (found?.simId === undefined) return found && worlds.ruleFor(world) === undefined ? "free" : "busy";
    return await peers.ask(found.simId, RELEASE, { world, user, claimant }, ASK_LIMIT_MS) ?? "busy";
  }

  /** A world that will not start keeps only those users out of the others who are known to have changes in it. */
  async #releaseFromBroken(world: string, user: string, progress: SavesProgress | undefined): Promise<ReleaseAnswer> {
    const { log, server: { game } } = this.#context;
    if (progress === undefined) {
      log.warn({ world, user }, "a user's last world will not start, so the user goes on from the store's record");
      return "free";
    }
    const ledger = new Ledger("", progress),
      rows = await this.#link.read([keyOf(game.name, "world", world)]).catch(() => {});
    if (!rows) return "busy";
    const committed = ledger.cutOf(rows[0]?.version) ?? ledger.committed;
    if ((ledger.holdings.get(user)?.changedIn ?? 0) <= committed) return "free";
    return { code: CloseCode.ServerError, reason: "this user's last world does not load: see the sim's log" };
  }
}
