import { IntList } from "../../base/arrays.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { type AnyGame, smoothersOf } from "../../shared/game.ts";
import type { Smoother } from "../../shared/history/smoother.ts";
import type { StoreChanges } from "../../shared/history/store_changes.ts";
import { createReplica, type EntityLeaveReason } from "../confirmed/mirror.ts";
import type { TickRecord } from "../confirmed/tick_record.ts";
import { View } from "./view.ts";

/**
 * The snapshot buffer. It holds one whole state, `past`, and what changed on each tick after it. So both the buffer and
 * a frame cost in proportion to what moves, and not to what is in view.
 */
export class InterpolationBuffer {
  readonly view: View;
  /** The confirmed state as of the last tick that the view has reached. */
  readonly past: Ecs;
  readonly stores: readonly ComponentStore[];
  /** The time that the view shows. It is a whole tick while there is no next one to move toward. */
  drawnTime = 0;
  readonly #smoothers: readonly Smoother[];
  readonly #recycle: (record: TickRecord) => void;
  readonly #waiting: TickRecord[] = [];
  /** The last to be reached. Its rows now hold the values from before it. */
  #reached: TickRecord | undefined;
  #reachedInOneStep = false;
  #extrapolated = false;
  /** By slot: what has left with the last record, and stays for its messages. */
  readonly #lingering = new Map<number, [Entity, EntityLeaveReason]>();
  // The slots that are being blended, and their rows in a record.
  readonly #slots = new IntList();
  readonly #rows = new IntList();

  constructor(game: AnyGame, worldName: string, recycle: (record: TickRecord) => void) {
    [this.past, this.stores] = createReplica(game, worldName);
    this.view = new View(game, worldName, this.stores);
    this.#smoothers = smoothersOf(game);
    this.#recycle = recycle;
  }

  /** The player's own entity as of `past`. */
  get own(): Entity | undefined {
    return this.#reached?.own;
  }

  get length(): number {
    return this.#waiting.length;
  }

  /** Whether the view has yet to reach the entity's end. */
  holds(entity: Entity): boolean {
    return this.past.isAlive(entity) || this.#waiting.some(({ left }) => left.has(entity));
  }

  add(record: TickRecord): void {
    this.#waiting.push(record);
  }

