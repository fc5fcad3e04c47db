import { Columns } from "../../base/columns.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import type { Overrides } from "./channels/channel.ts";

/** One override as plain values. Null takes the component away. */
export type Override = readonly [slot: number, type: ComponentType, values: Values | null];

/** By slot: what one viewer is shown of entities in place of the truth. */
export class OverrideStore extends Map<number, Overrides> {
  /** Returns the row in which the values are kept. */
  put(slot: number, type: ComponentType, values: Values | null): Columns | null {
    const { layout } = definitionOf(type);
    const row = values && new Columns(layout);
    if (row) layout.root.store(row, 0, values);
    this.set(slot, (this.get(slot) ?? new Map()).set(type, row));
    return row;
  }

  /** Ends the override of one component, or of all the entity's. Returns whether the entity had any. */
  lift(slot: number, type: ComponentType | undefined): boolean {
    const overrides = this.get(slot);
    if (overrides === undefined) return false;
    if (type !== undefined) overrides.delete(type);
    if (type === undefined || overrides.size === 0) this.delete(slot);
    return true;
  }

  list(): Override[] {
    return [...this].flatMap(([slot, rows]) =>
      Array.from(rows, ([type, row]): Override => [slot, type, row && definitionOf(type).layout.root.load(row, 0)])
    );
  }
}
