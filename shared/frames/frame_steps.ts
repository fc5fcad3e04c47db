import type { Fields } from "../../proto/fields/field.ts";
import { sameSnapshot, type ValueCodec } from "../../proto/fields/value_codec.ts";
import type { FrameStep } from "../../proto/frame.ts";
import { unpack } from "../../proto/msgpack.ts";
import { fromPackable } from "../../proto/plain_data.ts";
import type { PlainValues } from "../../proto/search.ts";
import { ExpireEffects } from "../components/entity_effects.ts";
import { DespawnOrphans } from "../components/parent.ts";
import { peek } from "../ecs/authoritative_ecs.ts";
import type { Ecs } from "../ecs/ecs.ts";
import { type Entity, slotOf } from "../ecs/entity.ts";
import { emitNamed } from "../ecs/events.ts";
import { resource } from "../ecs/resource.ts";
import type { System } from "../ecs/system.ts";
import { type AnyGame, schemaOf } from "../game.ts";
import { joinOrUndo, PlayerIds, takeControl } from "../input/control.ts";
import { type Controls, InputRules } from "../input/input_rules.ts";

/** By player. In the world, so that a snapshot is all that a late joiner needs. */
const FramePlayers = resource(
  "sightline.seats",
  () => new Map<number, { name: string; entity: Entity | null; joinParams?: PlainValues }>(),
);

/** The type of an event that is no event: it comes just before a join, with that player's params. */
export const JOIN_PARAMS_EVENT = "sightline.joinParams";

/** All that changes a frame-sync world during a tick. A `FrameStart` numbers them in this order. */
export function sharedSystemsOf({ systems }: AnyGame): System[] {
  return [ExpireEffects, ...systems, DespawnOrphans];
}

/** Applies steps to a world. The sim and the clients all use this, so they cannot differ in how. */
export class FrameSteps {
  readonly #game: AnyGame;
  readonly #world: Ecs;
  readonly #codec: ValueCodec;
  readonly #rules: InputRules;
  #joinParams: PlainValues | undefined;

  constructor(game: AnyGame, world: Ecs) {
    this.#game = game;
    this.#world = world;
    this.#codec = schemaOf(game).input;
    this.#rules = new InputRules(this.#codec.layout);
    world.playerControlsOn = (entity) =>
      [...peek(world, FramePlayers).values()].some((player) => player.entity === entity) ? game.input : undefined;
  }

  entityOf(player: number): Entity | undefined {
    const entity = this.#world.resource(FramePlayers).get(player)?.entity ?? undefined;
    return entity !== undefined && this.#world.isAlive(entity) ? entity : undefined;
  }

  /** The step that would give a player these controls, unless they are what `hold` has left. */
  stepFor(player: number, values: Controls): FrameStep | undefined {
    const entity = this.entityOf(player);
    if (entity === undefined) return undefined;
    const [controls, held] = [values, this.#controlsOf(entity)].map((one) => this.#codec.toSnapshot(one, () => {}));
    return sameSnapshot(controls, held) ? undefined : { kind: "controls", player, controls };
  }

  /** Ends the last tick's presses and events. It comes after a frame's other steps, and before its controls. */
  hold(): void {
    for (const player of this.#world.resource(FramePlayers).keys()) {
      const entity = this.entityOf(player);
      if (entity !== undefined) this.#put(entity, this.#rules.held(this.#controlsOf(entity)));
    }
  }

  /** Throws what the game's own hook throws, which it does alike on every peer. */
  apply(step: FrameStep): void {
    if (step.kind === "event") {
      const payload = fromPackable(unpack(step.payload));
      if (step.type === JOIN_PARAMS_EVENT) this.#joinParams = payload as PlainValues;
      else emitNamed(this.#world.eventLog, step.type, payload);
    } else if (step.kind === "controls") {
      const entity = this.entityOf(step.player);
      if (entity !== undefined) this.#put(entity, this.#codec.fromSnapshot(step.controls));
    } else {
      try {
        if (step.kind === "join") joinOrUndo(this.#world, () => this.#join(step.player, step.name));
        else this.#leave(step.player);
      } finally {
        this.#joinParams = undefined;
        this.#world.flush();
      }
    }
  }

  #join(id: number, name: string): void {
    const world = this.#world;
    const players = world.resource(FramePlayers);
    world.resource(PlayerIds).last = id;
    const params = this.#joinParams && { joinParams: this.#joinParams };
    const entity = this.#game.frameSync!.onJoin(world, { id, name, ...params });
    takeControl(
      world,
      this.#game,
      id,
      entity,
      () => [...players.keys()].find((other) => this.entityOf(other) === entity),
    );
    players.set(id, { name, entity, ...params });
  }

  #leave(id: number): void {
    const world = this.#world;
    const player = world.resource(FramePlayers).get(id);
    if (player === undefined) return;
    try {
      this.#game.frameSync!.onLeave?.(world, { id, ...player, entity: this.entityOf(id) });
    } finally {
      world.resource(FramePlayers).delete(id);
      if (player.entity !== null) world.despawn(player.entity);
    }
  }

  #controlsOf(entity: Entity): Controls {
    const { input } = this.#game;
    return this.#world.has(entity, input) ? this.#world.read<Fields>(entity, input) : this.#codec.layout.defaults;
  }

  #put(entity: Entity, controls: Controls): void {
    this.#world.storage.storeOf(this.#game.input).put(slotOf(entity), controls);
  }
}
