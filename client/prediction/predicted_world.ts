import { BitSet } from "../../base/arrays.ts";
import { throwLater } from "../../base/listeners.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { Owner } from "../../shared/components/owner.ts";
import type { ComponentValue } from "../../shared/ecs/component.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import type { System } from "../../shared/ecs/system.ts";
import { type AnyGame, predictedSystemsOf, schemaOf } from "../../shared/game.ts";
import type { Controls, InputRules } from "../../shared/input/input_rules.ts";
import { predictingPlayerOf } from "../../shared/input/spawn_origin.ts";
import { type Mirror, Owned } from "../confirmed/mirror.ts";
import { Reconciler } from "./reconciler.ts";
import { copyResources, restoreEntity, type SavedEntity, type SavedState, saveEntity } from "./saved_state.ts";
import { Scenery } from "./scenery.ts";

/** What whoever runs a tick decides. */
export interface TickHooks {
  /** The handle for an entity that the player is to own, or undefined if it is not to be kept. */
  nameSpawn(system: System, values: readonly ComponentValue[]): Entity | undefined;
  /** Called while the tick's one-shots are still there. */
  beforeEnd(): void;
}

/** The world in which a client runs the game's shared systems. It can be saved, and put back, tick by tick. */
export class PredictedWorld {
  readonly ecs: Ecs;
  /** In the order of the mirror's. */
  readonly stores: readonly ComponentStore[];
  /** In the order of the game's components. */
  readonly reconcilers: readonly Reconciler[];
  readonly scenery: Scenery;
  /** The entities that are predicted, whether or not the prediction has them alive. */
  readonly tracked = new Set<Entity>();
  playerId = 0;

  readonly #game: AnyGame;
  readonly #rules: InputRules;
  readonly #mirror: Mirror;
  readonly #trackedSlots = new BitSet();
  #hooks!: TickHooks;
  #spawned: Entity[] = [];
  #snapped: Entity[] = [];

