import { type Field, fieldType } from "../../proto/fields/field.ts";
import { type Component, type ComponentType, engineComponent, managedComponent } from "./component.ts";

// It never travels as a field, so its lane does not limit it: ids count on up to 2^53.
const id = fieldType({ name: "networkId", default: 0, lanes: { value: { min: 0, max: 1 } } });

/** Names an entity on the wire: the same on the sim and every client, and never reused. Spawning assigns it. */
export const NetworkId: ComponentType<{ id: Field<number, Float64Array> }> = managedComponent("NetworkId", {
  id: id(),
});

/** Keeps an entity in the sim: while it has this tag, it has no `NetworkId`. */
export const ServerOnly: Component<Record<never, never>> = /* @__PURE__ */ engineComponent("ServerOnly", {});
