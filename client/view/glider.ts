import { EVERY_TICK, glideTicks } from "../../proto/chain/cadence.ts";
import { ComponentStore } from "../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { Smoother } from "../../shared/history/smoother.ts";
import type { StoreChanges } from "../../shared/history/store_changes.ts";
import type { Mirror } from "../confirmed/mirror.ts";

/**
 * Spreads each update of an entity that is not sent on every tick over the ticks until its next. It changes only what
 * the buffer is given, which so has a step for each tick, as for any other entity.
 */
export class Glider {
  readonly #mirror: Mirror;
  /** The components that are smoothed. `shown` is what the buffer was last given. */
  readonly #parts: readonly { index: number; smoother: Smoother; shown: ComponentStore }[];
  readonly #glides = new Map<Entity, { cadence: number; ticksLeft: number }>();

  constructor(mirror: Mirror, smoothers: readonly Smoother[]) {
    this.#mirror = mirror;
    this.#parts = smoothers.flatMap((smoother, index) =>
      smoother.fields.length > 0 ? { index, smoother, shown: new ComponentStore(mirror.stores[index].component) } : []
    );
    mirror.onCadence = (entity, cadence) => {
      const glide = this.#glides.get(entity);
      if (glide) glide.cadence = cadence;
      else if (cadence !== EVERY_TICK) {
        this.#glides.set(entity, { cadence, ticksLeft: 0 });
        for (const { index, shown } of this.#parts) shown.copyFrom(mirror.stores[index], slotOf(entity));
      }
    };
  }

  /** `record` takes down what was written to the mirror. An entity that `jumps` is put where it is at once. */
  record(record: () => (StoreChanges | undefined)[], jumps: (entity: Entity) => boolean): (StoreChanges | undefined)[] {
    const { world, stores, exact } = this.#mirror;
    for (const [entity, glide] of this.#glides) {
      const slot = slotOf(entity);
      if (!world.isAlive(entity) || (glide.cadence === EVERY_TICK && glide.ticksLeft <= 1)) {
        this.#glides.delete(entity);
        continue;
      }
      glide.ticksLeft = jumps(entity) || exact.has(slot) ? 1 : glideTicks(glide.ticksLeft, glide.cadence, world.tick);
      for (const { index, shown } of this.#parts) {
        const { members, columns } = stores[index];
        if (!members.has(slot) || !shown.members.has(slot)) shown.copyFrom(stores[index], slot);
        else if (!columns.sameRow(slot, shown.columns, slot)) stores[index].markWritten(slot);
      }
    }
    const changes = record();
    for (const [entity, glide] of this.#glides) this.#step(slotOf(entity), changes, glide.ticksLeft);
    return changes;
  }

  #step(slot: number, changes: readonly (StoreChanges | undefined)[], ticksLeft: number): void {
    for (const { index, smoother, shown } of this.#parts) {
      const row = changes[index]?.rowOf(slot) ?? -1;
      if (row < 0 || !shown.members.has(slot)) continue;
      const { columns } = changes[index]!;
      const to = { columns, rows: Int32Array.of(row) };
      if (ticksLeft > 1) {
        smoother.blend({ columns: shown.columns, rows: Int32Array.of(slot) }, to, to, 1, 1 / ticksLeft);
      }
      shown.columns.copyRow(slot, columns, row);
    }
  }
}
