import { deflate } from "../../proto/deflate.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { encodeFrame, encodeSteps, type FrameStart, type FrameStep } from "../../proto/frame.ts";
import { pack } from "../../proto/msgpack.ts";
import { Owner } from "../../shared/components/owner.ts";
import { NetworkId, ServerOnly } from "../../shared/ecs/network_id.ts";
import { FrameSteps, JOIN_PARAMS_EVENT, sharedSystemsOf } from "../../shared/frames/frame_steps.ts";
import { indexByNetworkId } from "../../shared/frames/network_index.ts";
import { schemaOf } from "../../shared/game.ts";
import { PlayerIds } from "../../shared/input/control.ts";
import { checksumOf } from "../../shared/snapshots/checksum.ts";
import { saveDense } from "../../shared/snapshots/dense.ts";
import { encodeSnapshot } from "../../shared/snapshots/encode.ts";
import { serializedStores } from "../../shared/snapshots/versions.ts";
import { packData } from "../../shared/snapshots/world_state.ts";
import { checkState, type SenderLink, StateSender } from "../players/sending/state_sender.ts";
import type { SyncedPlayer, SyncModel } from "../players/sync_model.ts";
import { createTrackedSender, type SyncContext } from "./state_sync.ts";

const MAX_EVENTS_PER_FRAME = 4096;

/** Every client runs the whole game. The sim puts all that reaches the world in one order, applies it, and sends it as frames. */
export class FrameSync implements SyncModel {
  /** A full sync is the whole world. */
  readonly resyncIntervalSeconds = 1;
  readonly refusals = {
    control: "In a frame-sync game, a player keeps the entity that onJoin returned",
    hiding: "A frame-sync game can hide nothing: every client has the world",
  };
  /** Every client must make the entity alike, so the shared `onJoin` does. */
  readonly movesEntities = false;
  readonly #context: SyncContext;
  readonly #steps: FrameSteps;
  readonly #fromNetworkId: EntityMap;
  /** What the server has emitted for the next frame. */
  readonly #pendingEvents: FrameStep[] = [];
  #isApplying = false;
  #open: FrameStep[] = [];
  #confirmed: FrameStep[] = [];
  /** The last frame without and with a start, once someone has asked. */
  #encoded: (Uint8Array | undefined)[] = [];

  constructor(context: SyncContext) {
    const { server, world } = this.#context = context;
    this.#steps = new FrameSteps(server.game, world);
    this.#fromNetworkId = indexByNetworkId(world);
  }

  /** From now on, for the server's own code to change the world would be to differ from the clients. */
  start(): void {
    const { server, world } = this.#context, shared = new Set(sharedSystemsOf(server.game));
    const isSharedCode = (): boolean => this.#isApplying || shared.has(world.currentSystem!);
    world.mayCreateResources = isSharedCode;
    world.defersEvent = (type, payload) => {
      if (isSharedCode()) return false;
      if (this.#pendingEvents.length === MAX_EVENTS_PER_FRAME) {
        throw new RangeError(`Cannot emit ${type}: a frame takes ${MAX_EVENTS_PER_FRAME} events from the server`);
      }
      this.#pendingEvents.push({ kind: "event", type, payload: pack(packData(`event ${type}`, payload)) });
      return true;
    };
  }

  /** It is taken in the step that every client runs. */
  nextPlayerId(): number {
    return this.#context.world.resource(PlayerIds).last + 1;
  }

  join({ id, name, viewer, joinParams }: SyncedPlayer): void {
    const { hooks, rule: { schema } } = this.#context;
    hooks.call("onJoin", () => {
      if (!schema.joinParams.isEmpty) {
        this.#take({ kind: "event", type: JOIN_PARAMS_EVENT, payload: pack(packData("joinParams", joinParams)) });
      }
      this.#take({ kind: "join", player: id, name });
      viewer.entity = this.#steps.entityOf(id);
    });
  }

  leave(player: number): void {
    const { hooks, world } = this.#context;
    hooks.attempt("onLeave", () => world.runHook(() => this.#take({ kind: "leave", player })));
  }

  applyControls(players: Iterable<SyncedPlayer>): void {
    for (const event of this.#pendingEvents.splice(0)) this.#take(event);
    this.#apply(() => this.#steps.hold());
    for (const { id, turn } of players) {
      const step = this.#steps.stepFor(id, turn.controls);
      if (step) this.#take(step);
    }
    [this.#confirmed, this.#open, this.#encoded] = [this.#open, [], []];
  }

  /** Every client has the whole world, so it may name anything in it. */
  namesFor(): EntityMap {
    return this.#fromNetworkId;
  }

  /** A client may also watch such a game as it would any other. */
  createSender(strategy: number, link: SenderLink): StateSender {
    const sending = this.#context.server.strategies[strategy];
    if (sending.carries !== "frames") return createTrackedSender(this.#context, strategy, link);
    return new FrameSender(strategy, link, (withStart) => checkState(sending, this.#frame(withStart)));
  }

  saveEvents(): readonly FrameStep[] {
    return this.#pendingEvents;
  }

  restoreEvents(events: readonly FrameStep[]): void {
    for (const event of events) this.#pendingEvents.push(event);
  }

  #take(step: FrameStep): void {
    this.#open.push(step);
    this.#apply(() => this.#steps.apply(step));
  }

  #apply(action: () => void): void {
    this.#isApplying = true;
    try {
      action();
    } finally {
      this.#isApplying = false;
    }
  }

  #frame(withStart: boolean): Uint8Array {
    const { world, server: { game } } = this.#context;
    const checks = withStart || world.tick % (game.frameSync!.checksumFrames ?? game.tickRate) === 0;
    return this.#encoded[Number(withStart)] ??= encodeFrame({
      steps: encodeSteps(schemaOf(game).input, this.#confirmed),
      checksum: checks ? checksumOf(world) : undefined,
      start: withStart ? this.#frameStart() : undefined,
    });
  }

  #frameStart(): FrameStart {
    const { world, server: { game, systems } } = this.#context;
    const known = [...game.components, game.input, NetworkId, Owner];
    const stray = serializedStores(world.storage).find(({ component, members }) =>
      !known.includes(component) && members.words.some((bits) => bits !== 0)
    );
    if (stray?.component === ServerOnly) throw new Error("A frame-sync game can have nothing ServerOnly");
    if (stray) throw new Error(`A frame-sync game must list ${stray.component.name} in its components`);
    const shared = sharedSystemsOf(game);
    return {
      turns: systems.map((system) => shared.indexOf(system) + 1),
      snapshot: deflate(encodeSnapshot(saveDense(world, 0, undefined))),
    };
  }
}

/** Sends each frame once its tick is over, since a checksum must be of the tick's end. */
class FrameSender extends StateSender {
  override readonly usesTracker = false;
  readonly #frame: (withStart: boolean) => Uint8Array;

  constructor(strategy: number, link: SenderLink, frame: (withStart: boolean) => Uint8Array) {
    super(strategy, link);
    this.#frame = frame;
  }

  override afterTick(): void {
    if (this.packets.flow.isPaused) return;
    const fullSync = this.viewer.takeFullSync();
    this.packets.sendState(this.#frame(fullSync), { strategy: this.strategy, fullSync });
  }
}
