import { mixBytes } from "../../base/hash.ts";
import { isObject } from "../../base/values.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { unpack } from "../../proto/msgpack.ts";
import { fromPackable } from "../../proto/plain_data.ts";
import { FORMAT_VERSION, SNAPSHOT_FORMAT, type StoredBody } from "./encode.ts";

const MAX_PATH_LENGTH = 64;

/** Opens the envelope, and checks the shape of what is inside. Throws a `MalformedError`. */
export function readBody(bytes: Uint8Array): StoredBody {
  const envelope = unpack(bytes);
  expect(isObject(envelope) && envelope.format === SNAPSHOT_FORMAT, "it is not a snapshot");
  const { formatVersion, checksum, body: packed } = envelope as Record<string, unknown>;
  expect(isCount(formatVersion) && formatVersion >= 1, "it has no format version");
  expect(
    formatVersion as number <= FORMAT_VERSION,
    `it is in format ${formatVersion}, and this version of Sightline reads up to ${FORMAT_VERSION}: upgrade to open it`,
  );
  expect(packed instanceof Uint8Array && mixBytes(0, packed) === checksum, "it is corrupt: its checksum is wrong");
  const body = fromPackable(unpack(packed as Uint8Array));
  expect(isBody(body), "it is corrupt: a part of it is missing, or of the wrong kind");
  return body as StoredBody;
}

export function expect(holds: boolean, otherwise: string): void {
  if (!holds) throw new MalformedError(otherwise);
}

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && value as number >= 0;
}

function isDoubles(value: unknown): value is Uint8Array {
  return value instanceof Uint8Array && value.length % 8 === 0;
}

function isListOf(value: unknown, test: (item: unknown) => boolean): value is unknown[] {
  return Array.isArray(value) && value.every(test);
}

function isText(value: unknown): boolean {
  return typeof value === "string";
}

function isBody(body: unknown): boolean {
  if (!isObject(body)) return false;
  const {
    gameVersion,
    version,
    sinceVersion,
    tick,
    lastNetworkId,
    random,
    alive,
    dead,
    components,
    resources,
    events,
  } = body;
  return Number.isSafeInteger(gameVersion) && [version, sinceVersion ?? 0, tick, lastNetworkId].every(isCount) &&
    isListOf(random, Number.isFinite) && random.length === 2 && isDoubles(alive) && isDoubles(dead) &&
    isListOf(components, isComponent) && resources instanceof Map && [...resources.keys()].every(isText) &&
    isListOf(events, (event) => Array.isArray(event) && isText(event[0]) && isCount(event[1]));
}

function isComponent(component: unknown): boolean {
  if (!isObject(component)) return false;
  const { name, slots, removed, columns } = component;
  return isText(name) && isDoubles(slots) && isDoubles(removed) && isListOf(columns, (column) => {
    if (!isObject(column) || !isListOf(column.path, isText) || column.path.length > MAX_PATH_LENGTH) return false;
    const { path, values } = column;
    return path.length > 0 &&
      (isDoubles(values) ? values.length : Array.isArray(values) && 8 * values.length) === slots.length;
  });
}
