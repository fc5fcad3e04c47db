import { BitSet, IntList } from "../proto/arrays.ts";
import type { Place } from "../proto/fields/place.ts";
import type { ComponentStore } from "../shared/ecs/component_store.ts";
import { type Entity, type EntityAllocator, slotOf } from "../shared/ecs/entity.ts";
import { Listeners } from "./listeners.ts";

/** One replicated component in the view, and the news of it that this tick has yet to tell. */
export class MirroredComponent {
  readonly onChange = new Listeners<[Entity, unknown]>();
  readonly onRemove = new Listeners<[Entity]>();
  readonly changed = new BitSet();
  readonly removed: Entity[] = [];
  readonly #onOneShot = new Map<Place, Listeners<[Entity, unknown]>>();
  readonly #slots = new IntList();

  constructor(readonly store: ComponentStore) {}

  oneShotsOf(field: string): Listeners<[Entity, unknown]> {
    const { name, root, oneShots } = this.store.layout;
    const place = oneShots.find(({ place }) => place === root.part(field))?.place;
    if (place === undefined) throw new TypeError(`${name}.${field} is not a one-shot field: use onChange`);
    if (!this.#onOneShot.has(place)) this.#onOneShot.set(place, new Listeners());
    return this.#onOneShot.get(place)!;
  }

  /** Empties each of the entity's references that is not to itself. */
  forgetOtherEntities(entity: Entity): void {
    const { members, layout, columns } = this.store;
    const slot = slotOf(entity);
    for (const { type, place } of members.has(slot) ? layout.fields : []) {
      if ("lanes" in type || !type.mapEntities) continue;
      place.store(
        columns,
        slot,
        type.mapEntities(place.load(columns, slot), (other) => other === entity ? other : null),
      );
    }
  }

  announce(entities: EntityAllocator): void {
    const { store, changed, removed } = this;
    if (removed.length > 0) { for (const entity of removed.splice(0)) this.onRemove.emit(entity); }
    const { items, length } = this.#list(changed);
    changed.clear();
    for (let i = 0; i < length; i++) this.onChange.emit(entities.at(items[i]), store.accessor(items[i]));
    if (this.#onOneShot.size > 0) this.#announceOneShots(entities);
  }

  /** It cannot go by `changed`: the same item on two ticks running is no change, yet happens twice. */
  #announceOneShots(entities: EntityAllocator): void {
    const { items, length } = this.#list(this.store.members);
    for (const [place, listeners] of this.#onOneShot) {
      for (let i = 0; i < length; i++) {
        const shots = place.load(this.store.columns, items[i]) as readonly unknown[];
        for (const shot of shots) listeners.emit(entities.at(items[i]), shot);
      }
    }
  }

  #list(slots: BitSet): IntList {
    this.#slots.length = 0;
    slots.appendTo(this.#slots);
    return this.#slots;
  }
}