  constructor(game: AnyGame, mirror: Mirror, rules: InputRules) {
    // Written out, so that a page need not bundle the checks of `system`.
    const End: System = {
      kind: "system",
      name: "End",
      run: () => {
        this.#snapped = [...this.ecs.snapped];
        this.#hooks.beforeEnd();
      },
    };
    // Each tick is run many times over, so a fault in a system is told once.
    const failed = new Set<unknown>();
    this.ecs = new Ecs({
      name: mirror.world.name,
      tickRate: game.tickRate,
      seed: 0,
      systems: [...predictedSystemsOf(game), End],
      onError(cause, { name }) {
        if (!failed.has(name)) {
          throwLater(new Error(`Shared system ${name} threw while predicting: ${cause}`, { cause }));
        }
        failed.add(name);
      },
      nameSpawn: (values) => this.#nameSpawn(values),
    });
    this.ecs.predicted = this.tracked;
    this.ecs.playerControlsOn = () => game.input;
    this.#game = game;
    this.#rules = rules;
    this.#mirror = mirror;
    this.stores = mirror.stores.map(({ component }) => this.ecs.storage.storeOf(component));
    this.reconcilers = schemaOf(game).components.map((wire, i) =>
      new Reconciler(wire, this.stores[i], mirror.stores[i], (entity) => mirror.world.isAlive(entity) ? entity : null)
    );
    this.scenery = new Scenery(this.ecs.storage, mirror.world.storage, this.#trackedSlots);
  }

  /** Runs the next tick, with the player's controls on `own` if that is predicted. */
  step(own: Entity | undefined, controls: Controls, hooks: TickHooks): SavedState {
    const { ecs, ecs: { storage } } = this;
    const inputs = storage.storeOf(this.#game.input);
    const controlled = own !== undefined && this.tracked.has(own) && ecs.isAlive(own);
    this.#hooks = hooks;
    // Another player is taken to go on as last heard, if the game shares that and the player is predicted.
    for (const entity of ecs.query(this.#game.input)) {
      const slot = slotOf(entity);
      if (this.stores.includes(inputs) && this.tracked.has(entity)) {
        inputs.put(slot, this.#rules.held(inputs.read(slot)));
      } else inputs.delete(slot);
    }
    this.scenery.watch(ecs.tick + 1, () => {
      // A spawn that the controls name may not have happened in this run.
      const ifThere: EntityMap = (entity) => ecs.isAlive(entity) ? entity : null;
      if (controlled) inputs.put(slotOf(own), schemaOf(this.#game).input.mapEntities(controls, ifThere));
      ecs.step();
    });
    for (const entity of this.#spawned.splice(0)) {
      if (!this.tracked.has(entity)) this.scenery.refresh(slotOf(entity));
      else if (ecs.isAlive(entity)) storage.storeOf(Owned).put(slotOf(entity), {});
    }
    return this.save(this.#snapped);
  }

  save(snapped: readonly Entity[] = []): SavedState {
    const { ecs } = this;
    const entities = new Map<Entity, SavedEntity>();
    for (const entity of this.tracked) if (ecs.isAlive(entity)) entities.set(entity, saveEntity(ecs.storage, entity));
    const resources = copyResources(ecs.resources, new Map());
    return { entities, snapped, events: ecs.eventLog.save(), resources, randomCount: ecs.generator.count };
  }

  /** Goes back to what an earlier tick saved. */
  rewind(tick: number, saved: SavedState): void {
    const { ecs } = this, { entities } = saved;
    this.scenery.undoTouches(tick + 1, Infinity);
    this.#restore(tick, saved);
    for (const entity of this.tracked) {
      if (entities.has(entity)) restoreEntity(ecs.storage, entity, entities.get(entity));
      else if (ecs.isAlive(entity)) ecs.storage.destroy(slotOf(entity));
      this.name(entity);
    }
  }

  /** Goes back to the confirmed tick, with these entities predicted. `saved` supplies what the sim does not send. */
  rollBack(predicted: ReadonlySet<Entity>, saved: SavedState | undefined): void {
    const { tracked, scenery } = this;
    const { world: confirmed } = this.#mirror;
    const wasIdle = tracked.size === 0;
    const dropped = [...tracked].filter((entity) => !predicted.has(entity));
    tracked.clear();
    this.#trackedSlots.clear();
    if (predicted.size === 0) return scenery.clear();
    for (const entity of predicted) this.#track(entity);
    for (const entity of dropped) scenery.refresh(slotOf(entity));
    if (wasIdle) scenery.refreshAll();
    else scenery.undoTouches(-Infinity, Infinity);
    this.#restore(confirmed.tick, saved);
    for (const entity of predicted) this.#adopt(entity, saved?.entities.get(entity));
  }

  /** For an entity that has ended both here and in the confirmed state. */
  untrack(entity: Entity): void {
    if (this.tracked.delete(entity)) this.#trackedSlots.delete(slotOf(entity));
  }

  /** Gives an entity the NetworkId that the sim has confirmed for it, if any. */
  name(entity: Entity): void {
    if (!this.ecs.isAlive(entity)) return;
    this.ecs.storage.storeOf(NetworkId).copyFrom(this.#mirror.world.storage.storeOf(NetworkId), slotOf(entity));
  }

  /** Puts back what is not in an entity. */
  #restore(tick: number, saved: SavedState | undefined): void {
    const { ecs } = this;
    ecs.tick = tick;
    ecs.eventLog.restore(saved?.events ?? { turn: 0, queues: new Map() });
    if (saved === undefined) return;
    copyResources(saved.resources, ecs.resources);
    ecs.generator.count = saved.randomCount;
  }

  #adopt(entity: Entity, saved: SavedEntity | undefined): void {
    const { storage } = this.ecs;
    const { world: confirmed } = this.#mirror;
    const [slot, owned] = [slotOf(entity), confirmed.has(entity, Owned)];
    restoreEntity(storage, entity, saved);
    for (const reconciler of this.reconcilers) reconciler.adopt(slot, owned);
    this.name(entity);
    storage.storeOf(Owned).copyFrom(confirmed.storage.storeOf(Owned), slot);
    // A system needs it to spawn for the player, even in a game that does not replicate it.
    if (owned) storage.storeOf(Owner).put(slot, { player: this.playerId });
    else if (!this.#game.components.includes(Owner)) storage.storeOf(Owner).delete(slot);
  }

  #track(entity: Entity): void {
    this.tracked.add(entity);
    this.#trackedSlots.add(slotOf(entity));
  }

  #nameSpawn(values: readonly ComponentValue[]): Entity {
    let entity = predictingPlayerOf(values) === this.playerId
      ? this.#hooks.nameSpawn(this.ecs.currentSystem!, values)
      : undefined;
    if (entity !== undefined) this.#track(entity);
    else this.#mirror.handles.retire(entity = this.#mirror.handles.allocate());
    this.#spawned.push(entity);
    return entity;
  }
}
