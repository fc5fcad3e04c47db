import { wrongType } from "../../../base/values.ts";
import { MalformedError } from "../../malformed.ts";
import type { Entity } from "../entity.ts";
import { type FieldType, fieldType } from "../field.ts";

/** A NetworkId travels in as few bytes as hold it, lowest first. No bytes are no entity. */
export const entity: FieldType<Entity | null, (Entity | null)[]> = fieldType<Entity | null>({
  name: "entity",
  default: null,
  maxBytes: 7,
  accept(value, path) {
    if (value === null || (Number.isSafeInteger(value) && (value as number) > 0)) return value as Entity | null;
    throw wrongType(path, "an entity or null", value);
  },
  toBytes(networkId) {
    const bytes: number[] = [];
    for (let rest: number = networkId ?? 0; rest > 0; rest = Math.floor(rest / 256)) bytes.push(rest % 256);
    return Uint8Array.from(bytes);
  },
  fromBytes(bytes) {
    const networkId = bytes.reduceRight((high, byte) => high * 256 + byte, 0);
    if (!Number.isSafeInteger(networkId)) throw new MalformedError("a NetworkId is wider than 53 bits");
    return networkId === 0 ? null : networkId as Entity;
  },
  mapEntities: (value, map) => value === null ? null : map(value),
});
