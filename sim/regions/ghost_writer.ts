import { BitSet, grown, IntList, membersOf } from "../../base/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import { storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { RegionEcs } from "../world/region_ecs.ts";
import { ColumnWriter } from "./columns.ts";
import { objectFieldsOf } from "./copied_stores.ts";
import type { DueWrites } from "./due_writes.ts";
import { toIds } from "./entity_ids.ts";
import type { GhostRows, GhostUpdate } from "./format.ts";
import { type Geography, NOBODY } from "./geography.ts";

/** What is wanted of a tick for one region: nothing, since it is down; its changes; or everything. */
export type GhostDemand = "nothing" | "changes" | "everything";

/** What is kept for one region from tick to tick. */
class Receiver {
  /** The slots that it has ghosts of. One that has left its margin on this tick gets its last values all the same. */
  readonly slots = new BitSet();
  /** Those that enter in this tick's update. */
  readonly entered = new BitSet();
  readonly columns = new ColumnWriter();
}

/** One region's update, while it is being made. */
class Draft {
  readonly enteredSlots: number[] = [];
  readonly rows: GhostRows[] = [];
  readonly whereabouts = new Map<number, number>();
  readonly snapped: number[] = [];
  readonly released: [id: number, isHandedOff: boolean][] = [];
  readonly died: number[] = [];
  hasOneShots = false;
  /** In pairs, as in an update. */
  readonly identities: number[] = [];

  constructor(readonly isFull: boolean, readonly receiver: Receiver) {
    receiver.entered.clear();
  }

  toUpdate(): GhostUpdate | undefined {
    const { isFull, identities: entered, rows, whereabouts, snapped, hasOneShots, released, died } = this;
    if (!isFull && entered.length + rows.length + snapped.length + released.length + died.length === 0) return;
    const columns = this.receiver.columns.take();
    return { isFull, entered, rows, columns, whereabouts, snapped, hasOneShots, released, died };
  }
}

/** Tells other regions what they need for their ghosts of this one's entities. Its work follows what was written. */
export class GhostWriter {
  readonly #world: RegionEcs;
  readonly #geography: Geography;
  readonly #types: ReadonlyMap<string, ComponentType>;
  readonly #moves: Watcher;
  /** For whatever else may change an entity's audience. */
  readonly #audienceWatchers: readonly Watcher[];
  readonly #writes: DueWrites;
  // By slot: who has a ghost of it, and under which id.
  #audiences = new Int32Array(0);
  #ids = new Float64Array(0);
  /** The slots that have an audience, or are parting. Most have none, and writes to those cost nothing. */
  readonly #watched = new BitSet();
  /** Those that have left a region's margin on this tick. */
  readonly #parting: (readonly [region: number, slot: number])[] = [];
  /** The slots whose one-shots are set on this tick. */
  readonly #shooting = new BitSet();
  readonly #slots = new IntList();
  readonly #lost = new IntList();
  readonly #arrivals: { readonly slot: number; readonly id: number; readonly audience: number }[] = [];
  readonly #receivers: readonly Receiver[];
  #drafts: (Draft | undefined)[] = [];

  constructor(world: RegionEcs, geography: Geography, types: ReadonlyMap<string, ComponentType>, writes: DueWrites) {
    [this.#world, this.#geography, this.#types, this.#writes] = [world, geography, types, writes];
    const { positions, parents, farSeen } = geography;
    this.#receivers = world.grid.names.map(() => new Receiver());
    this.#moves = positions.watch();
    this.#audienceWatchers = [world.identities, parents, ...farSeen].map((store) => store.watch());
  }

  /** Call it after each tick's last system. */
  write(demandOf: (region: number) => GhostDemand): void {
    const world = this.#world;
    this.#drafts = this.#receivers.map((receiver, region) => {
      const demand = region === world.index ? "nothing" : demandOf(region);
      return demand === "nothing" ? undefined : new Draft(demand === "everything", receiver);
    });
    this.#reviewAudiences();
    this.#releaseUnclaimed();
    this.#shooting.clear();
    for (const store of world.storage.stores.values()) {
      if (this.#types.get(store.component.name) === store.component) this.#writeStore(store);
    }
    for (const entity of world.snapped) {
      const slot = slotOf(entity);
      for (const draft of world.isAlive(entity) ? this.#drafts : []) {
        if (draft?.receiver.slots.has(slot)) draft.snapped.push(world.idAt(slot));
      }
    }
  }

  /** For an entity that has just been given to this region. Others have ghosts of it, that wait to be claimed. */
  admit(slot: number): void {
    this.#arrivals.push({ slot, id: this.#world.idAt(slot), audience: this.#geography.audienceOf(slot) });
  }

  hasOneShots(slot: number): boolean {
    return this.#shooting.has(slot);
  }

