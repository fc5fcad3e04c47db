import type { Holding } from "./ledger.ts";

/** A user whose record keeps changing crosses after this long, with only its earlier changes safe. */
const QUIET_LIMIT_SECONDS = 0.5;

interface CrossingWait {
  /** The first that has the changes with which it began to wait. */
  readonly cut: number;
  readonly firstTick: number;
  lastTick: number;
}

/**
 * Keeps users from crossing with changes that a crash could yet undo. The region would then go back to before a trade,
 * and the user who had left it would not. A position is no part of a trade, and changes all the time, so it does not count.
 */
export class CrossingWaits {
  readonly #world: { readonly tick: number; readonly deltaSeconds: number };
  readonly #waits = new WeakMap<Holding, CrossingWait>();

  constructor(world: { readonly tick: number; readonly deltaSeconds: number }) {
    this.#world = world;
  }

  /** Ask on each tick that the user is due to cross. Returns the cut that it still waits for, if any. */
  awaitedBy(holding: Holding, safeCut: number): number | undefined {
    const { tick, deltaSeconds } = this.#world, cut = holding.changedBesidesPositionIn ?? holding.changedIn;
    if (cut <= safeCut) return undefined;
    let wait = this.#waits.get(holding);
    if (!wait || wait.lastTick < tick - 1) this.#waits.set(holding, wait = { cut, firstTick: tick, lastTick: tick });
    wait.lastTick = tick;
    return wait.cut <= safeCut && (tick - wait.firstTick) * deltaSeconds >= QUIET_LIMIT_SECONDS ? undefined : cut;
  }
}
