import { ROWS_PER_STEP, runSteps, type Steps } from "../../base/steps.ts";
import { describeValue } from "../../base/values.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { Owner } from "../components/owner.ts";
import { type ComponentType, definitionOf } from "../ecs/component.ts";
import { type Entity, slotOf } from "../ecs/entity.ts";
import type { SavedEvents } from "../ecs/events.ts";
import { NetworkId, ServerOnly } from "../ecs/network_id.ts";
import { StoreChanges } from "../history/store_changes.ts";
import type { StoredBody } from "./encode.ts";
import type { IncrementalStateSnapshot, SlotState, SparseSnapshot, StateSnapshot } from "./snapshot.ts";
import { expect, readBody } from "./stored_body.ts";
import { conformFields } from "./stored_fields.ts";
import { readSlots, type StoredSlot, type StoredSlots } from "./stored_slots.ts";
import { packData } from "./world_state.ts";

/** A snapshot's content as it was stored, for `migrate` to change in place. */
export interface StoredWorld {
  /** As given to `encodeSnapshot`. */
  readonly gameVersion: number;
  /** Each entity's components by name. An increment has only those that changed, and null for one that was removed. */
  readonly entities: ReadonlyMap<Entity, Map<string, Record<string, unknown> | null>>;
  readonly resources: Map<string, unknown>;
}

/** All of a stored body but its entities. */
export type StoredState = Omit<StoredBody, "alive" | "dead" | "components">;

/** What `decodeSnapshot` takes. */
export interface DecodeOptions {
  /** Every component to load, whether or not it replicates. `NetworkId`, `ServerOnly` and `Owner` need no listing. */
  readonly components: readonly ComponentType[];
  /** For what matching by name cannot do, such as a field that was renamed. It runs before anything is matched. */
  readonly migrate?: (stored: StoredWorld) => void;
}

/** A snapshot that was read from bytes. */
export type DecodedSnapshot<Snapshot> = Snapshot & {
  /** The components, and fields of components, that it had and that were not among those to load. */
  readonly dropped: readonly string[];
};

/** Bytes that are not a snapshot, or one that cannot be opened. No world has been touched. */
export class SnapshotError extends Error {
  override readonly name = "SnapshotError";
}

/** Reads a whole snapshot that `encodeSnapshot` wrote, in this or any earlier release. Throws a `SnapshotError`. */
export function decodeSnapshot(bytes: Uint8Array, options: DecodeOptions): DecodedSnapshot<StateSnapshot> {
  return decode(bytes, options, "whole") as DecodedSnapshot<StateSnapshot>;
}

/** `decodeSnapshot`, for an increment. */
export function decodeIncrementalSnapshot(
  bytes: Uint8Array,
  options: DecodeOptions,
): DecodedSnapshot<IncrementalStateSnapshot> {
  return decode(bytes, options, "incremental") as DecodedSnapshot<IncrementalStateSnapshot>;
}

function decode(bytes: Uint8Array, options: DecodeOptions, kind: string): DecodedSnapshot<SparseSnapshot> {
  if (!(bytes instanceof Uint8Array)) throw new TypeError(`Expected a snapshot's bytes, not ${describeValue(bytes)}`);
  try {
    const body = readBody(bytes);
    expect((body.sinceVersion === null) === (kind === "whole"), `it is not ${kind}`);
    return runSteps(loadInSteps(body, runSteps(readSlots(body)), options));
  } catch (cause) {
    throw cause instanceof MalformedError
      ? new SnapshotError(`Cannot open the snapshot: ${cause.message}`, { cause })
      : cause;
  }
}

/** Migrates what was stored, and matches it to the components. Throws a `MalformedError`, or what `migrate` does. */
export function* loadInSteps(
  body: StoredState,
  storedSlots: StoredSlots,
  { components, migrate }: DecodeOptions,
): Steps<DecodedSnapshot<SparseSnapshot>> {
  const types = new Map(
    [NetworkId, ServerOnly, Owner, ...components].map((type) => [definitionOf(type).layout.name, type]),
  );
  const { gameVersion, version, sinceVersion, tick, lastNetworkId } = body;
  const slots: SlotState[] = [];
  const entities = new Map<Entity, NonNullable<StoredSlot["components"]>>();
  for (const slot of Int32Array.from(storedSlots.keys()).sort()) {
    const { handle, components } = storedSlots.get(slot)!;
    if (components) entities.set(handle as Entity, components);
    if (slots.push({ handle, alive: components !== undefined }) % ROWS_PER_STEP === 0) yield;
  }
  const stored = { gameVersion, entities, resources: new Map(body.resources) };
  migrate?.(stored);
  const dropped = new Set<string>();
  const resources = new Map(
    Array.from(stored.resources, ([name, value]) => [name, packData(`resource ${name}`, value)]),
  );
  return {
    ...sinceVersion === null ? { kind: "whole" } : { kind: "incremental", sinceVersion },
    ...{ tick, version, slots, stores: yield* storesOf(stored, types, dropped), dropped: [...dropped] },
    state: { tick, lastNetworkId, random: [body.random[0], body.random[1]], resources, events: eventsOf(body) },
  };
}

function* storesOf(
  { entities }: StoredWorld,
  types: ReadonlyMap<string, ComponentType>,
  dropped: Set<string>,
): Steps<Map<ComponentType, StoreChanges>> {
  const stores = new Map<ComponentType, StoreChanges>();
  let rows = 0;
  for (const [entity, held] of entities) {
    for (const [name, values] of held) {
      if (++rows % ROWS_PER_STEP === 0) yield;
      const type = types.get(name);
      if (type === undefined || !definitionOf(type).shouldSerialize) {
        dropped.add(name);
        continue;
      }
      const { layout } = definitionOf(type);
      const changes = stores.get(type) ?? new StoreChanges(layout);
      stores.set(type, changes);
      changes.slots.push(slotOf(entity));
      changes.present.push(Number(values !== null));
      changes.columns.reserve(changes.slots.length);
      if (values === null) continue;
      for (const key of Object.keys(values)) if (!layout.root.keys.includes(key)) dropped.add(`${name}.${key}`);
      try {
        layout.root.store(changes.columns, changes.slots.length - 1, conformFields(layout, values));
      } catch (cause) {
        throw new MalformedError(`in entity ${entity}, ${(cause as Error).message}. Convert it in migrate`, { cause });
      }
    }
  }
  return stores;
}

function eventsOf({ events }: StoredState): SavedEvents {
  const queues = new Map<string, { turns: number[]; payloads: unknown[] }>();
  for (const [name, age, payload] of events.toSorted((a, b) => b[1] - a[1])) {
    const queue = queues.get(name) ?? { turns: [], payloads: [] };
    queues.set(name, queue);
    queue.turns.push(-age);
    queue.payloads.push(payload);
  }
  return { turn: 0, queues };
}
