import { BitSet, grown, IntList } from "../../base/arrays.ts";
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

/** What one region's drafts reuse. */
interface DraftMemory {
  readonly written: IntList;
  readonly columns: ColumnWriter;
}

/** One region's update, while it is being made. */
class Draft {
  readonly entered = new BitSet();
  readonly enteredSlots: number[] = [];
  readonly rows: GhostRows[] = [];
  readonly whereabouts = new Map<number, number>();
  readonly snapped: number[] = [];
  readonly released: [id: number, isHandedOff: boolean][] = [];
  readonly died: number[] = [];
  hasOneShots = false;
  /** In pairs, as in an update. */
  readonly identities: number[] = [];
  /** Of the store that is being read. */
  readonly written: IntList;
  readonly columns: ColumnWriter;

  constructor(readonly isFull: boolean, { written, columns }: DraftMemory) {
    [this.written, this.columns] = [written, columns];
  }

  toUpdate(): GhostUpdate | undefined {
    const { isFull, identities: entered, rows, whereabouts, snapped, hasOneShots, released, died } = this;
    if (!isFull && entered.length + rows.length + snapped.length + released.length + died.length === 0) return;
    return { isFull, entered, rows, columns: this.columns.take(), whereabouts, snapped, hasOneShots, released, died };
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
  #audiences = new Float64Array(0);
  #ids = new Float64Array(0);
  /** By slot: the regions that it has left the margin of on this tick. They get its last values all the same. */
  readonly #parting = new Map<number, number[]>();
  /** Its keys. A map is too slow to ask of every write. */
  readonly #partingSlots = new BitSet();
  /** The slots that have an audience, or are parting. Most have none, and writes to those cost nothing. */
  readonly #watched = new BitSet();
  /** The slots whose one-shots are set on this tick. */
  readonly #shooting = new BitSet();
  readonly #slots = new IntList();
  readonly #arrivals: { readonly slot: number; readonly id: number; readonly audience: number }[] = [];
  readonly #memory: DraftMemory[] = [];
  #drafts: (Draft | undefined)[] = [];

  constructor(world: RegionEcs, geography: Geography, types: ReadonlyMap<string, ComponentType>, writes: DueWrites) {
    [this.#world, this.#geography, this.#types, this.#writes] = [world, geography, types, writes];
    const { positions, parents, farSeen } = geography;
    this.#moves = positions.watch();
    this.#audienceWatchers = [world.identities, parents, ...farSeen].map((store) => store.watch());
  }

  /** Call it after each tick's last system. */
  write(demandOf: (region: number) => GhostDemand): void {
    const world = this.#world;
    this.#drafts = world.grid.names.map((_, region) => {
      const demand = region === world.index ? "nothing" : demandOf(region);
      if (demand === "nothing") return undefined;
      return new Draft(
        demand === "everything",
        this.#memory[region] ??= { written: new IntList(), columns: new ColumnWriter() },
      );
    });
    this.#reviewAudiences();
    this.#releaseUnclaimed();
    this.#shooting.clear();
    for (const store of world.storage.stores.values()) {
      if (this.#types.get(store.component.name) === store.component) this.#writeStore(store);
    }
    for (const entity of world.snapped) {
      const slot = slotOf(entity);
      if (world.isAlive(entity)) {
        for (const region of this.#receiversOf(slot)) this.#drafts[region]?.snapped.push(world.idAt(slot));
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
    for (const slot of this.#parting.keys()) if (this.#audiences[slot] === NOBODY) this.#watched.delete(slot);
    this.#parting.clear();
    this.#partingSlots.clear();
    slots.length = 0;
    this.#moves.drainInto(slots);
    this.#geography.dropInner(slots, this.#geography.widths.margin, this.#watched);
    for (const watcher of this.#audienceWatchers) watcher.drainInto(slots);
    // A child's audience changes when any ancestor moves.
    this.#geography.parents.members.appendTo(slots);
    for (let i = 0; i < slots.length; i++) this.#review(slots.items[i]);
    this.#drafts.forEach((draft, region) => {
      for (let slot = 0; draft?.isFull && slot < length; slot++) {
        if (this.#geography.regionsOf(this.#audiences[slot]).includes(region)) this.#enter(draft, slot);
      }
    });
  }

  /** An arrival may die or move on before it is first sent. */
  #releaseUnclaimed(): void {
    for (const { slot, id, audience } of this.#arrivals.splice(0)) {
      const isAlive = this.#world.slotWithId(id) === slot, receivers = isAlive ? this.#receiversOf(slot) : [];
      for (const region of this.#geography.regionsOf(audience).filter((region) => !receivers.includes(region))) {
        if (isAlive) this.#drafts[region]?.released.push([id, false]);
        else this.#drafts[region]?.died.push(id);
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
      if (!isSame) this.#drafts[region]?.died.push(idBefore);
      else if (!after.includes(region)) {
        this.#drafts[region]?.released.push([id, false]);
        this.#parting.set(slot, [...this.#parting.get(slot) ?? [], region]);
        this.#partingSlots.add(slot);
      }
    }
    [this.#audiences[slot], this.#ids[slot]] = [audience, id];
    if (audience !== NOBODY || this.#parting.has(slot)) this.#watched.add(slot);
    else this.#watched.delete(slot);
    for (const region of after) if (!isSame || !before.includes(region)) this.#enter(this.#drafts[region], slot);
  }

  #enter(draft: Draft | undefined, slot: number): void {
    if (draft === undefined || draft.entered.has(slot)) return;
    const { id, epoch } = this.#world.identityAt(slot);
    draft.entered.add(slot);
    draft.enteredSlots.push(slot);
    draft.identities.push(id, epoch);
  }

  #receiversOf(slot: number): readonly number[] {
    const regions = this.#geography.regionsOf(this.#audiences[slot]);
    return this.#partingSlots.has(slot) ? [...regions, ...this.#parting.get(slot)!] : regions;
  }

  #writeStore(store: ComponentStore): void {
    const slots = this.#slots, drafts = this.#drafts, { members, layout: { oneShots } } = store;
    slots.length = 0;
    this.#writes.collect(store, this.#watched, slots);
    for (let i = 0; i < slots.length; i++) {
      const slot = slots.items[i];
      const shoots = oneShots.length > 0 && members.has(slot) && isShooting(store, slot);
      if (shoots) this.#shooting.add(slot);
      for (let receivers = this.#receiversOf(slot), j = 0; j < receivers.length; j++) {
        const draft = drafts[receivers[j]];
        if (draft && !draft.entered.has(slot)) draft.written.push(slot);
        if (draft && shoots) draft.hasOneShots = true;
      }
    }
    for (const draft of drafts) {
      if (draft === undefined) continue;
      for (const slot of draft.enteredSlots) if (members.has(slot)) draft.written.push(slot);
      if (draft.written.length > 0) draft.rows.push(this.#takeRows(store, draft));
    }
  }

  #takeRows({ component, members, columns, layout }: ComponentStore, draft: Draft): GhostRows {
    const world = this.#world, slots = this.#slots, { written } = draft, removed: number[] = [];
    slots.length = 0;
    for (let i = 0; i < written.length; i++) {
      if (members.has(written.items[i])) slots.push(written.items[i]);
      else removed.push(world.idAt(written.items[i]));
    }
    written.length = 0;
    for (const column of [world.identities.numbers[0], ...columns.numbers]) draft.columns.write(column, slots);
    const rename: EntityMap = toIds(world, draft.whereabouts);
    const objects = objectFieldsOf(layout).map(({ type, place }) =>
      slots.toArray().map((slot) => {
        const value = place.load(columns, slot);
        return storeValue(place, "mapEntities" in type && type.mapEntities ? type.mapEntities(value, rename) : value);
      })
    );
    return { component: component.name, count: slots.length, objects, removed };
  }
}

function isShooting({ layout, columns }: ComponentStore, slot: number): boolean {
  return layout.oneShots.some(({ field, place }) => place.load(columns, slot) !== field.default);
}