  /** Brings the view to the next record, and returns it, if `time` has reached that. */
  step(time: number): TickRecord | undefined {
    if (!(this.#waiting[0]?.tick <= time)) return undefined;
    const record = this.#waiting.shift()!;
    const { view, past } = this;
    this.#undoExtrapolation();
    for (const [entity, reason] of record.left) {
      if (view.claims.has(slotOf(entity))) continue;
      if (record.lingering.has(entity)) this.#lingering.set(slotOf(entity), [entity, reason]);
      else view.remove(entity, reason);
    }
    for (const entity of record.entered) {
      past.storage.create(entity);
      if (!view.claims.has(slotOf(entity))) view.add(entity);
    }
    record.changes.forEach((changes, index) => changes && this.#apply(changes, index));
    for (const entity of record.left.keys()) past.storage.destroy(slotOf(entity));
    if (this.#reached) this.#recycle(this.#reached);
    this.#reached = record;
    this.#reachedInOneStep = record.tick === past.tick + 1;
    this.drawnTime = past.tick = view.world.tick = record.tick;
    view.announce(record.oneShots);
    return record;
  }

  /** Call it after each step, once its messages have been delivered. */
  removeLingering(): void {
    if (this.#lingering.size === 0) return;
    for (const [entity, reason] of this.#lingering.values()) this.view.remove(entity, reason);
    this.#lingering.clear();
    // For the references to them.
    this.view.announce([]);
  }

  /** Draws what moves as of `time`, which `step` has caught up with. Across a gap in the ticks, nothing is drawn. */
  blend(time: number): void {
    const progress = time - this.past.tick;
    const next = this.#waiting[0];
    if (next !== undefined) this.#undoExtrapolation();
    if (progress <= 0) return;
    if (next?.tick === this.past.tick + 1) {
      this.drawnTime = time;
      this.#smoothers.forEach((smoother, index) => this.#interpolate(next, index, smoother, progress));
    } else if (next === undefined && this.#reachedInOneStep) {
      this.#smoothers.forEach((smoother, index) =>
        smoother.extrapolates && this.#extrapolate(index, smoother, progress)
      );
    }
  }

  #apply(changes: StoreChanges, index: number): void {
    const { claims, world: { storage: { entities } }, components } = this.view;
    const [shown, store] = [components[index], this.stores[index]];
    const { slots: { items, length }, present, columns } = changes;
    changes.exchangeWith(store);
    for (let row = 0; row < length; row++) {
      const slot = items[row];
      if (!entities.alive.has(slot) || (claims.size > 0 && claims.has(slot))) continue;
      if (this.#lingering.size > 0 && this.#lingering.has(slot)) continue;
      // A full sync writes everything, changed or not.
      const isNews = shown.onChange.any && (present.items[row] === 0 || !columns.sameRow(row, store.columns, slot));
      shown.copy(store, slot, isNews);
    }
  }

  #interpolate(record: TickRecord, index: number, smoother: Smoother, progress: number): void {
    const changes = record.changes[index];
    const { blender, store: { columns, layout } } = this.view.components[index];
    if (changes === undefined || (smoother.fields.length === 0 && blender === undefined)) return;
    const count = this.#select(record, index);
    const from = { columns: this.stores[index].columns, rows: this.#slots.items };
    const to = { columns: changes.columns, rows: this.#rows.items };
    if (blender === undefined) return smoother.blend(from, to, { columns, rows: from.rows }, count, progress);
    for (let i = 0; i < count; i++) {
      const [previous, next] = [from, to].map(({ columns, rows }) => layout.root.load(columns, rows[i]));
      blender(this.past.storage.entities.at(from.rows[i]), previous, next, progress, record.tick);
    }
  }

  #extrapolate(index: number, smoother: Smoother, progress: number): void {
    const changes = this.#reached!.changes[index];
    const { blender, store: { columns } } = this.view.components[index];
    if (changes === undefined || blender !== undefined) return;
    const count = this.#select(this.#reached!, index);
    const from = { columns: changes.columns, rows: this.#rows.items };
    const to = { columns: this.stores[index].columns, rows: this.#slots.items };
    smoother.blend(from, to, { columns, rows: to.rows }, count, 1 + progress);
    this.#extrapolated = true;
  }

  /** What was guessed may have stopped instead, and then no record would put it back. */
  #undoExtrapolation(): void {
    if (!this.#extrapolated) return;
    this.#extrapolated = false;
    this.#smoothers.forEach(({ extrapolates }, index) => {
      const count = extrapolates && this.#reached!.changes[index] ? this.#select(this.#reached!, index) : 0;
      for (let i = 0; i < count; i++) this.view.components[index].copy(this.stores[index], this.#slots.items[i], false);
    });
  }

  /** Lists the slots that have the component on both sides of a record, and are ours to blend. Returns how many. */
  #select({ changes, snapped }: TickRecord, index: number): number {
    const { slots: { items, length }, present } = changes[index]!;
    const { members } = this.stores[index];
    const { claims } = this.view;
    const jumped = snapped.length > 0 ? new Set(snapped.map(slotOf)) : undefined;
    this.#slots.length = this.#rows.length = 0;
    for (let row = 0; row < length; row++) {
      const slot = items[row];
      if (present.items[row] === 0 || !members.has(slot) || jumped?.has(slot)) continue;
      if (claims.size > 0 && claims.has(slot)) continue;
      this.#slots.push(slot);
      this.#rows.push(row);
    }
    return this.#slots.length;
  }
}
