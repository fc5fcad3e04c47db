import { BitSet, membersOf } from "../../base/arrays.ts";
import { Listeners } from "../../base/listeners.ts";
import { sameValue } from "../../base/values.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { BytesType } from "../../proto/fields/field_type.ts";
import type { Place } from "../../proto/fields/place.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { type Entity, type EntityAllocator, slotOf } from "../../shared/ecs/entity.ts";
import type { Blender } from "./blenders.ts";

/** One component in the view, and the news of it that is yet to be told. */
export class ShownComponent {
  readonly onChange = new Listeners<[Entity, unknown]>();
  readonly onRemove = new Listeners<[Entity]>();
  readonly onOneShot = new Map<Place, Listeners<[Entity, unknown]>>();
  /** The game's own way to draw it between ticks, if it has one. */
  blender: Blender | undefined;
  readonly references: readonly { readonly place: Place; readonly type: BytesType<unknown> }[];

  readonly #entities: EntityAllocator;
  /** The view's worlds run at different times, so a reference may name what is not drawn yet, or any more. */
  readonly #ifShown: EntityMap;
  readonly #changed = new BitSet();
  readonly #removed: Entity[] = [];
  #hasNews = false;

  constructor(readonly store: ComponentStore, entities: EntityAllocator) {
    this.#entities = entities;
    this.#ifShown = (entity) => entities.isAlive(entity) ? entity : null;
    this.references = store.layout.fields.flatMap(({ place, type }) =>
      "lanes" in type || !type.mapEntities ? [] : [{ place, type }]
    );
  }

  /** Makes a slot hold what it does in `source`. With `isNews`, that is to be told. */
  copy(source: ComponentStore, slot: number, isNews: boolean): void {
    const { store } = this;
    const had = store.members.has(slot);
    store.copyFrom(source, slot);
    if (store.members.has(slot)) {
      if (this.references.length > 0) this.resolve(source, slot);
      if (isNews) this.noteChange(slot);
    } else if (had) {
      this.#removed.push(this.#entities.at(slot));
      this.#hasNews = true;
    }
  }

  /** Brings the slot's references up to date with what is shown. Returns whether any changed. */
  resolve(source: ComponentStore, slot: number): boolean {
    let changed = false;
    for (const { place, type } of this.references) {
      const value = type.mapEntities!(place.load(source.columns, slot), this.#ifShown);
      if (sameValue(value, place.load(this.store.columns, slot))) continue;
      place.store(this.store.columns, slot, value);
      changed = true;
    }
    return changed;
  }

  noteChange(slot: number): void {
    if (!this.onChange.any) return;
    this.#changed.add(slot);
    this.#hasNews = true;
  }

  /** Of an entity that has only just entered, there is nothing to tell. */
  forgetNews(entity: Entity): void {
    this.#changed.delete(slotOf(entity));
  }

  announce(): void {
    if (!this.#hasNews) return;
    this.#hasNews = false;
    for (const entity of this.#removed.splice(0)) this.onRemove.emit(entity);
    const slots = membersOf(this.#changed);
    this.#changed.clear();
    for (const slot of slots) this.onChange.emit(this.#entities.at(slot), this.store.accessor(slot));
  }
}
