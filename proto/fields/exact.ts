import { declareField } from "./field.ts";
import type { LaneType } from "./field_type.ts";
import type { PlacedField } from "./layout.ts";
import { LanesPlace, NumberPlace, type Place, RecordPlace } from "./place.ts";

/** A double's 64 bits as they are. It has no range, so that nothing is reported twice. */
function rawDouble(): LaneType<unknown> {
  const view = new DataView(new ArrayBuffer(8));
  return {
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
}

/** A field for each number in which `fields` are stored, which carries it unrounded. Prediction starts from these. */
export function exactFields(fields: readonly PlacedField[]): PlacedField[] {
  const type = rawDouble();
  const field = declareField(type);
  return fields.flatMap(({ place }) => numbersOf(place)).map((place) => ({
    field,
    type,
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
