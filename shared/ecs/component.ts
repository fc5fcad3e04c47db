import { describeValue } from "../../base/values.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import { checkFields } from "../../proto/fields/field_check.ts";
import { Layout } from "../../proto/fields/layout.ts";
import { Section } from "../../proto/fields/section.ts";
import { type AccessorClass, defineAccessor, refuseWrite } from "./accessor.ts";
import type { ComponentStore } from "./component_store.ts";
import type { Children, Storage } from "./storage.ts";
import type { System } from "./system.ts";

/** Names a component, in a query or a call such as `world.get`. */
export interface ComponentType<F extends Fields = Fields> {
  readonly name: string;
  readonly fields: F;
}

/** A component. Call it to make a value for `world.spawn` or `world.add`; fields left out take their defaults. */
export interface Component<F extends Fields = Fields> extends ComponentType<F> {
  (values?: Partial<ValuesOf<F>>): ComponentValue;
}

/** A component with values, not yet on any entity. */
export interface ComponentValue {
  readonly component: ComponentType;
  readonly values: Readonly<Record<string, unknown>>;
}

/** What a component or a resource may be declared with. */
export interface SnapshotOptions {
  /** Whether snapshots have it. Default true. Without that, restoring a world leaves it as it is. */
  readonly shouldSerialize?: boolean;
}

/** What the engine knows of a component. */
export interface ComponentDefinition {
  readonly layout: Layout;
  readonly Accessor: AccessorClass;
  /** Whether the engine alone may add, remove or write it. */
  readonly managed: boolean;
  readonly shouldSerialize: boolean;
  /** An engine system that looks after it. A client gets it from here, so that a game without it bundles none of that. */
  upkeep?: System;
  /** For `Parent`, and here for the same reason. */
  indexChildren?: (storage: Storage, store: ComponentStore) => Children;
}

const definitionKey = Symbol("definition");

/**
 * Declares a component. It replicates if the game lists it in `components`, and otherwise stays in the sim.
 *
 * ```ts
 * const Health = component("Health", { hp: t.uint8({ default: 100 }), ammo: t.uint8({ sendTo: "owner" }) });
 * const Frozen = component("Frozen");
 * ```
 */
export function component<F extends Fields = Record<never, never>>(
  name: string,
  fields?: F,
  { shouldSerialize = true }: SnapshotOptions = {},
): Component<F> {
  if (typeof name !== "string" || name === "") {
    throw new TypeError(`A component's name must be text, not ${describeValue(name)}`);
  }
  const declared = declare(name, checkFields(name, fields ?? {}) as F, false, shouldSerialize);
  // Building its wire form now reports a default that is out of range where the component is declared.
  new Section(definitionOf(declared).layout.fields);
  return declared;
}

/** `component`, for the engine's own, which need no checking. */
export function engineComponent<F extends Fields>(name: string, fields: F): Component<F> {
  return declare(name, fields, false, true);
}

export function managedComponent<F extends Fields>(name: string, fields: F): ComponentType<F> {
  return declare(name, fields, true, true);
}

function declare<F extends Fields>(name: string, fields: F, managed: boolean, shouldSerialize: boolean): Component<F> {
  const layout = new Layout(name, fields);
  const definition: ComponentDefinition = {
    layout,
    Accessor: defineAccessor(layout.root, managed ? refuseWrite : undefined),
    managed,
    shouldSerialize,
  };
  const create = (values?: Partial<ValuesOf<F>>): ComponentValue => ({
    component: declared,
    values: values === undefined ? layout.defaults : layout.merge(layout.defaults, values),
  });
  Object.defineProperty(create, "name", { value: name });
  const declared: Component<F> = Object.assign(create, { fields, [definitionKey]: definition });
  return declared;
}

export function definitionOf(component: ComponentType): ComponentDefinition {
  const definition = (component as { [definitionKey]?: ComponentDefinition } | undefined)?.[definitionKey];
  if (definition === undefined) throw new TypeError(`Expected a component, not ${describeValue(component)}`);
  return definition;
}

/** Throws unless `value` came from calling a component that a game may add. */
export function checkComponentValue(value: ComponentValue): void {
  if (typeof value === "function") {
    const { name } = value as ComponentType;
    throw new TypeError(`Expected a component's value: write ${name}(), not ${name}`);
  }
  if (value?.component === undefined) {
    throw new TypeError(`Expected a component's value, such as Transform(), not ${describeValue(value)}`);
  }
  checkUnmanaged(value.component);
}

export function checkUnmanaged(component: ComponentType): void {
  if (definitionOf(component).managed) throw new TypeError(`Cannot change ${component.name}: the engine manages it`);
}
