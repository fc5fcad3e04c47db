/** Which entities in the view refer to which, by NetworkId, so that a target's coming or going reaches its holders. */
export class References {
  readonly #holders = new Map<number, Set<number>>();
  readonly #targets = new Map<number, number[]>();

  add(holder: number, target: number): void {
    if (!this.#targets.get(holder)?.push(target)) this.#targets.set(holder, [target]);
    if (!this.#holders.get(target)?.add(holder)) this.#holders.set(target, new Set([holder]));
  }

  holdersOf(target: number): Iterable<number> {
    return this.#holders.get(target) ?? [];
  }

  forgetHolder(holder: number): void {
    for (const target of this.#targets.get(holder) ?? []) {
      const holders = this.#holders.get(target);
      if (holders?.delete(holder) && holders.size === 0) this.#holders.delete(target);
    }
    this.#targets.delete(holder);
  }
}
