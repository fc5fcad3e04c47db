import { IntList } from "../../base/arrays.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import { clamp } from "../../proto/fields/operations.ts";
import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import type { ReadonlyQuery } from "../../shared/ecs/query.ts";
import type { ReadonlyValues, ReadonlyWorld, World } from "../../shared/ecs/world.ts";
import type { Player } from "../api/player.ts";
import type { Session } from "../players/session.ts";
import type { PublicViewer } from "../tracker/public_viewer.ts";
import { trackerOf } from "../tracker/world_tracker.ts";
import { DrawnRows, PresentRows } from "./drawn_rows.ts";
import { type History, Past } from "./history.ts";

/**
 * The world as a player saw it when making this tick's input: the entities that it had then and that still live, where
 * they were drawn. Its `tick` has a fraction, and is at most `maxRewindMs` ago, whatever the client claims. What the
 * player predicts, and what does not replicate, is as it is now. It is good until the running system returns.
 */
export function asSeenBy(world: World, player: Player): ReadonlyWorld {
  const history = world.resource(Past);
  const { viewer, turn } = player as Session;
  const earliest = Math.min(world.tick - history.reach, history.tick);
  const tick = clamp(world.tick - turn.viewLag, earliest, history.tick);
  const { slowestPeriod, followsFirstRules } = trackerOf(world);
  const drawn = followsFirstRules
    ? new PresentRows(history, viewer)
    : new DrawnRows(history, viewer, Math.floor(tick), slowestPeriod, !turn.drawsWholeTicks);
  return new SeenWorld(history, viewer, drawn, tick);
}

class SeenWorld implements ReadonlyWorld {
  readonly #history: History;
  readonly #viewer: PublicViewer;
  readonly #wholeTick: number;
  readonly #drawn: DrawnRows;

  constructor(history: History, viewer: PublicViewer, drawn: DrawnRows, readonly tick: number) {
    this.#drawn = drawn;
    this.#history = history;
    this.#viewer = viewer;
    this.#wholeTick = Math.floor(tick);
  }

  isAlive(entity: Entity): boolean {
    if (!this.#history.world.isAlive(entity)) return false;
    if (!this.#isRewound(entity, NetworkId)) return this.#viewer.visible.has(entity);
    // It may have been another entity to the client then, if it has been `ServerOnly` since.
    const then = this.#history.rowAt(NetworkId, slotOf(entity), this.#wholeTick);
    return then?.columns.numbers[0][then.row] === this.#history.world.storage.toNetworkId(entity) &&
      this.#drawn.cadenceOn(entity, this.#wholeTick) !== 0;
  }

  has(entity: Entity, component: ComponentType): boolean {
    return this.isAlive(entity) && this.#holds(entity, component);
  }

  get<F extends Fields>(entity: Entity, component: ComponentType<F>): ReadonlyValues<F> {
    return this.read(entity, component) as ReadonlyValues<F>;
  }

  tryGet<F extends Fields>(entity: Entity, component: ComponentType<F>): ReadonlyValues<F> | undefined {
    return this.has(entity, component) ? this.get(entity, component) : undefined;
  }

  read<F extends Fields>(entity: Entity, component: ComponentType<F>): ValuesOf<F> {
    if (!this.has(entity, component)) {
      throw new Error(
        `Cannot get ${component.name} of entity ${entity}: player ${this.#viewer.playerId} did not see it`,
      );
    }
    const history = this.#history;
    if (!this.#isRewound(entity, component)) return history.world.read(entity, component);
    const [drawn, tick, { game }] = [this.#drawn, this.#wholeTick, history];
    const from = drawn.rowAt(entity, component, tick)!;
    const moves = game.components.includes(component) && this.tick > tick && drawn.cadenceOn(entity, tick + 1) !== 0 &&
      !drawn.jumpedOn(entity, tick + 1);
    const to = moves ? drawn.rowAt(entity, component, tick + 1) : undefined;
    const { columns, row } = to && to.columns !== from.columns
      ? history.blend(component, from, to, this.tick % 1, from)
      : from;
    return definitionOf(component).layout.root.load(columns, row) as ValuesOf<F>;
  }

  query(...components: ComponentType[]): ReadonlyQuery {
    const slots = new IntList();
    this.#viewer.interest.seen.appendTo(slots);
    const { entities } = this.#history.world.storage;
    const changed = [...this.#drawn.changed].filter((entity) => entities.isAlive(entity));
    const seen = [...new Set([...slots.toArray().map((slot) => entities.at(slot)), ...changed])]
      .sort((a, b) => slotOf(a) - slotOf(b));
    return this.#listed(
      seen.filter((entity) => this.isAlive(entity) && components.every((type) => this.#holds(entity, type))),
    );
  }

  #listed(entities: readonly Entity[]): ReadonlyQuery {
    return {
      size: entities.length,
      first: () => entities[0],
      without: (...types) =>
        this.#listed(entities.filter((entity) => !types.some((type) => this.#holds(entity, type)))),
      [Symbol.iterator]: () => entities.values(),
    };
  }

  #isRewound(entity: Entity, component: ComponentType): boolean {
    return this.#history.has(component) && !this.#viewer.predicts(slotOf(entity));
  }

  #holds(entity: Entity, component: ComponentType): boolean {
    if (!this.#isRewound(entity, component)) return this.#history.world.has(entity, component);
    return this.#drawn.has(entity, component, this.#wholeTick);
  }
}
