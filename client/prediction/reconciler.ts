import { sameBytes } from "../../proto/arrays.ts";
import { BytesField } from "../../proto/fields/bytes_field.ts";
import { Columns } from "../../proto/fields/columns.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { isOneShot } from "../../proto/fields/field.ts";
import type { PlacedField } from "../../proto/fields/layout.ts";
import { operationsOf } from "../../proto/fields/operations.ts";
import type { Place } from "../../proto/fields/place.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import { sameValue } from "../../proto/fields/values.ts";
import { sendToOf, type WireLayout } from "../../proto/schema.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";

/** Engines differ in the last bits of a sine. That is no misprediction, until it has added up. */
const TOLERANCE = 1e-9;

const ignore = (): void => {};

function close(a: number, b: number): boolean {
  return Math.abs(a - b) <= TOLERANCE * Math.max(1, Math.abs(b));
}

/** Compares one component's predicted values with the confirmed ones, and takes those over, as far as they are sent. */
export class Reconciler {
  readonly #confirmed: ComponentStore;
  /** The fields that are sent, to others and to the owner. Undefined if the component itself is not. */
  readonly #received: readonly (readonly PlacedField[] | undefined)[];
  readonly #bytesFields = new Map<Place, BytesField>();
  readonly #scratch: Columns;
  /** The sim keeps a reference to what has died, as the prediction does, but sends null for it. */
  readonly #ifConfirmed: EntityMap;

  constructor(
    { fields, layout }: WireLayout,
    readonly store: ComponentStore,
    confirmed: ComponentStore,
    ifConfirmed: EntityMap,
  ) {
    this.#ifConfirmed = ifConfirmed;
    this.#confirmed = confirmed;
    this.#scratch = new Columns(layout);
    const isTag = fields.every((field) => sendToOf(field) === "none");
    this.#received = ["others", "owner"].map((audience) => {
      const sent = fields.filter((field) => sendToOf(field) === "all" || sendToOf(field) === audience);
      return sent.length > 0 || isTag ? sent.filter(({ field }) => !isOneShot(field)) : undefined;
    });
    for (const { place, type, field } of fields) {
      if (!("lanes" in type)) this.#bytesFields.set(place, new BytesField(place, type, field.default));
    }
  }

  isSent(owned: boolean): boolean {
    return this.#received[Number(owned)] !== undefined;
  }

  /** Returns whether the prediction was right. If not, it adds to `errors` how far off each part was. */
  compare(predicted: Values | undefined, slot: number, owned: boolean, errors: Record<string, number>): boolean {
    const fields = this.#received[Number(owned)];
    const { members, columns, layout } = this.#confirmed;
    if (fields === undefined || (predicted === undefined && !members.has(slot))) return true;
    if (predicted === undefined || !members.has(slot)) return !(errors[layout.name] = 1);
    layout.root.store(this.#scratch, 0, predicted);
    let right = true;
    for (const { place, field } of fields) {
      const [ours, theirs] = [place.load(this.#scratch, 0), place.load(columns, slot)];
      if (sameValue(ours, theirs, close) || this.sameOnWire(place, ours, theirs)) continue;
      right = false;
      for (const [name, error] of Object.entries(operationsOf(field, place.path).predictionErrors(ours, theirs))) {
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
      for (const { place } of fields) {
        const value = place.load(source.columns, slot);
        // Where they agree on the wire, the prediction is the nearer to the sim's unrounded value.
        if (!this.sameOnWire(place, place.load(store.columns, slot), value)) place.store(store.columns, slot, value);
      }
    }
    if (store.members.has(slot)) store.layout.resetOneShots(store.columns, slot);
  }
}
