import { mixBytes } from "../../base/hash.ts";
import { describeValue, isObject } from "../../base/values.ts";
import { encodeUtf8 } from "../../proto/bit_stream.ts";
import { expect } from "../../shared/snapshots/stored_body.ts";
import type { StoreKey, StoreRow } from "../api/store.ts";
import type { SaveRecord, UserGrant, Visit } from "../players/player_saves.ts";
import { fromJsonValue, toJsonValue } from "./json_values.ts";

// What a store's rows hold. docs/stores.md describes them for operators. Each decoder throws if its row is not sound.

/** Each later version must go on reading every earlier one. */
const FORMAT = 1;

type RowKind = "user" | "inbox" | "grant" | "world" | "checkpoint" | "store";

export function keyOf(game: string, kind: RowKind, id: string): StoreKey {
  // Databases refuse a NUL, and would take any two lone surrogates for the same.
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return { game, kind, id: id.replace(/[\\\0\p{Surrogate}]/gu, escape) };
}

/** It outlasts an erasure, so it does not name the user. */
export function grantKeyOf(game: string, user: string, id: string): StoreKey {
  const bytes = encodeUtf8(keyOf(game, "user", user).id);
  const hash = [1, 2].map((seed) => (mixBytes(seed, bytes) >>> 0).toString(16).padStart(8, "0")).join("");
  return keyOf(game, "grant", `${hash} ${id}`);
}

export function encodeRow(fields: object): string {
  return JSON.stringify({ format: FORMAT, ...fields });
}

function decodeRow({ data }: StoreRow): Record<string, unknown> {
  const json: unknown = JSON.parse(data);
  expect(isObject(json) && typeof json.format === "number", "it is not one of Sightline's rows");
  const { format } = json as { format: number };
  expect(format <= FORMAT, `it is in format ${format}, and this version of Sightline reads up to ${FORMAT}`);
  return json as Record<string, unknown>;
}

/** Who may write a user's record. */
export interface Holder {
  /** The world that has the user, or had last. None does if the user has left. */
  readonly world?: string;
  /** The move that the user is in. */
  readonly move?: string;
  /** If the world has regions. */
  readonly visit?: Visit;
}

export function encodeUser(
  { world, move, visit }: Holder,
  { gameVersion, tick, grants, skipped, components }: SaveRecord,
): string {
  const json = toJsonValue(Object.fromEntries(components));
  return JSON.stringify({ format: FORMAT, world, move, visit, gameVersion, tick, grants, skipped, components: json });
}

/** The same record, under another holder. */
export function withHolder(row: StoreRow | undefined, { world, move }: Holder): string {
  return encodeRow({ ...row && decodeRow(row), world, move, visit: undefined });
}

export function holderOf(row: StoreRow | undefined): Holder {
  const { world, move, visit } = row ? decodeRow(row) : {};
  return {
    ...typeof world === "string" && { world },
    ...typeof move === "string" && { move },
    ...isObject(visit) && { visit: { id: String(visit.id), step: Number(visit.step) } },
  };
}

/** A user whose first visit has not been saved yet has a row, and no record. */
export function recordOf(row: StoreRow | undefined): SaveRecord | undefined {
  const { gameVersion, tick, grants, skipped = [], components: json } = row ? decodeRow(row) : {};
  if ([gameVersion, tick, grants, json].every((part) => part === undefined)) return undefined;
  for (const [name, count] of Object.entries({ gameVersion, tick, grants })) {
    expect(Number.isSafeInteger(count) && count as number >= 0, `its ${name} is ${describeValue(count)}`);
  }
  const isRecord = (value: unknown): boolean => isObject(value) && !Array.isArray(value);
  const byName = fromJsonValue(json);
  expect(isRecord(byName), `its components are ${describeValue(byName)}`);
  const components = new Map(Object.entries(byName as object));
  for (const [name, values] of components) {
    expect(values === null || isRecord(values), `its ${name} is ${describeValue(values)}`);
  }
  expect(Array.isArray(skipped) && skipped.every(Number.isSafeInteger), `its skipped is ${describeValue(skipped)}`);
  return { gameVersion, tick, grants, skipped, components } as SaveRecord;
}

export function hasTaken(record: Pick<SaveRecord, "grants" | "skipped"> | undefined, { number }: UserGrant): boolean {
  return record !== undefined && number <= record.grants && !record.skipped?.includes(number);
}

/** A grant in an inbox, with the id and the version of the row that says that it was made. */
export interface InboxGrant extends UserGrant {
  readonly id: string;
  readonly version: string;
}

export function encodeInbox(grants: readonly InboxGrant[]): string {
  return encodeRow({ grants: toJsonValue(grants) });
}

/** Oldest first. Some may have been taken already. */
export function grantsOf(row: StoreRow | undefined): InboxGrant[] {
  const grants = row ? fromJsonValue(decodeRow(row).grants) : [];
  const isGrant = (one: unknown): boolean =>
    isObject(one) && Number.isSafeInteger(one.number) && isObject(one.values) &&
    [one.type, one.id, one.version].every((text) => typeof text === "string");
  expect(Array.isArray(grants) && grants.every(isGrant), "its grants are corrupt");
  return grants as InboxGrant[];
}

/** A world's own row. Every commit changes it, so its version tells which was the last. */
export interface Head {
  /** Only if the store keeps the world: the versions of the rows of its checkpoint. A deleted world has none. */
  readonly parts?: readonly string[];
  readonly gameVersion?: number;
  readonly epoch?: number;
}

export function headOf(row: StoreRow | undefined): Head {
  const head = row ? decodeRow(row) : {};
  const isSound = Array.isArray(head.parts) && Number.isInteger(head.gameVersion) && Number.isInteger(head.epoch);
  expect(head.parts === undefined || isSound, "the world's row is corrupt");
  return head;
}
