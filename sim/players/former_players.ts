import type { Closure } from "../../proto/close_code.ts";

/** What became of a player who is gone: it was sent away, or to another world. */
export type PlayerExit = Closure | { readonly world: string };

/** Part of a checkpoint's format. */
export interface FormerPlayer {
  readonly fate: PlayerExit;
  readonly tick: number;
}

/** The oldest is forgotten first. */
const MAX_REMEMBERED = 10_000;

/** Remembers what became of players, by their secrets, for as long as their clients might still come back to ask. */
export class FormerPlayers {
  /** Oldest first. */
  bySecret: Map<string, FormerPlayer> = new Map();
  readonly #world: { readonly tick: number };
  readonly #lifeTicks: number;

  constructor(world: { readonly tick: number }, lifeTicks: number) {
    this.#world = world;
    this.#lifeTicks = lifeTicks;
  }

  /** Whether any client might still have to be sent on. */
  get forwardsAnyone(): boolean {
    return this.bySecret.values().some(({ fate }) => "world" in fate);
  }

  exitOf(secret: string): PlayerExit | undefined {
    return this.bySecret.get(secret)?.fate;
  }

  note(secret: string, fate: PlayerExit): void {
    this.bySecret.delete(secret);
    this.bySecret.set(secret, { fate, tick: this.#world.tick });
    if (this.bySecret.size > MAX_REMEMBERED) this.forget(this.bySecret.keys().next().value!);
  }

  forget(secret: string): void {
    this.bySecret.delete(secret);
  }

  expire(): void {
    if (this.bySecret.size === 0) return;
    for (const [secret, { tick }] of this.bySecret) {
      if (this.#world.tick - tick <= this.#lifeTicks) return;
      this.forget(secret);
    }
  }
}
