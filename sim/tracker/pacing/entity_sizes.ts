import { isObject } from "../../../base/values.ts";
import type { BytesType } from "../../../proto/fields/field_type.ts";
import type { Place } from "../../../proto/fields/place.ts";
import { sendToOf } from "../../../proto/schema.ts";
import type { ComponentStore } from "../../../shared/ecs/component_store.ts";
import type { Storage } from "../../../shared/ecs/storage.ts";
import { type AnyGame, schemaOf } from "../../../shared/game.ts";

const BYTES_PER_ENTITY = 2, BYTES_PER_NUMBER = 1.5;
/** In a view state: for each entity, component and field. */
const BYTES_PER_NAME = 16;

interface SizedField {
  readonly place: Place;
  readonly type: BytesType<unknown>;
  readonly isOwners: boolean;
}

/** Tells about how many bytes an entity takes to send whole, before it is encoded. */
export class EntitySizes {
  readonly #components: readonly { readonly store: ComponentStore; readonly fields: readonly SizedField[] }[];
  /** For values that have to be encoded to be measured. */
  readonly #measured = new WeakMap<object, number>();

  constructor(game: AnyGame, storage: Storage) {
    this.#components = schemaOf(game).components.map(({ fields }, index) => ({
      store: storage.storeOf(game.components[index]),
      fields: fields.flatMap((field) => {
        const { place, type } = field, sendTo = sendToOf(field);
        return "lanes" in type || sendTo === "none" ? [] : { place, type, isOwners: sendTo === "owner" };
      }),
    }));
  }

  /** `byName` is for a view state, which names all that it has. */
  bytesOf(slot: number, forOwner: boolean, byName: boolean): number {
    let bytes = BYTES_PER_ENTITY + (byName ? 2 * BYTES_PER_NAME : 0);
    for (let i = 0; i < this.#components.length; i++) {
      const { store: { members, columns }, fields } = this.#components[i];
      if (!members.has(slot)) continue;
      bytes += Math.ceil(columns.numbers.length * BYTES_PER_NUMBER);
      if (byName) bytes += (1 + columns.numbers.length + fields.length) * BYTES_PER_NAME;
      for (let field = 0; field < fields.length; field++) {
        const { place, type, isOwners } = fields[field];
        if (forOwner || !isOwners) bytes += this.#bytesOfValue(type, place.load(columns, slot));
      }
    }
    return bytes;
  }

  #bytesOfValue(type: BytesType<unknown>, value: unknown): number {
    if (typeof value === "string" || value instanceof Uint8Array) return Math.min(value.length, type.maxBytes);
    if (!isObject(value)) return BYTES_PER_ENTITY;
    let bytes = this.#measured.get(value);
    try {
      if (bytes === undefined) {
        this.#measured.set(value, bytes = Math.min(type.toBytes(value, () => {}).length, type.maxBytes));
      }
    } catch {
      // The encoder reports it, and sends the default.
    }
    return bytes || 0;
  }
}
