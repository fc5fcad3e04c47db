import { BitSet, grown, IntList } from "../../base/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import { storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { RegionEcs } from "../world/region_ecs.ts";
import { objectFieldsOf } from "./copied_stores.ts";
import { toIds } from "./entity_ids.ts";
import { type GhostRows, type GhostUpdate, packNumbers } from "./format.ts";
import { type Geography, NOBODY } from "./geography.ts";

/** What is wanted of a tick for one region: nothing, since it is down; its changes; or everything. */
export type GhostDemand = "nothing" | "changes" | "everything";

/** One region's update, while it is being made. */
class Draft {
  readonly entered = new Set<number>();
  readonly rows: GhostRows[] = [];
  readonly whereabouts = new Map<number, number>();
  readonly snapped: number[] = [];
  readonly released: [id: number, isHandedOff: boolean][] = [];
  readonly died: number[] = [];
  hasOneShots = false;
  /** In pairs, as in an update. */
  readonly identities: number[] = [];
  /** Of the store that is being read. */
  readonly written: number[] = [];

  constructor(readonly isFull: boolean) {}

  toUpdate(): GhostUpdate | undefined {
    const { isFull, identities, rows, whereabouts, snapped, hasOneShots, released, died } = this;
    if (!isFull && identities.length + rows.length + snapped.length + released.length + died.length === 0) return;
    return { isFull, entered: packNumbers(identities), rows, whereabouts, snapped, hasOneShots, released, died };
  }
}

/** Tells other regions what they need for their ghosts of this one's entities. Its work follows what was written. */
export class GhostWriter {
  readonly #world: RegionEcs;
  readonly #geography: Geography;
  readonly #types: ReadonlyMap<string, ComponentType>;
  /** For whatever may change an entity's audience. */
  readonly #audienceWatchers: readonly Watcher[];
  readonly #watchers = new Map<ComponentStore, Watcher>();
  // By slot: who has a ghost of it, and under which id.
  #audiences = new Float64Array(0);
  #ids = new Float64Array(0);
  /** By slot: the regions that it has left the margin of on this tick. They get its last values all the same. */
  readonly #parting = new Map<number, number[]>();
  /** The slots whose one-shots are set on this tick. */
  readonly #shooting = new BitSet();
  readonly #slots = new IntList();
  #drafts: (Draft | undefined)[] = [];

  constructor(world: RegionEcs, geography: Geography, types: ReadonlyMap<string, ComponentType>) {
    [this.#world, this.#geography, this.#types] = [world, geography, types];
    const { positions, parents, farSeen } = geography;
    this.#audienceWatchers = [world.identities, positions, parents, ...farSeen].map((store) => store.watch());
  }

  /** Call it after each tick's last system. */
  write(demandOf: (region: number) => GhostDemand): void {
    const world = this.#world;
    this.#drafts = world.grid.names.map((_, region) => {
      const demand = region === world.index ? "nothing" : demandOf(region);
      return demand === "nothing" ? undefined : new Draft(demand === "everything");
    });
    this.#reviewAudiences();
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

  hasOneShots(slot: number): boolean {
    return this.#shooting.has(slot);
  }

  /** For an entity that is handed off after `write`. */
  release(slot: number): void {
    for (const region of this.#geography.regionsOf(this.#audiences[slot] ?? NOBODY)) {
      this.#drafts[region]?.released.push([this.#ids[slot], true]);
    }
    if (slot < this.#audiences.length) this.#audiences[slot] = NOBODY;
  }

  /** Of the last `write`, unless there was nothing to say. */
  updateFor(region: number): GhostUpdate | undefined {
    return this.#drafts[region]?.toUpdate();
  }

  #reviewAudiences(): void {
    const slots = this.#slots, { length } = this.#world.storage.entities.handles;
    [this.#audiences, this.#ids] = [grown(this.#audiences, length), grown(this.#ids, length)];
    this.#parting.clear();
    slots.length = 0;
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
      }
    }
    [this.#audiences[slot], this.#ids[slot]] = [audience, id];
    for (const region of after) if (!isSame || !before.includes(region)) this.#enter(this.#drafts[region], slot);
  }

  #enter(draft: Draft | undefined, slot: number): void {
    if (draft === undefined || draft.entered.has(slot)) return;
    const { id, epoch } = this.#world.identityAt(slot);
    draft.entered.add(slot);
    draft.identities.push(id, epoch);
  }

  #receiversOf(slot: number): readonly number[] {
    const regions = this.#geography.regionsOf(this.#audiences[slot]);
    return this.#parting.size > 0 && this.#parting.has(slot) ? [...regions, ...this.#parting.get(slot)!] : regions;
  }

  #writeStore(store: ComponentStore): void {
    const slots = this.#slots, drafts = this.#drafts, { members, columns, layout: { oneShots } } = store;
    if (!this.#watchers.has(store)) this.#watchers.set(store, store.watch());
    slots.length = 0;
    this.#watchers.get(store)!.drainInto(slots);
    for (let i = 0; i < slots.length; i++) {
      const slot = slots.items[i];
      if (this.#audiences[slot] === NOBODY && this.#parting.size === 0) continue;
      const shoots = oneShots.length > 0 && members.has(slot) &&
        oneShots.some(({ field, place }) => place.load(columns, slot) !== field.default);
      if (shoots) this.#shooting.add(slot);
      for (const region of this.#receiversOf(slot)) {
        const draft = drafts[region];
        if (draft && !draft.entered.has(slot)) draft.written.push(slot);
        if (draft && shoots) draft.hasOneShots = true;
      }
    }
    for (const draft of drafts) {
      if (draft === undefined) continue;
      for (const slot of draft.entered) if (members.has(slot)) draft.written.push(slot);
      if (draft.written.length > 0) draft.rows.push(this.#rowsOf(store, draft.written.splice(0), draft.whereabouts));
    }
  }

  #rowsOf(store: ComponentStore, written: readonly number[], whereabouts: Map<number, number>): GhostRows {
    const { component, members, columns, layout } = store, world = this.#world;
    const slots = written.filter((slot) => members.has(slot)), count = slots.length;
    const [ids, numbers] = [new Float64Array(count), new Float64Array(count * layout.numberCount)];
    for (let row = 0; row < count; row++) ids[row] = world.idAt(slots[row]);
    columns.numbers.forEach((column, index) => {
      for (let row = 0; row < count; row++) numbers[index * count + row] = column[slots[row]];
    });
    const rename: EntityMap = toIds(world, whereabouts);
    return {
      component: component.name,
      ids: packNumbers(ids),
      numbers: packNumbers(numbers),
      objects: objectFieldsOf(layout).map(({ type, place }) =>
        slots.map((slot) => {
          const value = place.load(columns, slot);
          return storeValue(place, "mapEntities" in type && type.mapEntities ? type.mapEntities(value, rename) : value);
        })
      ),
      removed: count === written.length
        ? []
        : written.filter((slot) => !members.has(slot)).map((slot) => world.idAt(slot)),
    };
  }
}
