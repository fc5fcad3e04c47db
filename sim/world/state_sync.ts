import type { EntityMap } from "../../proto/fields/entity.ts";
import type { FrameStep } from "../../proto/frame.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import { joinOrUndo, PlayerIds } from "../../shared/input/control.ts";
import type { Server, WorldCode } from "../api/server.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { WorldSetup } from "../api/world_setup.ts";
import type { Hooks } from "../players/hooks.ts";
import { EntityUpdatesSender, type SenderLink, type StateSender } from "../players/sending/state_sender.ts";
import { type ViewStateContext, ViewStateSender } from "../players/sending/view_state_sender.ts";
import type { SyncedPlayer, SyncModel } from "../players/sync_model.ts";
import type { Viewer } from "../tracker/viewer.ts";
import type { WorldTracker } from "../tracker/world_tracker.ts";
import type { HostedEcs } from "./hosted_ecs.ts";

/** What a sync model needs of its world. */
export interface SyncContext extends ViewStateContext {
  readonly server: Server;
  readonly rule: WorldRule;
  readonly code: WorldCode;
  readonly setup: WorldSetup;
  readonly world: HostedEcs;
  readonly tracker: Pick<WorldTracker, "viewerOf">;
  readonly hooks: Hooks;
}

/** The sender of any strategy that is made from the tracker's packets. */
export function createTrackedSender(context: ViewStateContext, strategy: number, link: SenderLink): StateSender {
  const { name, carries = "viewStates" } = context.server.strategies[strategy];
  if (carries === "entityUpdates") return new EntityUpdatesSender(strategy, link);
  if (carries === "viewStates") return new ViewStateSender(strategy, link, context);
  throw new TypeError(`Strategy ${name} carries ${carries}, for which this world has no sender`);
}

/** The usual model: only the sim runs the whole game, and each client is sent the state that it may see. */
export class StateSync implements SyncModel {
  readonly resyncIntervalSeconds = 0.25;
  readonly refusals = {};
  readonly movesEntities = true;
  readonly #context: SyncContext;
  readonly #inputStore: ComponentStore;

  constructor(context: SyncContext) {
    const { world, tracker, server: { game: { input } } } = this.#context = context;
    this.#inputStore = world.storage.storeOf(input);
    world.playerControlsOn = (entity) => world.has(entity, input) && tracker.viewerOf(entity) ? input : undefined;
  }

  start(): void {}

  nextPlayerId(): number {
    return ++this.#context.world.resource(PlayerIds).last;
  }

  join(player: SyncedPlayer, loaded: unknown): void {
    const { world, hooks, code, setup: { params } } = this.#context;
    try {
      hooks.call(
        "onJoin",
        () => joinOrUndo(world, () => player.control(code.hooks.onJoin!(world, player, loaded, params))),
      );
    } catch (error) {
      // An entity that was there before is not the player's to take along.
      if (!world.keepsFailedJoins) player.control(null);
      throw error;
    }
  }

  leave(): void {}

  applyControls(players: Iterable<SyncedPlayer>): void {
    const { world } = this.#context;
    for (const { entity, turn } of players) {
      if (entity !== undefined && world.isAlive(entity)) this.#inputStore.put(slotOf(entity), turn.controls);
    }
  }

  namesFor(viewer: Viewer): EntityMap {
    return viewer.fromNetworkId;
  }

  createSender(strategy: number, link: SenderLink): StateSender {
    return createTrackedSender(this.#context, strategy, link);
  }

  saveEvents(): FrameStep[] {
    return [];
  }

  restoreEvents(): void {}
}
