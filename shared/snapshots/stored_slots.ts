import { ROWS_PER_STEP, type Steps } from "../../base/steps.ts";
import { describeValue, isObject } from "../../base/values.ts";
import { type Entity, MAX_ENTITIES, slotOf } from "../ecs/entity.ts";
import type { StoredBody } from "./encode.ts";
import { expect } from "./stored_body.ts";
import { type StoredColumn, unpackDoubles } from "./stored_fields.ts";

type StoredRecord = Record<string, unknown>;

export interface StoredSlot {
  readonly handle: number;
  /** By name, with null for one that an increment removes. A dead slot has no map. */
  readonly components: Map<string, StoredRecord | null> | undefined;
}

/** A stored snapshot's entities by slot, as plain records that are not yet matched to any component. */
export type StoredSlots = Map<number, StoredSlot>;

/** Turns a body's columns into records. Throws a `MalformedError`. */
export function* readSlots({ alive, dead, components }: StoredBody): Steps<StoredSlots> {
  const stored: StoredSlots = new Map();
  for (const [handles, areAlive] of [[alive, true], [dead, false]] as const) {
    for (const handle of unpackDoubles(handles)) {
      const slot = slotOf(handle as Entity);
      const isValid = Number.isSafeInteger(handle) && handle >= (areAlive ? MAX_ENTITIES : 0) && !stored.has(slot);
      expect(isValid, "it is corrupt: a handle is not valid");
      stored.set(slot, { handle, components: areAlive ? new Map() : undefined });
      if (stored.size % ROWS_PER_STEP === 0) yield;
    }
  }
  for (const { name, slots, removed, columns } of components) {
    for (const slot of unpackDoubles(removed)) stored.get(slot)?.components?.set(name, null);
    const records = yield* recordsOf(stored, name, unpackDoubles(slots));
    for (const column of columns) yield* assignColumn(records, column);
  }
  return stored;
}

/** One component's record in each of the slots. It is added, empty, where it is missing. */
export function* recordsOf(stored: StoredSlots, name: string, slots: readonly number[]): Steps<StoredRecord[]> {
  const records: StoredRecord[] = [];
  const otherwise = `it is corrupt: ${describeValue(name)} is on an entity that is not there`;
  for (const slot of slots) {
    const components = stored.get(slot)?.components;
    expect(components !== undefined, otherwise);
    const record = components!.get(name) ?? {};
    components!.set(name, record);
    if (records.push(record) % ROWS_PER_STEP === 0) yield;
  }
  return records;
}

/** The column has a value for each record. */
export function* assignColumn(records: readonly StoredRecord[], { path, values }: StoredColumn): Steps<void> {
  expect(!path.includes("__proto__"), "it is corrupt: a field has a name that none may");
  const cells = values instanceof Uint8Array ? unpackDoubles(values) : values;
  for (let row = 0; row < cells.length; row++) {
    assign(records[row], path, cells[row]);
    if (row % ROWS_PER_STEP === 0) yield;
  }
}

function assign(record: StoredRecord, path: readonly string[], value: unknown): void {
  for (let i = 0; i < path.length - 1; i++) {
    if (!Object.hasOwn(record, path[i])) record[path[i]] = {};
    const part = record[path[i]];
    const isRecord = isObject(part) && Object.getPrototypeOf(part) === Object.prototype;
    expect(isRecord, "it is corrupt: a field is stored twice");
    record = part as StoredRecord;
  }
  record[path[path.length - 1]] = value;
}
