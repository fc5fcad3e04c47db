import { BitSet, grown, IntList } from "../../../base/arrays.ts";
import type { Columns } from "../../../base/columns.ts";
import { ListPool } from "../../../base/list_pool.ts";
import { EVERY_TICK, isDue, lastDue } from "../../../proto/chain/cadence.ts";
import { ChainEncoder } from "../../../proto/chain/chain_encoder.ts";
import type { ChannelChanges } from "../../../proto/chain/channel_update_writer.ts";
import { SetChanges } from "../../../proto/chain/known_set.ts";
import type { FaultReporter } from "../../../proto/fields/fault.ts";
import type { Audience, ChannelSchema } from "../../../proto/schema.ts";
import type { ComponentType } from "../../../shared/ecs/component.ts";
import type { ComponentStore, Watcher } from "../../../shared/ecs/component_store.ts";
import type { Storage } from "../../../shared/ecs/storage.ts";
import { type AnyGame, schemaOf } from "../../../shared/game.ts";
import { AxisMask } from "./axis_mask.ts";

/** What one viewer is shown of an entity instead of the truth: a component's one row of values, or null for none. */
export type Overrides = Map<ComponentType, Columns | null>;

/** Which of an entity's chains a viewer is to follow. */
export interface ChainChoice {
  overrides: Overrides | undefined;
  cadence: number;
  /** Only an owner is sent the exact values of axes that are declared unsent. */
  isOwner: boolean;
}

/** Where one section's values come from. */
interface SectionSource {
  readonly store: ComponentStore;
  readonly watcher: Watcher;
  /** The slow chains whose entities were written since they were last due. */
  readonly unsampled: BitSet;
  readonly mask: AxisMask | undefined;
}

const NONE = -1;

/**
 * The chains of one audience. An entity has a chain only while someone follows it: one that all share at each rate, and a private
 * one for each viewer with overrides, which is how the true values stay off that viewer's socket.
 */
export class Channel {
  readonly audience: Audience;
  readonly exact: boolean;
  readonly tag: number;
  readonly encoder: ChainEncoder;
  /** For the audience of others alone: the slots that have anything for it. Most have not, and need no chain here. */
  readonly holders = new BitSet();
  /** Slots that joined or left `holders` in the last `sampleChanges`. */
  readonly changedHolders = new IntList();
  /** What its subscriptions share: the changes that wait for their next packets, and those of the update being written. */
  readonly changeLists = new ListPool();
  readonly changes: ChannelChanges = { ...new SetChanges(), switches: new IntList(), arrivalBits: 0 };
  /** By section. */
  readonly #sources: readonly SectionSource[];
  readonly #hasMasks: boolean;
  /** The chains that have the masks applied. */
  readonly #masked = new BitSet();
  #tick = 0;
  #openedOn = new Float64Array(0);
  readonly #written = new IntList();
  /** Chains whose values alone have changed, and their slots. */
  readonly #plainChains = new IntList();
  readonly #plainRows = new IntList();

  // Each slot's chains form a linked list.
  #firstChain = new Int32Array(0);
  #nextChain = new Int32Array(0);
  #slots = new Int32Array(0);
  #followers = new Int32Array(0);
  readonly #overrides: (Overrides | undefined)[] = [];
  #privateCount = 0;
  /** Chains whose last follower has gone since `closeUnfollowed`. */
  readonly #unfollowed = new IntList();

