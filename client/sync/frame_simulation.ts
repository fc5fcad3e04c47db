import type { BytesType } from "../../proto/fields/field_type.ts";
import type { ObjectPlace } from "../../proto/fields/place.ts";
import type { ConfirmedFrame, FrameStart } from "../../proto/frame.ts";
import type { Receiver } from "../confirmed/receiver.ts";
import type { FrameStamper } from "../input/input_manager.ts";
import { ConfirmedWorld, type Desync } from "./confirmed_world.ts";
import type { Happening } from "./frame_world.ts";
import { RollbackWorld } from "./rollback_world.ts";
import type { Happenings, Simulation } from "./simulation.ts";
import { WorldCopier } from "./world_copier.ts";

export interface SimulationSettings {
  readonly rollback: boolean;
  readonly inputDelayFrames: number;
  readonly syncTest: boolean;
  onDesync(desync: Desync): void;
  onError(error: unknown): void;
}

/** One client's part in frame sync. The mirror shows its confirmed world, or with rollback the one that runs ahead. */
export class FrameSimulation implements Simulation {
  readonly confirmed: ConfirmedWorld;
  readonly #ahead: RollbackWorld | undefined;
  readonly #receiver: Receiver;
  readonly #copier: WorldCopier;
  readonly #inputDelayFrames: number;
  /** By frame, until it is confirmed: what has been told, so that simulating it again tells only what is new. */
  readonly #told = new Map<number, Set<string>>();
  #untold: Happening[] = [];
  #shownFrame = -1;
  /** The confirmed world's last NetworkId when the mirror was last filled. */
  #lastSettledId = Infinity;

  constructor(receiver: Receiver, { turns }: FrameStart, settings: SimulationSettings) {
    const { syncTest, onDesync, onError } = settings;
    const options = { name: receiver.mirror.world.name, turns, syncTest, onError };
    this.confirmed = new ConfirmedWorld(receiver, options, onDesync);
    // A wrong guess may lead a system where no real frame does, and the confirmed world reports the rest.
    this.#ahead = settings.rollback
      ? new RollbackWorld(receiver, { ...options, syncTest: false, onError() {} })
      : undefined;
    this.#receiver = receiver;
    this.#copier = new WorldCopier((this.#ahead ?? this.confirmed).ecs, receiver.mirror, receiver.playerId);
    this.#inputDelayFrames = settings.inputDelayFrames;
  }

  take(frame: ConfirmedFrame): void {
    const { tick } = this.#receiver;
    this.#note(tick, this.confirmed.take(frame));
    for (const old of this.#told.keys()) if (old <= tick) this.#told.delete(old);
    if (this.#ahead && frame.start) this.#ahead.isWrong = true;
    this.#ahead?.confirm(tick, frame.steps);
  }

  advance(input: FrameStamper): Happenings | undefined {
    const [ahead, { ecs }, { mirror, playerId }] = [this.#ahead, this.confirmed, this.#receiver];
    const last = Math.max(ecs.tick, ahead ? input.frame - this.#inputDelayFrames : 0);
    if (last <= this.#shownFrame) return undefined;
    const rollsBack = ahead !== undefined && ahead.isWrong;
    if (rollsBack && ahead.ecs.tick > ecs.tick) this.#receiver.stats.rollbacks++;
    ahead?.runTo(last, ecs, input.sent.asBuffer(), (frame, happenings) => this.#note(frame, happenings));
    this.#copier.copy(rollsBack ? this.#lastSettledId : Infinity);
    [this.#shownFrame, this.#lastSettledId] = [last, ecs.lastNetworkId];
    const shown = ahead ?? this.confirmed;
    const own = shown.steps.entityOf(playerId);
    mirror.ownId = (own && shown.ecs.storage.toNetworkId(own)) ?? 0;
    return this.#tell();
  }

  #note(frame: number, happenings: readonly Happening[]): void {
    if (happenings.length === 0) return;
    const told = this.#told.get(frame) ?? new Set();
    this.#told.set(frame, told);
    for (const happening of happenings) {
      if (!told.has(happening.key)) this.#untold.push(happening);
      told.add(happening.key);
    }
  }

  #tell(): Happenings {
    const { entities, fromNetworkId } = this.#receiver.mirror;
    const present = this.#untold.filter(({ networkId }) => entities.has(networkId));
    this.#untold = [];
    return {
      snapped: present.flatMap(({ networkId, shot }) => shot ? [] : entities.get(networkId)!),
      oneShots: present.flatMap(({ networkId, shot }) => {
        if (shot === undefined) return [];
        const type = (shot.place as ObjectPlace).type as BytesType<unknown[]>;
        const [item] = type.mapEntities?.([shot.item], fromNetworkId) ?? [shot.item];
        return { ...shot, item, entity: entities.get(networkId)! };
      }),
    };
  }
}