  /** For an entity that is handed off after `write`. */
  release(slot: number): void {
    for (const region of this.#geography.regionsOf(this.#audiences[slot] ?? NOBODY)) {
      this.#drafts[region]?.released.push([this.#ids[slot], true]);
      this.#receivers[region].slots.delete(slot);
    }
    if (slot < this.#audiences.length) this.#audiences[slot] = NOBODY;
    this.#watched.delete(slot);
  }

  /** Call it once for each region after each `write`. It gives nothing if there is nothing to say. */
  takeUpdate(region: number): GhostUpdate | undefined {
    return this.#drafts[region]?.toUpdate();
  }

  #reviewAudiences(): void {
    const slots = this.#slots, { length } = this.#world.storage.entities.handles;
    [this.#audiences, this.#ids] = [grown(this.#audiences, length), grown(this.#ids, length)];
    for (const [region, slot] of this.#parting.splice(0)) {
      this.#receivers[region].slots.delete(slot);
      if (this.#audiences[slot] === NOBODY) this.#watched.delete(slot);
    }
    this.#findMoved(slots);
    for (const watcher of this.#audienceWatchers) watcher.drainInto(slots);
    // A child's audience changes when any ancestor moves.
    this.#geography.parents.members.appendTo(slots);
    for (let i = 0; i < slots.length; i++) this.#review(slots.items[i]);
    this.#drafts.forEach((draft, region) => {
      for (const slot of draft?.isFull ? membersOf(draft.receiver.slots) : []) {
        if (this.#geography.regionsOf(this.#audiences[slot]).includes(region)) this.#enter(draft, slot);
      }
    });
  }

  /** Fills a list with the slots that may have moved into or out of a margin. */
  #findMoved(slots: IntList): void {
    const geography = this.#geography, audiences = this.#audiences;
    slots.length = 0;
    geography.appendOuter(this.#moves.slots, geography.widths.margin, slots, this.#watched);
    this.#moves.clear();
    const { items, length } = slots;
    slots.length = 0;
    for (let i = 0; i < length; i++) if (geography.audienceAt(items[i]) !== audiences[items[i]]) slots.push(items[i]);
  }

  /** An arrival may die or move on before it is first sent. */
  #releaseUnclaimed(): void {
    for (const { slot, id, audience } of this.#arrivals.splice(0)) {
      const isAlive = this.#world.slotWithId(id) === slot;
      for (const region of this.#geography.regionsOf(audience)) {
        if (!isAlive) this.#drafts[region]?.died.push(id);
        else if (!this.#receivers[region].slots.has(slot)) this.#drafts[region]?.released.push([id, false]);
      }
    }
  }

  #review(slot: number): void {
    const world = this.#world, geography = this.#geography, isOwn = world.isOwn(slot);
    const audience = isOwn ? geography.audienceOf(slot) : NOBODY, id = isOwn ? world.idAt(slot) : 0;
    const audienceBefore = this.#audiences[slot], idBefore = this.#ids[slot];
    if (audience === audienceBefore && (audience === NOBODY || id === idBefore)) return;
    const before = geography.regionsOf(audienceBefore), after = geography.regionsOf(audience), isSame = id === idBefore;
    for (const region of before) {
      if (!isSame) {
        this.#drafts[region]?.died.push(idBefore);
        this.#receivers[region].slots.delete(slot);
      } else if (!after.includes(region)) {
        this.#drafts[region]?.released.push([id, false]);
        this.#parting.push([region, slot]);
      }
    }
    [this.#audiences[slot], this.#ids[slot]] = [audience, id];
    if (audience !== NOBODY) this.#watched.add(slot);
    else if (!isSame) this.#watched.delete(slot);
    for (const region of after) {
      this.#receivers[region].slots.add(slot);
      if (!isSame || !before.includes(region)) this.#enter(this.#drafts[region], slot);
    }
  }

  #enter(draft: Draft | undefined, slot: number): void {
    if (draft === undefined || draft.receiver.entered.has(slot)) return;
    const { id, epoch } = this.#world.identityAt(slot);
    draft.receiver.entered.add(slot);
    draft.enteredSlots.push(slot);
    draft.identities.push(id, epoch);
  }

  #writeStore(store: ComponentStore): void {
    const due = this.#writes.take(store, this.#watched);
    if (due && store.layout.oneShots.length > 0) this.#noteShots(store, due);
    for (const draft of this.#drafts) {
      if (draft && this.#findRows(store, due, draft)) this.#writeRows(store, draft);
    }
  }

  #noteShots(store: ComponentStore, due: BitSet): void {
    for (const slot of membersOf(due)) {
      if (!store.members.has(slot) || !isShooting(store, slot)) continue;
      this.#shooting.add(slot);
      for (const draft of this.#drafts) if (draft?.receiver.slots.has(slot)) draft.hasOneShots = true;
    }
  }

  /** Fills `#slots` with those to send, and `#lost` with those that have lost the component. Returns whether there are any. */
  #findRows({ members }: ComponentStore, due: BitSet | undefined, { receiver, enteredSlots }: Draft): boolean {
    const slots = this.#slots, lost = this.#lost, { slots: { words }, entered } = receiver;
    slots.length = lost.length = 0;
    for (let word = 0; due && word < words.length; word++) {
      const written = words[word] & due.word(word) & ~entered.word(word);
      if (written === 0) continue;
      slots.pushBits(word, written & members.word(word));
      lost.pushBits(word, written & ~members.word(word));
    }
    for (const slot of enteredSlots) if (members.has(slot)) slots.push(slot);
    return slots.length + lost.length > 0;
  }

  #writeRows({ component, columns, layout }: ComponentStore, draft: Draft): void {
    const world = this.#world, slots = this.#slots, lost = this.#lost, { receiver } = draft;
    receiver.columns.write(world.identities.numbers[0], slots);
    for (const column of columns.numbers) receiver.columns.write(column, slots);
    const objects = objectFieldsOf(layout).map(({ type, place }) => {
      const rename: EntityMap = toIds(world, draft.whereabouts);
      return slots.toArray().map((slot) => {
        const value = place.load(columns, slot);
        return storeValue(place, "mapEntities" in type && type.mapEntities ? type.mapEntities(value, rename) : value);
      });
    });
    const removed = lost.length > 0 ? lost.toArray().map((slot) => world.idAt(slot)) : [];
    draft.rows.push({ component: component.name, count: slots.length, objects, removed });
  }
}

function isShooting({ layout, columns }: ComponentStore, slot: number): boolean {
  return layout.oneShots.some(({ field, place }) => place.load(columns, slot) !== field.default);
}
