import { grown, IntList } from "../../base/arrays.ts";
import type { ChainTable } from "./chain_table.ts";

/** How a known set changes in one channel update. It is gathered first and then applied, which keeps positions still meanwhile. */
export class SetChanges {
  /** Rising. Each is twice a position, plus one if the entity died. */
  readonly drops = new IntList();
  /** Chains, in order of NetworkId. */
  readonly joins = new IntList();
}

/** The chains that one viewer follows, in order of NetworkId. Both ends keep it, so a packet names an entity by its position. */
export class KnownSet extends IntList {
  constructor(readonly table: ChainTable) {
    super();
  }

  /** The position of the entity's chain, or -1. */
  positionOf(networkId: number): number {
    const position = this.#firstFrom(networkId, this.length);
    return position < this.length && this.table.networkIds[this.items[position]] === networkId ? position : -1;
  }

  /** The entity's chain, or -1. */
  chainOf(networkId: number): number {
    const position = this.positionOf(networkId);
    return position < 0 ? -1 : this.items[position];
  }

  applyDrops({ drops }: SetChanges): void {
    for (let i = 0; i < drops.length; i++) {
      const position = drops.items[i] >> 1;
      this.items.copyWithin(position - i, position + 1, i + 1 < drops.length ? drops.items[i + 1] >> 1 : this.length);
    }
    this.length -= drops.length;
  }

  /** Merges from the back, so that nothing moves twice. */
  applyJoins({ joins }: SetChanges): void {
    if (joins.length === 0) return;
    const items = this.items = grown(this.items, this.length + joins.length);
    for (let i = joins.length - 1, end = this.length; i >= 0; i--) {
      const position = this.#firstFrom(this.table.networkIds[joins.items[i]], end);
      if (position < end) items.copyWithin(position + i + 1, position, end);
      items[position + i] = joins.items[i];
      end = position;
    }
    this.length += joins.length;
  }

  /** The first position before `end` whose id is at least `networkId`, else `end`. */
  #firstFrom(networkId: number, end: number): number {
    const { items, table: { networkIds } } = this;
    let low = 0;
    while (low < end) {
      const middle = (low + end) >>> 1;
      if (networkIds[items[middle]] < networkId) low = middle + 1;
      else end = middle;
    }
    return low;
  }
}
