import { sameBytes } from "../../base/arrays.ts";
import { Columns } from "../../base/columns.ts";
import { sameValue } from "../../base/values.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { clamp } from "../../proto/fields/operations.ts";
import type { Place } from "../../proto/fields/place.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import type { ComponentSchema } from "../../proto/schema.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";

/** Engines differ in the last bits of a sine. The sim's value is taken, but that is not reported as a misprediction. */
export const TOLERANCE = 1e-9;

const ignore = (): void => {};

function close(a: number, b: number): boolean {
  return Math.abs(a - b) <= TOLERANCE * clamp(Math.abs(b), 1, 1000);
}

/** Compares one component's predicted values with the confirmed ones, and takes those over, as far as they are sent. */
export class Reconciler {
  readonly #confirmed: ComponentStore;
  readonly #received: ComponentSchema["received"];
  readonly #unsentColumns: readonly number[];
  readonly #bytesFields: ComponentSchema["bytesFields"];
  readonly #scratch: Columns;
  /** The sim keeps a reference to what has died, as the prediction does, but sends null for it. */
  readonly #ifConfirmed: EntityMap;

  constructor(
    { layout, received, unsentColumns, bytesFields }: ComponentSchema,
    readonly store: ComponentStore,
    confirmed: ComponentStore,
    ifConfirmed: EntityMap,
  ) {
    this.#ifConfirmed = ifConfirmed;
    this.#confirmed = confirmed;
    this.#scratch = new Columns(layout);
    this.#received = received;
    this.#unsentColumns = unsentColumns;
    this.#bytesFields = bytesFields;
  }

  /** Returns whether the prediction was exactly right. It adds to `errors` how far off each part was that matters. */
  compare(predicted: Values | undefined, slot: number, owned: boolean, errors: Record<string, number>): boolean {
    const fields = this.#received[Number(owned)];
    const { members, columns, layout } = this.#confirmed;
    if (fields === undefined || (predicted === undefined && !members.has(slot))) return true;
    if (predicted === undefined || !members.has(slot)) return !(errors[layout.name] = 1);
    layout.root.store(this.#scratch, 0, predicted);
    if (!owned) this.#copyUnsent(columns, slot, this.#scratch, 0);
    let right = true;
    for (const { place, predictionErrors } of fields) {
      const [ours, theirs] = [place.load(this.#scratch, 0), place.load(columns, slot)];
      if (sameValue(ours, theirs) || this.sameOnWire(place, ours, theirs)) continue;
      right = false;
      if (sameValue(ours, theirs, close)) continue;
      for (const [name, error] of Object.entries(predictionErrors(ours, theirs))) {
        if (!(error <= TOLERANCE)) errors[name] = error;
      }
    }
    return right;
  }

  /** What travels as bytes is confirmed only as rounded, so that is all that a prediction can be held to. */
  sameOnWire(place: Place, a: unknown, b: unknown): boolean {
    const field = this.#bytesFields.get(place);
    return field !== undefined &&
      sameBytes(field.toBytes(a, ignore, this.#ifConfirmed), field.toBytes(b, ignore, this.#ifConfirmed));
  }

  /** Overwrites the predicted store with what is confirmed. Fields that are not sent keep their predicted values. */
  adopt(slot: number, owned: boolean): void {
    const fields = this.#received[Number(owned)];
    const { store } = this;
    const source = this.#confirmed;
    if (fields === undefined) return;
    if (!store.members.has(slot) || !source.members.has(slot)) store.copyFrom(source, slot);
    else {
      this.#copyUnsent(store.columns, slot, this.#scratch, 0);
      for (const { place } of fields) {
        const value = place.load(source.columns, slot);
        // Where they agree on the wire, the prediction is the nearer to the sim's unrounded value.
        if (!this.sameOnWire(place, place.load(store.columns, slot), value)) place.store(store.columns, slot, value);
      }
      if (!owned) this.#copyUnsent(this.#scratch, 0, store.columns, slot);
    }
    if (store.members.has(slot)) store.layout.resetOneShots(store.columns, slot);
  }

  /** Of another's entity, an unsent axis is confirmed only as its default, which says nothing of the prediction. */
  #copyUnsent(from: Columns, fromRow: number, to: Columns, toRow: number): void {
    for (const column of this.#unsentColumns) to.numbers[column][toRow] = from.numbers[column][fromRow];
  }
}
