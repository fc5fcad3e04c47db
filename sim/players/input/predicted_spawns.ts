import type { BitWriter } from "../../../proto/bit_stream.ts";
import type { Press } from "../../../proto/fields/types/press.ts";
import { TAIL_TAG_BITS, TailTag } from "../../../proto/packet.ts";
import { FEW, MANY, readProvisionalId, type SpawnKey, type SpawnName, writeSpawn } from "../../../proto/spawn_key.ts";
import type { Ecs } from "../../../shared/ecs/ecs.ts";
import type { Entity } from "../../../shared/ecs/entity.ts";
import type { StampedInput } from "../../../shared/input/input_buffer.ts";
import type { InputRules } from "../../../shared/input/input_rules.ts";
import type { SpawnDescription } from "../../../shared/input/spawn_origin.ts";
import type { ReadonlyEntitySet } from "../../api/entity_viewer.ts";

/** A client names a spawn by its key until it has the NetworkId. One that is further behind than this is paused. */
const KEPT_SECONDS = 5;

/** A frame that the client may have predicted a spawn for, and where it would have come among that frame's. */
type FramePosition = Pick<SpawnName, "frame" | "ordinal" | "count">;

interface KeyedSpawn extends SpawnKey, SpawnDescription {
  readonly entity: Entity;
  readonly tick: number;
  /** Its keys in the index. */
  readonly names: string[];
  isTold: boolean;
}

/** What shared systems have lately spawned for one player, under the keys that its client gave its predictions of them. */
export class PredictedSpawns {
  /** The inputs that applied on the running tick, or else the last. The player's input fills it. */
  readonly applied: StampedInput[] = [];
  readonly #world: Ecs;
  readonly #rules: InputRules;
  /** That tick's, which get their keys once all of them are known. */
  readonly #unkeyed: (SpawnDescription & { readonly entity: Entity })[] = [];
  /** Oldest first. */
  readonly #spawns: KeyedSpawn[] = [];
  /** Null where several have the same details. */
  readonly #index = new Map<string, KeyedSpawn | null>();
  #anyUntold = false;
  /** Whether both lists are. Most players' always are, and to look at each would be a cache miss. */
  #isEmpty = true;

  constructor(world: Ecs, rules: InputRules) {
    this.#world = world;
    this.#rules = rules;
  }

  note(entity: Entity, description: SpawnDescription): void {
    this.#isEmpty = false;
    this.#unkeyed.push({ entity, ...description });
  }

  /** Call it once a tick's systems have run, and before the next. */
  settle(): void {
    if (this.#isEmpty) return;
    const { tick, deltaSeconds } = this.#world;
    while (this.#spawns.length > 0 && (tick - this.#spawns[0].tick) * deltaSeconds > KEPT_SECONDS) {
      const spawn = this.#spawns.shift()!;
      for (const name of spawn.names) this.#index.delete(name);
    }
    this.#isEmpty = this.#spawns.length + this.#unkeyed.length === 0;
    if (this.#unkeyed.length === 0) return;
    const made = this.#unkeyed.splice(0);
    const alike = Map.groupBy(made, ({ origin }) => origin);
    const counts = new Map<number, number>();
    for (const description of made) {
      const { origin } = description, index = counts.get(origin) ?? 0;
      counts.set(origin, index + 1);
      this.#add(description, index, alike.get(origin)!.length);
    }
    this.#anyUntold = true;
  }

  /**
   * The entity that a provisional id names, while that lives. Its place counts only if the sim made as many as the client
   * did: after a refusal, the next would stand in that place.
   */
  find(id: number): Entity | undefined {
    const name = readProvisionalId(id, this.#world.tick);
    const entity = (this.#index.get(byPlace(name.origin, name)) ?? this.#index.get(byDetails(name, name.frame)))
      ?.entity;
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

  /** `index` and `count` are among this tick's spawns of the same origin. */
  #add(description: SpawnDescription & { readonly entity: Entity }, index: number, count: number): void {
    const { tick } = this.#world, { origin } = description;
    const frames = [...new Set([tick, ...this.applied.map(({ frame }) => frame)])];
    const hasLateEvents = this.applied.some(({ frame, controls }) =>
      frame < tick && this.#rules.countEvents(controls) > 0
    );
    // With no late event to account for it, it was the time, or else the state of some input.
    const places = hasLateEvents
      ? this.#placesByEvent(index, count)
      : frames.map((frame) => ({ frame, ordinal: index, count }));
    const { frame = tick, ordinal = index } = places[0] ?? {};
    const spawn: KeyedSpawn = { ...description, frame, ordinal, tick, names: [], isTold: false };
    this.#spawns.push(spawn);
    for (const place of places) {
      const name = byPlace(origin, place);
      // A guess takes no name from another spawn.
      if (place.count >= FEW || (!hasLateEvents && this.#index.has(name))) continue;
      this.#index.set(name, spawn);
      spawn.names.push(name);
    }
    for (const name of frames.map((frame) => byDetails(description, frame))) {
      this.#index.set(name, this.#index.has(name) ? null : spawn);
      spawn.names.push(name);
    }
  }

  /**
   * Late inputs may apply together, but the client predicted each on its own frame. So for each button or list of events
   * that could have made `count` spawns, they are shared out in order among its presses or items. Latest frame first.
   */
  #placesByEvent(index: number, count: number): FramePosition[] {
    const { pressKeys, eventKeys } = this.#rules;
    return [...pressKeys, ...eventKeys].flatMap((key) => {
      const frames = this.applied.flatMap(({ frame, controls }) => {
        const value = controls[key] as Press | unknown[];
        return Array<number>(Array.isArray(value) ? value.length : value.presses).fill(frame);
      });
      const each = count / frames.length;
      if (frames.length === 0 || !Number.isInteger(each)) return [];
      const frame = frames[Math.floor(index / each)];
      const [first, last] = [frames.indexOf(frame), frames.lastIndexOf(frame)];
      return { frame, ordinal: index - first * each, count: (last + 1 - first) * each };
    }).sort((a, b) => b.frame - a.frame);
  }
}

function byPlace(origin: number, { frame, ordinal, count }: FramePosition): string {
  return `${origin} ${frame} ${ordinal} of ${count}`;
}

function byDetails({ origin, details }: Pick<SpawnName, "origin" | "details">, frame: number): string {
  return `${origin} ${frame} with ${details % MANY}`;
}
