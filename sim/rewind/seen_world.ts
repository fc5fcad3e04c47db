import { IntList } from "../../proto/arrays.ts";
import { Columns } from "../../proto/fields/columns.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import { clamp } from "../../proto/fields/operations.ts";
import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import type { ReadonlyQuery } from "../../shared/ecs/query.ts";
import type { ReadonlyValues, ReadonlyWorld, World } from "../../shared/ecs/world.ts";
import { schemaOf } from "../../shared/game.ts";
import type { Player } from "../player.ts";
import type { Session } from "../sessions/session.ts";
import type { Viewer } from "../tracker/viewer.ts";
import { type History, Past, type PastRow } from "./history.ts";

/**
 * The world as a player saw it when making this tick's input: the entities in that view that are still alive, where
 * they were drawn. Its `tick` has a fraction, and is at most `maxRewindMs` ago, whatever the client claims. What the
 * player predicts, and what does not replicate, is as it is now. It is good until the running system returns.
 */
export function asSeenBy(world: World, player: Player): ReadonlyWorld {
  const history = world.resource(Past);
  const { viewer, turn } = player as Session;
  const earliest = Math.min(world.tick - history.reach, history.tick);
  return new SeenWorld(history, viewer, clamp(world.tick - turn.viewLag, earliest, history.tick));
}

class SeenWorld implements ReadonlyWorld {
  readonly #history: History;
  readonly #viewer: Viewer;
  readonly #wholeTick: number;
  readonly #scratch = new Map<ComponentType, Columns>();

  constructor(history: History, viewer: Viewer, readonly tick: number) {
    this.#history = history;
    this.#viewer = viewer;
    this.#wholeTick = Math.floor(tick);
  }

  isAlive(entity: Entity): boolean {
    if (!this.#viewer.visible.has(entity)) return false;
    if (!this.#isRewound(entity, NetworkId)) return true;
    // The slot may have held another entity then.
    const then = this.#history.rowAt(NetworkId, slotOf(entity), this.#wholeTick);
    return then?.columns.numbers[0][then.row] === this.#history.world.storage.toNetworkId(entity);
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
    const tick = this.#wholeTick;
    const from = history.rowAt(component, slotOf(entity), tick)!;
    const between = this.tick > tick && !history.snappedOn(entity, tick + 1);
    const to = between ? history.rowAt(component, slotOf(entity), tick + 1) : undefined;
    return this.#blend(component, from, to ?? from) as ValuesOf<F>;
  }

  query(...components: ComponentType[]): ReadonlyQuery {
    const slots = new IntList();
    this.#viewer.sight.seen.appendTo(slots);
    const { entities } = this.#history.world.storage;
    const seen = slots.toArray().map((slot) => entities.at(slot));
    return this.#listed(
      seen.filter((entity) => components.every((type) => this.#holds(entity, type)) && this.isAlive(entity)),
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
    return this.#history.rowAt(component, slotOf(entity), this.#wholeTick) !== undefined;
  }

  #blend(component: ComponentType, from: PastRow, to: PastRow): unknown {
    const { layout } = definitionOf(component);
    if (from.columns === to.columns) return layout.root.load(from.columns, from.row);
    const { game } = this.#history;
    const columns = this.#scratch.get(component) ?? new Columns(layout);
    this.#scratch.set(component, columns);
    columns.copyRow(0, from.columns, from.row);
    const [a, b, out] = [from, to, { columns, row: 0 }].map(({ columns, row }) => ({
      columns,
      rows: Int32Array.of(row),
    }));
    schemaOf(game).components[game.components.indexOf(component)]?.smoother.blend(a, b, out, 1, this.tick % 1);
    return layout.root.load(columns, 0);
  }
}
