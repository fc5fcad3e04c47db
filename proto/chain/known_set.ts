import { grown, IntList } from "../arrays.ts";
import { mix } from "../hash.ts";
import { levelOf, SLOWEST_LEVEL } from "./cadence.ts";
import type { ChainTable } from "./chain_table.ts";

/**
 * The chains that one viewer follows, in order of NetworkId. Both ends keep it, so a packet names an entity by its
 * position here. Drops and joins are gathered first and applied together, which keeps positions still meanwhile.
 */
export class KnownSet {
  readonly chains = new IntList();
  /** Each is twice a position, plus one if the entity died. */
  readonly drops = new IntList();
  readonly joins = new IntList();
  /** In the encoder: chains that are to take the place of their entities' others. */
  readonly switches = new IntList();
  /** Equal for equal sets, and rarely otherwise. */
  fingerprint = 0;
  /** The form that the encoder gives the next block: whichever would have suited the last. */
  dense = false;
  /** In the encoder: how much of the last block was joins and switches. */
  arrivalBits = 0;
  /** In the encoder: of how many chains a tick leaves out on average, in parts of the longest period. */
  #idleParts = 0;
  readonly #table: ChainTable;
  /** Most ticks have neither, and this spares them a look at either list. */
  #changing = false;

  constructor(table: ChainTable) {
    this.#table = table;
  }

  /** Whether it has drops, joins or switches. */
  get changing(): boolean {
    return this.#changing;
  }

  get hasSlow(): boolean {
    return this.#idleParts > 0;
  }

  /** How many of its chains are due on an average tick. */
  get dueCount(): number {
    return this.chains.length - (this.#idleParts >> SLOWEST_LEVEL);
  }

  /** The position of the entity's chain, or -1. */
  positionOf(networkId: number): number {
    const { networkIds } = this.#table;
    const position = this.#firstFrom(networkId, this.chains.length);
    return position < this.chains.length && networkIds[this.chains.items[position]] === networkId ? position : -1;
  }

  /** The entity's chain, or -1. */
  chainOf(networkId: number): number {
    const position = this.positionOf(networkId);
    return position < 0 ? -1 : this.chains.items[position];
  }

  drop(position: number, died: boolean): void {
    this.drops.push(position * 2 + (died ? 1 : 0));
    this.#changing = true;
  }

  join(chain: number): void {
    this.joins.push(chain);
    this.#changing = true;
  }

  switchTo(chain: number): void {
    this.switches.push(chain);
    this.#changing = true;
  }

  /** Makes one of the switches, and returns the chain that it leaves. */
  applySwitch(chain: number): number {
    const position = this.positionOf(this.#table.networkIds[chain]);
    const former = this.chains.items[position];
    this.#count(former, -1);
    this.#count(this.chains.items[position] = chain, 1);
    return former;
  }

  /** Takes the dropped chains out, and puts the three lists in the order of the wire. */
  applyDrops(): void {
    const { chains, drops } = this;
    drops.sort();
    this.joins.sortBy(this.#table.networkIds);
    this.switches.sortBy(this.#table.networkIds);
    for (let i = 0; i < drops.length; i++) {
      const position = drops.items[i] >> 1;
      const end = i + 1 < drops.length ? drops.items[i + 1] >> 1 : chains.length;
      this.#count(chains.items[position], -1);
      chains.items.copyWithin(position - i, position + 1, end);
    }
    chains.length -= drops.length;
  }

  /** Merges the joined chains in, from the back so that nothing moves twice. */
  applyJoins(): void {
    const { chains, joins } = this;
    if (joins.length === 0) return;
    chains.items = grown(chains.items, chains.length + joins.length);
    for (let i = joins.length - 1, end = chains.length; i >= 0; i--) {
      const chain = joins.items[i];
      const position = this.#firstFrom(this.#table.networkIds[chain], end);
      chains.items.copyWithin(position + i + 1, position, end);
      chains.items[position + i] = chain;
      this.#count(chain, 1);
      end = position;
    }
    chains.length += joins.length;
  }

  /** Forgets the drops and joins, once they are applied and written. */
  settle(): void {
    this.drops.length = this.joins.length = this.switches.length = 0;
    this.#changing = false;
  }

  clear(): void {
    this.settle();
    this.chains.length = this.fingerprint = this.#idleParts = 0;
  }

  #count(chain: number, sign: number): void {
    this.fingerprint ^= mix(0, chain);
    this.#idleParts += sign * ((1 << SLOWEST_LEVEL) - (1 << (SLOWEST_LEVEL - levelOf(this.#table.cadences[chain]))));
  }

  /** The first position before `end` whose id is at least `networkId`, else `end`. */
  #firstFrom(networkId: number, end: number): number {
    const { networkIds } = this.#table;
    let low = 0;
    while (low < end) {
      const middle = (low + end) >>> 1;
      if (networkIds[this.chains.items[middle]] < networkId) low = middle + 1;
      else end = middle;
    }
    return low;
  }
}
