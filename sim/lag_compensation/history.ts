import { Columns } from "../../base/columns.ts";
import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import { ComponentStore } from "../../shared/ecs/component_store.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import { type Resource, simResource } from "../../shared/ecs/resource.ts";
import { Root } from "../../shared/ecs/schedule.ts";
import { type System, system } from "../../shared/ecs/system.ts";
import { type AnyGame, smoothersOf } from "../../shared/game.ts";
import { ChangeRecorder, type StoreChanges } from "../../shared/history/store_changes.ts";
import { trackerOf } from "../tracker/world_tracker.ts";

/** Where one entity's component is kept. */
export interface PastRow {
  readonly columns: Columns;
  readonly row: number;
}

/** One component's past: its values as of the last tick, and for each of the ticks up to that, the way back. */
interface ComponentHistory {
  readonly recorder: ChangeRecorder;
  readonly latest: ComponentStore;
  readonly undo: (StoreChanges | undefined)[];
}

/** The last few ticks of all that a world replicates. What nothing writes costs nothing a tick. */
export class History {
  /** The latest tick that it holds. */
  tick = 0;
  readonly #tracks = new Map<ComponentType, ComponentHistory>();
  /** In step with each track's `undo`. */
  readonly #snapped: (readonly Entity[])[] = [];

  /** `reach` is how many ticks before the running one may be asked for. */
  constructor(readonly game: AnyGame, readonly world: Ecs, readonly reach: number) {
    for (const component of reach > 0 ? [NetworkId, ...game.components] : []) {
      const recorder = new ChangeRecorder(world.storage.storeOf(component));
      this.#tracks.set(component, { recorder, latest: new ComponentStore(component), undo: [] });
    }
  }

  has(component: ComponentType): boolean {
    return this.#tracks.has(component);
  }

  /** `length` is how many ticks to keep. It never falls. */
  record(length: number): void {
    this.tick = this.world.tick;
    if (this.reach === 0) return;
    if (this.#snapped.push([...this.world.snapped]) > length) this.#snapped.shift();
    for (const { recorder, latest, undo } of this.#tracks.values()) {
      const changes = recorder.record();
      if (changes) latest.layout.unshare(changes.columns, 0, changes.slots.length);
      changes?.exchangeWith(latest);
      if (undo.push(changes) > length) recorder.recycle(undo.shift());
    }
  }

  /** What the slot held of the component at the end of `tick`. */
  rowAt(component: ComponentType, slot: number, tick: number): PastRow | undefined {
    const { latest, undo } = this.#tracks.get(component)!;
    for (let i = Math.max(0, undo.length - (this.tick - tick)); i < undo.length; i++) {
      const row = undo[i]?.rowOf(slot) ?? -1;
      if (row >= 0) return undo[i]!.present.items[row] === 1 ? { columns: undo[i]!.columns, row } : undefined;
    }
    return latest.members.has(slot) ? { columns: latest.columns, row: slot } : undefined;
  }

  /** A new row of a game's component, with the smoothed fields `progress` of the way between two others, and the rest as in `base`. */
  blend(component: ComponentType, from: PastRow, to: PastRow, progress: number, base: PastRow): PastRow {
    const result = { columns: new Columns(definitionOf(component).layout), row: 0 };
    result.columns.copyRow(0, base.columns, base.row);
    const [a, b, out] = [from, to, result].map(({ columns, row }) => ({ columns, rows: Int32Array.of(row) }));
    if (progress < 1 && (from.columns !== to.columns || from.row !== to.row)) {
      smoothersOf(this.game)[this.game.components.indexOf(component)].blend(a, b, out, 1, progress);
    }
    return result;
  }

  snappedOn(entity: Entity, tick: number): boolean {
    return this.#snapped[this.#snapped.length - 1 - (this.tick - tick)]?.includes(entity) ?? false;
  }
}

export const Past: Resource<History> = simResource("Lag compensation");

/** Ends each tick. */
export const RecordHistory: System = system(
  "RecordHistory",
  (world) => world.resource(Past).record(trackerOf(world).loggedTicks),
  { group: Root },
);
