import { describeValue, isObject } from "../../base/values.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { Owner } from "../components/owner.ts";
import { type ComponentType, definitionOf } from "../ecs/component.ts";
import { type Entity, MAX_ENTITIES, slotOf } from "../ecs/entity.ts";
import type { SavedEvents } from "../ecs/events.ts";
import { NetworkId, ServerOnly } from "../ecs/network_id.ts";
import { StoreChanges } from "../history/store_changes.ts";
import type { StoredBody } from "./encode.ts";
import type { IncrementalStateSnapshot, SparseSnapshot, StateSnapshot } from "./snapshot.ts";
import { expect, readBody } from "./stored_body.ts";
import { conformFields, unpackDoubles } from "./stored_fields.ts";
import { packData } from "./world_state.ts";

/** A snapshot's content as it was stored, for `migrate` to change in place. */
export interface StoredWorld {
  /** As given to `encodeSnapshot`. */
  readonly gameVersion: number;
  /** Each entity's components by name. An increment has only those that changed, and null for one that was removed. */
  readonly entities: ReadonlyMap<Entity, Map<string, Record<string, unknown> | null>>;
  readonly resources: Map<string, unknown>;
}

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

function decode(
  bytes: Uint8Array,
  { components, migrate }: DecodeOptions,
  kind: string,
): DecodedSnapshot<SparseSnapshot> {
  if (!(bytes instanceof Uint8Array)) throw new TypeError(`Expected a snapshot's bytes, not ${describeValue(bytes)}`);
  const types = new Map(
    [NetworkId, ServerOnly, Owner, ...components].map((type) => [definitionOf(type).layout.name, type]),
  );
  try {
    const body = readBody(bytes);
    const { gameVersion, version, sinceVersion, tick, lastNetworkId } = body;
    expect((sinceVersion === null) === (kind === "whole"), `it is not ${kind}`);
    const [alive, dead] = [body.alive, body.dead].map(unpackDoubles);
    const handles = [...alive, ...dead] as Entity[];
    const distinct = new Set(handles.map(slotOf)).size === handles.length;
    expect(
      distinct &&
        handles.every((handle, i) => Number.isSafeInteger(handle) && handle >= (i < alive.length ? MAX_ENTITIES : 0)),
      "it is corrupt: a handle is not valid",
    );

    const stored = { gameVersion, entities: entitiesOf(body, alive as Entity[]), resources: new Map(body.resources) };
    migrate?.(stored);
    const dropped = new Set<string>();
    const resources = new Map(
      Array.from(stored.resources, ([name, value]) => [name, packData(`resource ${name}`, value)]),
    );
    return {
      ...sinceVersion === null ? { kind: "whole" } : { kind: "incremental", sinceVersion },
      ...{ tick, version, stores: storesOf(stored, types, dropped), dropped: [...dropped] },
      slots: handles.map((handle, i) => ({ handle, alive: i < alive.length })),
      state: { tick, lastNetworkId, random: [body.random[0], body.random[1]], resources, events: eventsOf(body) },
    };
  } catch (cause) {
    throw cause instanceof MalformedError
      ? new SnapshotError(`Cannot open the snapshot: ${cause.message}`, { cause })
      : cause;
  }
}

function entitiesOf({ components }: StoredBody, alive: readonly Entity[]): StoredWorld["entities"] {
  const entities = new Map(alive.toSorted((a, b) => slotOf(a) - slotOf(b)).map((entity) => [entity, new Map()]));
  const bySlot = new Map(Array.from(entities, ([entity, held]) => [slotOf(entity), held]));
  for (const { name, slots, removed, columns } of components) {
    for (const slot of unpackDoubles(removed)) bySlot.get(slot)?.set(name, null);
    const records = unpackDoubles(slots).map((slot) => {
      expect(bySlot.has(slot), `it is corrupt: ${describeValue(name)} is on an entity that is not there`);
      const record = {};
      bySlot.get(slot)!.set(name, record);
      return record;
    });
    for (const { path, values } of columns) {
      expect(!path.includes("__proto__"), "it is corrupt: a field has a name that none may");
      (values instanceof Uint8Array ? unpackDoubles(values) : values).forEach((value, row) =>
        assign(records[row], path, value)
      );
    }
  }
  return entities;
}

function assign(record: Record<string, unknown>, [key, ...rest]: readonly string[], value: unknown): void {
  if (rest.length === 0) return void (record[key] = value);
  if (!Object.hasOwn(record, key)) record[key] = {};
  const part = record[key];
  expect(isObject(part) && Object.getPrototypeOf(part) === Object.prototype, "it is corrupt: a field is stored twice");
  assign(part as Record<string, unknown>, rest, value);
}

function storesOf(
  { entities }: StoredWorld,
  types: ReadonlyMap<string, ComponentType>,
  dropped: Set<string>,
): Map<ComponentType, StoreChanges> {
  const stores = new Map<ComponentType, StoreChanges>();
  for (const [entity, held] of entities) {
    for (const [name, values] of held) {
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

function eventsOf({ events }: StoredBody): SavedEvents {
  const queues = new Map<string, { turns: number[]; payloads: unknown[] }>();
  for (const [name, age, payload] of events.toSorted((a, b) => b[1] - a[1])) {
    const queue = queues.get(name) ?? { turns: [], payloads: [] };
    queues.set(name, queue);
    queue.turns.push(-age);
    queue.payloads.push(payload);
  }
  return { turn: 0, queues };
}
