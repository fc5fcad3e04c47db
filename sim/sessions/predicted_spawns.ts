import type { BitWriter } from "../../proto/bit_stream.ts";
import type { Press } from "../../proto/fields/types/press.ts";
import { TAIL_TAG_BITS, TailTag } from "../../proto/packet.ts";
import { type ConfirmedSpawn, provisionalId, type SpawnKey, writeSpawn } from "../../proto/spawn_key.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { StampedInput } from "../../shared/input/input_buffer.ts";
import type { InputRules } from "../../shared/input/input_rules.ts";
import type { ReadonlyEntitySet } from "../tracker/entity_viewer.ts";

/** A client names a spawn by its key until it has the NetworkId. One that is further behind than this is paused. */
const KEPT_SECONDS = 5;

type Description = Pick<ConfirmedSpawn, "origin" | "labels">;

interface Spawn extends SpawnKey, Description {
  readonly entity: Entity;
  readonly tick: number;
  /** The provisional ids that name it. */
  readonly ids: number[];
  isTold: boolean;
}

/** What shared systems have lately spawned for one player, under the keys that its client gave its predictions of them. */
export class PredictedSpawns {
  /** The inputs that applied on the running tick, or else the last. */
  applied: readonly StampedInput[] = [];
  readonly #world: Ecs;
  readonly #rules: InputRules;
  /** That tick's, which get their keys once all of them are known. */
  readonly #unkeyed: (Description & { readonly entity: Entity })[] = [];
  /** Oldest first. */
  readonly #spawns: Spawn[] = [];
  readonly #byId = new Map<number, Spawn>();
  #anyUntold = false;

  constructor(world: Ecs, rules: InputRules) {
    this.#world = world;
    this.#rules = rules;
  }

  note(entity: Entity, description: Description): void {
    this.#unkeyed.push({ entity, ...description });
  }

  /** Call it once a tick's systems have run, and before the next. */
  settle(): void {
    const { tick, deltaSeconds } = this.#world;
    while (this.#spawns.length > 0 && (tick - this.#spawns[0].tick) * deltaSeconds > KEPT_SECONDS) {
      const spawn = this.#spawns.shift()!;
      for (const id of spawn.ids) if (this.#byId.get(id) === spawn) this.#byId.delete(id);
    }
    if (this.#unkeyed.length === 0) return;
    const made = this.#unkeyed.splice(0);
    const alike = Map.groupBy(made, ({ origin }) => origin);
    const counts = new Map<number, number>();
    const keyed = made.map(({ entity, origin, labels }) => {
      const index = counts.get(origin) ?? 0;
      counts.set(origin, index + 1);
      const byEvent = this.#keysByEvent(origin, index, alike.get(origin)!.length);
      const key = byEvent[0] ?? { origin, frame: tick, ordinal: index };
      const spawn: Spawn = { ...key, labels, entity, tick, ids: [], isTold: false };
      for (const key of byEvent) this.#name(spawn, key, true);
      return { spawn, index };
    });
    // If no press or event made it, it was the time, or else the state of some input.
    for (const { spawn, index: ordinal } of keyed) {
      for (const { frame } of [{ frame: tick }, ...this.applied]) {
        this.#name(spawn, { origin: spawn.origin, frame, ordinal }, false);
      }
      this.#spawns.push(spawn);
    }
    this.#anyUntold = true;
  }

  /** The entity that a provisional id names, while that lives. */
  find(id: number): Entity | undefined {
    const entity = this.#byId.get(id)?.entity;
    return entity !== undefined && this.#world.isAlive(entity) ? entity : undefined;
  }

  /** Tells the client of each as it is first sent, and again in a full sync. */
  writeTail(tail: BitWriter, sent: ReadonlyEntitySet, fullSync: boolean): void {
    this.settle();
    if (!this.#anyUntold && !fullSync) return;
    this.#anyUntold = false;
    for (const spawn of this.#spawns) {
      if (fullSync) spawn.isTold = false;
      const networkId = spawn.isTold ? null : this.#world.storage.toNetworkId(spawn.entity);
      if (networkId === null) continue;
      if ((spawn.isTold = sent.has(spawn.entity))) {
        tail.writeBits(TailTag.Spawned, TAIL_TAG_BITS);
        writeSpawn(tail, { ...spawn, networkId }, this.#world.tick);
      } else this.#anyUntold = true;
    }
  }

  /**
   * Late inputs apply together, but the client predicted each on its own frame. So for each button or list of events
   * that could have made `count` spawns, they are shared out in order among its presses or items. Latest frame first.
   */
  #keysByEvent(origin: number, index: number, count: number): SpawnKey[] {
    const { pressKeys, eventKeys } = this.#rules;
    return [...pressKeys, ...eventKeys].flatMap((key) => {
      const frames = this.applied.flatMap(({ frame, controls }) => {
        const value = controls[key] as Press | unknown[];
        return Array<number>(Array.isArray(value) ? value.length : value.presses).fill(frame);
      });
      const each = count / frames.length;
      if (frames.length === 0 || !Number.isInteger(each)) return [];
      const frame = frames[Math.floor(index / each)];
      return { origin, frame, ordinal: index - frames.indexOf(frame) * each };
    }).sort((a, b) => b.frame - a.frame);
  }

  /** Only a spawn that a press or an event accounts for takes an id from another. */
  #name(spawn: Spawn, key: SpawnKey, isByEvent: boolean): void {
    const id = provisionalId(key);
    if (!isByEvent && this.#byId.has(id)) return;
    this.#byId.set(id, spawn);
    spawn.ids.push(id);
  }
}
