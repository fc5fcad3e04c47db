import { membersOf } from "../../base/arrays.ts";
import { Listeners, type Unsubscribe } from "../../base/listeners.ts";
import { sameValue } from "../../base/values.ts";
import type { Place } from "../../proto/fields/place.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { AnyGame } from "../../shared/game.ts";
import { createReplica, type EntityLeaveReason } from "../confirmed/mirror.ts";
import type { OneShot } from "../confirmed/tick_record.ts";
import { ShownComponent } from "./shown_component.ts";

/** A world's stores, in the order of the view's. */
export type ViewSource = readonly ComponentStore[];

/** The world that is drawn. Each entity in it is copied from one of two sources: the buffer, or the prediction. */
export class View {
  readonly world: Ecs;
  readonly components: readonly ShownComponent[];
  readonly onLeave = new Listeners<[Entity, EntityLeaveReason]>();
  /** By slot: the entities that the buffer is to leave alone, and their source. */
  readonly claims = new Map<number, ViewSource>();

  readonly #buffer: ViewSource;
  readonly #onEnter = new Listeners<[Entity]>();
  /** Entities that are in the view, but whose `onEnter` is still to come. */
  readonly #entering = new Set<Entity>();
  /** The one-shot fields that the game has listened for. */
  readonly #heard: { component: number; place: Place }[] = [];
  #resolvedVersion = 0;

  constructor(game: AnyGame, worldName: string, buffer: ViewSource) {
    const [world, stores] = createReplica(game, worldName);
    this.world = world;
    this.components = stores.map((store) => new ShownComponent(store, world.storage.entities));
    this.#buffer = buffer;
  }

  shown(component: ComponentType): ShownComponent {
    const store = this.world.storage.storeOf(component);
    return this.components.find((shown) => shown.store === store) ??
      new ShownComponent(store, this.world.storage.entities);
  }

  onEnter(callback: (entity: Entity) => void): Unsubscribe {
    const unsubscribe = this.#onEnter.add(callback);
    for (const entity of this.world.query()) if (!this.#entering.has(entity)) callback(entity);
    return unsubscribe;
  }

  onOneShot(type: ComponentType, field: string, callback: (entity: Entity, item: unknown) => void): Unsubscribe {
    const shown = this.shown(type);
    const { name, root, oneShots } = shown.store.layout;
    const place = oneShots.find(({ place }) => place === root.part(field))?.place;
    if (place === undefined) throw new TypeError(`${name}.${field} is not a one-shot field: use onChange`);
    if (!shown.onOneShot.has(place)) {
      shown.onOneShot.set(place, new Listeners());
      this.#heard.push({ component: this.components.indexOf(shown), place });
    }
    return shown.onOneShot.get(place)!.add(callback);
  }

  add(entity: Entity): void {
    if (!this.world.isAlive(entity)) this.#entering.add(this.world.storage.create(entity));
  }

  /** Call it before any `add` or `copy` that goes with it, so that the game is told while the view is whole. */
  remove(entity: Entity, reason: EntityLeaveReason): void {
    if (!this.world.isAlive(entity)) return;
    this.onLeave.emit(entity, reason);
    this.world.storage.destroy(slotOf(entity));
  }

  /** Makes an entity that is in the view hold what it does in `source`. */
  copy(entity: Entity, source: ViewSource): void {
    const slot = slotOf(entity);
    this.components.forEach((shown, index) => {
      const { members, columns } = shown.store;
      if (!members.has(slot) && !source[index].members.has(slot)) return;
      const before = shown.onChange.any && members.has(slot) ? columns.rowAt(slot) : undefined;
      shown.copy(source[index], slot, false);
      if (shown.onChange.any && members.has(slot) && !sameValue(before, columns.rowAt(slot))) shown.noteChange(slot);
    });
  }

  /** What these entities' one-shot fields hold in `source`, as far as the game listens for it. */
  oneShotsIn(source: ViewSource, entities: Iterable<Entity>): OneShot[] {
    const fields = this.#heard;
    const shots: OneShot[] = [];
    for (const entity of fields.length > 0 ? entities : []) {
      for (const { component, place } of fields) {
        const { members, columns } = source[component];
        if (!members.has(slotOf(entity))) continue;
        for (const item of place.load(columns, slotOf(entity)) as unknown[]) {
          shots.push({ entity, component, place, item });
        }
      }
    }
    return shots;
  }

  /** Calls back for all that was added and copied since the last time, and then for these one-shots. */
  announce(oneShots: readonly OneShot[]): void {
    this.#resolveReferences();
    for (const entity of this.#entering) for (const shown of this.components) shown.forgetNews(entity);
    for (const entity of this.#entering) {
      this.#entering.delete(entity);
      this.#onEnter.emit(entity);
    }
    for (const shown of this.components) shown.announce();
    for (const { entity, component, place, item } of oneShots) {
      if (this.world.isAlive(entity)) this.components[component].onOneShot.get(place)?.emit(entity, item);
    }
  }

  #resolveReferences(): void {
    if (this.#resolvedVersion === this.world.storage.version) return;
    this.#resolvedVersion = this.world.storage.version;
    this.components.forEach((shown, index) => {
      if (shown.references.length === 0) return;
      for (const slot of membersOf(shown.store.members)) {
        const source = (this.claims.get(slot) ?? this.#buffer)[index];
        if (source.members.has(slot) && shown.resolve(source, slot)) shown.noteChange(slot);
      }
    });
  }
}