  constructor(
    { audience, exact, tag, sections }: ChannelSchema,
    game: AnyGame,
    storage: Storage,
    report: FaultReporter,
  ) {
    this.audience = audience;
    this.exact = exact;
    this.tag = tag;
    this.encoder = new ChainEncoder(sections.map(({ section }) => section), report, storage.toNetworkId);
    this.#sources = sections.map(({ component }) => {
      const store = storage.storeOf(game.components[component]);
      const schema = schemaOf(game).components[component];
      const mask = exact && schema.unsentColumns.length > 0 ? new AxisMask(schema) : undefined;
      return { store, watcher: store.watch(), unsampled: new BitSet(), mask };
    });
    this.#hasMasks = this.#sources.some(({ mask }) => mask !== undefined);
  }

  overridesOf(chain: number): Overrides | undefined {
    return this.#privateCount === 0 ? undefined : this.#overrides[chain];
  }

  /** The slot of the chain's entity, or -1 if that is gone. */
  slotOf(chain: number): number {
    return this.#slots[chain];
  }

  followerCount(chain: number): number {
    return this.#followers[chain];
  }

  /** If not, nobody follows it here. */
  hasChain(slot: number): boolean {
    return slot < this.#firstChain.length && this.#firstChain[slot] !== NONE;
  }

  /** The tick whose values the chain has, once this tick is encoded. */
  sampledOn(chain: number): number {
    return Math.max(this.#openedOn[chain], lastDue(this.encoder.table.cadences[chain], this.#tick));
  }

  /** Whether the chain has just the values that were chosen, at whatever rate. */
  hasValuesOf(chain: number, { overrides, isOwner }: ChainChoice): boolean {
    return this.overridesOf(chain) === overrides && (!this.#hasMasks || this.#masked.has(chain) !== isOwner);
  }

  /** Adds a follower to the slot's chain of that choice, opening it if need be. */
  follow(slot: number, networkId: number, choice: ChainChoice): number {
    const { cadences } = this.encoder.table;
    this.#firstChain = grown(this.#firstChain, slot + 1, NONE);
    let chain = this.#firstChain[slot];
    while (chain !== NONE && !(cadences[chain] === choice.cadence && this.hasValuesOf(chain, choice))) {
      chain = this.#nextChain[chain];
    }
    if (chain === NONE) chain = this.#open(slot, networkId, choice);
    else if (choice.overrides) this.sampleAll(chain);
    this.#followers[chain]++;
    return chain;
  }

  unfollow(chain: number): void {
    if (--this.#followers[chain] === 0) this.#unfollowed.push(chain);
  }

  /** Parts the slot from its chains, whose entity is gone. They close once their followers have been told. */
  detach(slot: number): void {
    if (slot >= this.#firstChain.length) return;
    for (let chain = this.#firstChain[slot]; chain !== NONE; chain = this.#nextChain[chain]) this.#slots[chain] = NONE;
    this.#firstChain[slot] = NONE;
  }

  /** Gives the encoder whatever was written, added or removed since the last tick. */
  sampleChanges(tick: number): void {
    const written = this.#written, chains = this.#plainChains, rows = this.#plainRows;
    const firstChain = this.#firstChain, nextChain = this.#nextChain;
    const { cadences } = this.encoder.table;
    this.#tick = tick;
    this.changedHolders.length = 0;
    for (let section = 0; section < this.#sources.length; section++) {
      const { store, watcher, unsampled } = this.#sources[section];
      written.length = chains.length = rows.length = 0;
      if (watcher.isEmpty && !this.encoder.anySlow) continue;
      watcher.drainInto(written);
      if (this.audience === "others") this.#updateHolders(written);
      for (let i = 0; i < written.length && written.items[i] < firstChain.length; i++) {
        const slot = written.items[i];
        for (let chain = firstChain[slot]; chain !== NONE; chain = nextChain[chain]) {
          if (cadences[chain] === EVERY_TICK) this.#queueSample(chain, section, store, slot);
          else unsampled.add(chain);
        }
      }
      written.length = 0;
      unsampled.appendTo(written);
      for (let i = 0; i < written.length; i++) {
        const chain = written.items[i];
        if (!isDue(cadences[chain], tick) || this.#slots[chain] === NONE) continue;
        unsampled.delete(chain);
        this.#queueSample(chain, section, store, this.#slots[chain]);
      }
      if (chains.length > 0) this.encoder.resample(chains, section, store.columns, rows);
    }
  }

  sampleAll(chain: number): void {
    for (let section = 0; section < this.#sources.length; section++) this.#sample(chain, section, this.#slots[chain]);
  }

  /** Has every reference sampled anew, written or not. Call it before `sampleChanges`. */
  sampleReferences(): void {
    this.encoder.table.sections.forEach(({ section: { refersToEntities } }, section) => {
      if (!refersToEntities) return;
      this.encoder.forgetValues(section);
      this.#firstChain.forEach((first, slot) => {
        for (let chain = first; chain !== NONE; chain = this.#nextChain[chain]) {
          if (this.encoder.table.cadences[chain] === EVERY_TICK) this.#sample(chain, section, slot);
          else this.#sources[section].unsampled.add(chain);
        }
      });
    });
  }

  /** For a tick on which nothing is sampled. A chain that kept its one-shots would have them happen again. */
  endOneShots(): void {
    this.#sources.forEach(({ store }, section) => {
      if (store.layout.oneShots.length === 0) return;
      for (const first of this.#firstChain) {
        for (let chain = first; chain !== NONE; chain = this.#nextChain[chain]) {
          this.encoder.endOneShots(chain, section);
        }
      }
    });
  }

  closeUnfollowed(): void {
    for (let i = 0; i < this.#unfollowed.length; i++) {
      const chain = this.#unfollowed.items[i];
      if (this.#followers[chain] !== 0) continue;
      // It may be listed twice.
      this.#followers[chain] = NONE;
      if (this.#overrides[chain] !== undefined) this.#privateCount--;
      this.#overrides[chain] = undefined;
      if (this.#slots[chain] !== NONE) this.#unlink(chain);
      for (let section = 0; section < this.#sources.length; section++) this.#sources[section].unsampled.delete(chain);
      this.encoder.close(chain);
    }
    this.#unfollowed.length = 0;
  }

  #updateHolders({ items, length }: IntList): void {
    for (let i = 0; i < length; i++) {
      const slot = items[i];
      const holds = this.#sources.some(({ store }) => store.members.has(slot));
      if (holds === this.holders.has(slot)) continue;
      if (holds) this.holders.add(slot);
      else this.holders.delete(slot);
      this.changedHolders.push(slot);
    }
  }

  #queueSample(chain: number, section: number, store: ComponentStore, slot: number): void {
    const isPlain = this.overridesOf(chain) === undefined && !(this.#hasMasks && this.#masked.has(chain));
    if (isPlain && this.encoder.table.present.has(chain, section) && store.members.has(slot)) {
      this.#plainChains.push(chain);
      this.#plainRows.push(slot);
    } else this.#sample(chain, section, slot);
  }

  #sample(chain: number, section: number, slot: number): void {
    const { store, mask } = this.#sources[section];
    const override = this.#overrides[chain]?.get(store.component);
    if (override === null || !(override || store.members.has(slot))) return this.encoder.remove(chain, section);
    const columns = override ?? store.columns, row = override ? 0 : slot;
    if (mask && this.#masked.has(chain)) this.encoder.sample(chain, section, mask.apply(columns, row), 0);
    else this.encoder.sample(chain, section, columns, row);
  }

  #open(slot: number, networkId: number, { overrides, cadence, isOwner }: ChainChoice): number {
    const chain = this.encoder.open(networkId, cadence);
    this.#nextChain = grown(this.#nextChain, chain + 1);
    this.#slots = grown(this.#slots, chain + 1);
    this.#followers = grown(this.#followers, chain + 1);
    this.#nextChain[chain] = this.#firstChain[slot];
    this.#firstChain[slot] = chain;
    this.#slots[chain] = slot;
    this.#followers[chain] = 0;
    this.#overrides[chain] = overrides;
    (this.#openedOn = grown(this.#openedOn, chain + 1))[chain] = this.#tick;
    if (this.#hasMasks) this.#masked[isOwner ? "delete" : "add"](chain);
    if (overrides) this.#privateCount++;
    this.sampleAll(chain);
    return chain;
  }

  #unlink(chain: number): void {
    const slot = this.#slots[chain];
    let previous = this.#firstChain[slot];
    if (previous === chain) {
      this.#firstChain[slot] = this.#nextChain[chain];
      return;
    }
    while (this.#nextChain[previous] !== chain) previous = this.#nextChain[previous];
    this.#nextChain[previous] = this.#nextChain[chain];
  }
}
