import { mixBytes } from "../../base/hash.ts";
import { BytesField } from "./bytes_field.ts";
import { badDefault } from "./fault.ts";
import { rangeOf } from "./lane.ts";
import { LaneField } from "./lane_field.ts";
import type { PlacedField } from "./layout.ts";

// A field's declaration is all that its bits depend on, in words. No code goes into it, so a minified client matches.

export function describeField({ field, type, place, changeGroup }: PlacedField): string {
  const traits: (string | false | undefined)[] = [type.signature];
  if ("lanes" in type) {
    const { mapping: { names, lanes }, quantizers } = new LaneField(place, type, field);
    lanes.forEach((lane, index) => {
      const { initial, predicts, predictor } = quantizers[index];
      const range = `${names[index]} ${rangeOf(lane).join("..")} by ${lane.step ?? 1} from ${initial}`;
      traits.push(
        range + (lane.wraps ? " wrapping" : "") + (predictor ? " own-predicted" : predicts ? "" : " unpredicted"),
      );
    });
    traits.push(type.write && "own bits", changeGroup && `changing with ${changeGroup}`);
  } else {
    const defaultBytes = new BytesField(place, type, field.default).toBytes(field.default, badDefault);
    traits.push(`${type.maxBytes} bytes`, `default ${mixBytes(0, defaultBytes)}`);
  }
  traits.push(type.writeDelta && "own deltas");
  return `${type.name}(${traits.filter(Boolean).join(", ")})`;
}

export function describeFields(fields: readonly PlacedField[]): string {
  return `{ ${fields.map((placed) => `${placed.place.path}: ${describeField(placed)}`).join(", ")} }`;
}
