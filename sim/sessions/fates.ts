/** What became of a player who is gone: it was sent away, or to another world. */
export type Fate = { readonly code: number; readonly reason: string } | { readonly world: string };

export type SavedFates = ReadonlyMap<string, { readonly fate: Fate; readonly tick: number }>;

/** The oldest is forgotten first. */
const MAX_FATES = 10_000;

/** Remembers fates by their players' secrets, for as long as their clients might still come back to ask. */
export class Fates {
  /** Oldest first. */
  noted: Map<string, { readonly fate: Fate; readonly tick: number }> = new Map();
  readonly #world: { readonly tick: number };
  readonly #lifeTicks: number;

  constructor(world: { readonly tick: number }, lifeTicks: number) {
    this.#world = world;
    this.#lifeTicks = lifeTicks;
  }

  /** Whether any client might still have to be sent on. */
  get forwardsAnyone(): boolean {
    return this.noted.values().some(({ fate }) => "world" in fate);
  }

  of(secret: string): Fate | undefined {
    return this.noted.get(secret)?.fate;
  }

  note(secret: string, fate: Fate): void {
    this.noted.delete(secret);
    this.noted.set(secret, { fate, tick: this.#world.tick });
    if (this.noted.size > MAX_FATES) this.forget(this.noted.keys().next().value!);
  }

  forget(secret: string): void {
    this.noted.delete(secret);
  }

  expire(): void {
    if (this.noted.size === 0) return;
    for (const [secret, { tick }] of this.noted) {
      if (this.#world.tick - tick <= this.#lifeTicks) return;
      this.forget(secret);
    }
  }
}
