import { deflate } from "../../proto/deflate.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { encodeFrame, encodeSteps, type FrameStart, type FrameStep } from "../../proto/frame.ts";
import { pack } from "../../proto/msgpack.ts";
import { Owner } from "../../shared/components/owner.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { NetworkId, ServerOnly } from "../../shared/ecs/network_id.ts";
import type { System } from "../../shared/ecs/system.ts";
import { FrameSteps, sharedSystemsOf } from "../../shared/frames/frame_steps.ts";
import { indexByNetworkId } from "../../shared/frames/network_index.ts";
import { schemaOf } from "../../shared/game.ts";
import type { Controls } from "../../shared/input/input_rules.ts";
import { checksumOf } from "../../shared/snapshots/checksum.ts";
import { saveDense } from "../../shared/snapshots/dense.ts";
import { encodeSnapshot } from "../../shared/snapshots/encode.ts";
import { serializedStores } from "../../shared/snapshots/versions.ts";
import { packData } from "../../shared/snapshots/world_state.ts";
import type { Server } from "../server.ts";

const MAX_EVENTS_PER_FRAME = 4096;

/** Puts all that reaches a frame-sync world in one order, applies it, and gives each frame to whoever follows. */
export class Referee {
  readonly steps: FrameSteps;
  /** Every client has the whole world, so it may name anything in it. */
  readonly fromNetworkId: EntityMap;
  readonly #server: Server;
  readonly #world: Ecs;
  readonly #shared: ReadonlySet<System>;
  /** What the server has emitted for the next frame. */
  readonly pendingEvents: FrameStep[] = [];
  #applying = false;
  #open: FrameStep[] = [];
  #confirmed: FrameStep[] = [];
  /** The last frame without and with a start, once someone has asked. */
  #encoded: (Uint8Array | undefined)[] = [];

  constructor(server: Server, world: Ecs) {
    this.#server = server;
    this.#world = world;
    this.#shared = new Set(sharedSystemsOf(server.game));
    this.steps = new FrameSteps(server.game, world);
    this.fromNetworkId = indexByNetworkId(world);
  }

  get sharedCodeRuns(): boolean {
    return this.#applying || this.#shared.has(this.#world.currentSystem!);
  }

  take(step: FrameStep): void {
    this.#open.push(step);
    this.#apply(() => this.steps.apply(step));
  }

  /** For an event from the server's own code. It comes with the next frame. */
  emit(type: string, payload: unknown): void {
    if (this.pendingEvents.length === MAX_EVENTS_PER_FRAME) {
      throw new RangeError(`Cannot emit ${type}: a frame takes ${MAX_EVENTS_PER_FRAME} events from the server`);
    }
    this.pendingEvents.push({ kind: "event", type, payload: pack(packData(`event ${type}`, payload)) });
  }

  /** Call it just before each tick. */
  confirm(players: Iterable<{ readonly id: number; readonly turn: { readonly controls: Controls } }>): void {
    for (const event of this.pendingEvents.splice(0)) this.take(event);
    this.#apply(() => this.steps.hold());
    for (const { id, turn } of players) {
      const step = this.steps.stepFor(id, turn.controls);
      if (step) this.take(step);
    }
    [this.#confirmed, this.#open, this.#encoded] = [this.#open, [], []];
  }

  /** Call it just after the tick. */
  frame(withStart: boolean): Uint8Array {
    const { game } = this.#server;
    const checks = withStart || this.#world.tick % (game.frameSync!.checksumFrames ?? game.tickRate) === 0;
    return this.#encoded[Number(withStart)] ??= encodeFrame({
      steps: encodeSteps(schemaOf(game).input, this.#confirmed),
      checksum: checks ? checksumOf(this.#world) : undefined,
      start: withStart ? this.#start() : undefined,
    });
  }

  #apply(action: () => void): void {
    this.#applying = true;
    try {
      action();
    } finally {
      this.#applying = false;
    }
  }

  #start(): FrameStart {
    const { game, systems } = this.#server;
    const known = [...game.components, game.input, NetworkId, Owner];
    const stray = serializedStores(this.#world.storage).find(({ component, members }) =>
      !known.includes(component) && members.words.some((bits) => bits !== 0)
    );
    if (stray?.component === ServerOnly) throw new Error("A frame-sync game can have nothing ServerOnly");
    if (stray) throw new Error(`A frame-sync game must list ${stray.component.name} in its components`);
    const shared = sharedSystemsOf(game);
    return {
      turns: systems.map((system) => shared.indexOf(system) + 1),
      snapshot: deflate(encodeSnapshot(saveDense(this.#world, 0, undefined))),
    };
  }
}
