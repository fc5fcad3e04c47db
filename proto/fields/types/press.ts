import type { ColumnsOf, Field } from "../field.ts";
import { bool, integer } from "./integers.ts";
import { struct } from "./struct.ts";

/** A button, as a system sees it on one tick. A tap between two ticks is a press and a release, and is not down. */
export interface Press {
  down: boolean;
  /** How often it went down since the last tick. Each press counts on exactly one. */
  presses: number;
  releases: number;
}

/** Of each kind, on one tick. */
export const MAX_PRESSES = 15;

export function press(): Field<Press, ColumnsOf<Record<keyof Press, Field<number, Float64Array>>>> {
  const count = integer("count", 0, MAX_PRESSES);
  const field = struct({ down: bool(), presses: count(), releases: count() });
  return { ...field, type: { ...field.type, name: "press" } };
}
