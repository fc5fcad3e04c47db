import { grown, IntList } from "../../../base/arrays.ts";
import type { FaultReporter } from "../../../proto/fields/fault.ts";
import type { ComponentStore, Watcher } from "../../../shared/ecs/component_store.ts";
import type { PositionColumns } from "../../../shared/position_field.ts";
import { SpatialIndex } from "./spatial_index.ts";
import type { ViewRange } from "./view_range.ts";

/** Keeps the spatial index in step with the vector field that says where entities are. */
export class Positions {
  readonly index = new SpatialIndex();
  /** Working space for whoever queries the index. */
  readonly scratch = new IntList();
  readonly #store: ComponentStore;
  readonly #watcher: Watcher;
  readonly #position: PositionColumns;
  readonly #report: FaultReporter;
  /** The heights of a flat world. */
  #zeros = new Float64Array(0);

  constructor(store: ComponentStore, position: PositionColumns, report: FaultReporter) {
    this.#store = store;
    this.#watcher = store.watch();
    this.#position = position;
    this.#report = report;
  }

  /** An entity may begin to replicate long after its position was written. */
  noteSpawn(slot: number): void {
    this.#watcher.note(slot >>> 5, 1 << slot);
  }

  /** Indexes what was written since the last tick. `networkIds` says, by slot, which entities replicate. */
  update(networkIds: Float64Array): void {
    const written = this.scratch;
    written.length = 0;
    this.#watcher.drainInto(written);
    const { members, columns } = this.#store;
    const x = columns.numbers[this.#position.x], y = this.#heights(), z = columns.numbers[this.#position.z];
    for (let i = 0; i < written.length && written.items[i] < networkIds.length; i++) {
      const slot = written.items[i];
      if (networkIds[slot] === 0 || !members.has(slot)) this.index.remove(slot);
      else if (Number.isFinite(x[slot] + y[slot] + z[slot])) this.index.place(slot, x[slot], y[slot], z[slot]);
      else {
        // Nobody may be left to see it, so the codec would never tell.
        this.#report(this.#position.place.path, this.#position.place.load(columns, slot));
        this.index.remove(slot);
      }
    }
  }

  /** Centres `range` on the entity in `slot`, if that has a position. It need not replicate. */
  centre(range: ViewRange, slot: number): void {
    if (!this.#store.members.has(slot)) return;
    const { numbers } = this.#store.columns;
    range.moveTo(numbers[this.#position.x], this.#heights(), numbers[this.#position.z], slot);
  }

  #heights(): Float64Array {
    const { numbers } = this.#store.columns;
    const { x, y } = this.#position;
    return y === undefined ? this.#zeros = grown(this.#zeros, numbers[x].length) : numbers[y];
  }
}
