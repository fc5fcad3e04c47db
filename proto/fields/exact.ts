import { declareField } from "./field.ts";
import type { LaneType } from "./field_type.ts";
import type { PlacedField } from "./layout.ts";
import { LanesPlace, NumberPlace, type Place, RecordPlace } from "./place.ts";

/** For a built-in type whose `fromLanes` also fills in keys that are not sent: those that are. */
export const sentKeys = /* @__PURE__ */ Symbol("sent keys");

const view = /* @__PURE__ */ new DataView(/* @__PURE__ */ new ArrayBuffer(8));

/** A double's 64 bits as they are. It has no range, so that nothing is reported twice. */
export const RAW_DOUBLE: LaneType<unknown> = {
  name: "exact",
  default: 0,
  lanes: { low: { predict: false }, high: {} },
  toLanes(value, lanes) {
    view.setFloat64(0, value as number);
    lanes[0] = view.getInt32(4);
    lanes[1] = view.getInt32(0);
  },
  fromLanes(lanes) {
    view.setInt32(4, lanes[0]);
    view.setInt32(0, lanes[1]);
    return view.getFloat64(0);
  },
};

/** Gives what `RAW_DOUBLE`'s lanes would. It takes the column, since a fraction that is passed to a call is allocated. */
export function copyRawDouble(
  column: Float64Array,
  row: number,
  integers: Int32Array,
  at: number,
  stride: number,
): void {
  view.setFloat64(0, column[row]);
  integers[at] = view.getInt32(4);
  integers[at + stride] = view.getInt32(0);
}

/** A field for each number in which `fields` are stored, which carries it unrounded. Prediction starts from these. */
export function exactFields(fields: readonly PlacedField[]): PlacedField[] {
  const field = declareField(RAW_DOUBLE);
  return fields.flatMap(({ place }) => numbersOf(place)).map((place) => ({
    field,
    type: RAW_DOUBLE,
    place,
    changeGroup: place.path,
  }));
}

function numbersOf(place: Place): NumberPlace[] {
  if (place instanceof RecordPlace) return place.parts.flatMap(numbersOf);
  if (!(place instanceof LanesPlace)) return place instanceof NumberPlace ? [place] : [];
  return Object.keys(place.type.lanes).map((name, i) =>
    new NumberPlace(`${place.path}.${name}`, place.firstColumn + i)
  );
}

/**
 * The columns that hold what a field declares unsent, such as an axis of a vector. Only an entity's owner, who needs
 * them to predict it, is sent their exact values.
 */
export function unsentColumns({ type, place }: PlacedField): number[] {
  if (!("lanes" in type && place instanceof RecordPlace)) return [];
  // A type that computes its lanes sends the keys that it gives back.
  const sent = (type as { [sentKeys]?: string[] })[sentKeys] ??
    (type.fromLanes ? keysFromLanes(type) : place.keys.filter((key) => type.lanes[key]));
  return place.parts.filter((_, i) => !sent.includes(place.keys[i])).flatMap(numbersOf).map(({ column }) => column);
}

function keysFromLanes(type: LaneType<unknown>): string[] {
  const lanes = new Float64Array(Object.keys(type.lanes).length);
  type.toLanes!(type.default, lanes, () => {});
  return Object.keys(type.fromLanes!(lanes) as object);
}
