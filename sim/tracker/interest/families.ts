import { grown } from "../../../base/arrays.ts";

const NONE = -1;

/** How far below its first ancestor a child may be. Past it, or in a cycle, it is not seen with its parent. */
export const MAX_DEPTH = 16;

/** Parents and children, by slot. */
export class Families {
  #parents = new Int32Array(0);
  readonly #children = new Map<number, Set<number>>();

  /** The slot's parent, or -1. */
  parentOf(slot: number): number {
    return slot < this.#parents.length ? this.#parents[slot] : NONE;
  }

  childrenOf(slot: number): ReadonlySet<number> | undefined {
    return this.#children.get(slot);
  }

  /** `parent` may be -1. */
  link(child: number, parent: number): void {
    const former = this.parentOf(child);
    if (former === parent) return;
    const siblings = this.#children.get(former);
    if (siblings?.delete(child) && siblings.size === 0) this.#children.delete(former);
    (this.#parents = grown(this.#parents, child + 1, NONE))[child] = parent;
    if (parent !== NONE && !this.#children.get(parent)?.add(child)) this.#children.set(parent, new Set([child]));
  }

  /** Its first ancestor, or itself. */
  rootOf(slot: number): number {
    for (let depth = 0; depth < MAX_DEPTH && this.parentOf(slot) !== NONE; depth++) slot = this.parentOf(slot);
    return slot;
  }

  isTooDeep(slot: number): boolean {
    for (let depth = 0; depth <= MAX_DEPTH; depth++) if ((slot = this.parentOf(slot)) === NONE) return false;
    return true;
  }
}
