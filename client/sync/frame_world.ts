import { IntList } from "../../base/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { FrameStep } from "../../proto/frame.ts";
import { MalformedError } from "../../proto/malformed.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import { system } from "../../shared/ecs/system.ts";
import { FrameSteps, sharedSystemsOf } from "../../shared/frames/frame_steps.ts";
import { indexByNetworkId } from "../../shared/frames/network_index.ts";
import type { AnyGame } from "../../shared/game.ts";
import { createStandalone } from "../../shared/snapshots/create_world.ts";
import type { OneShot } from "../confirmed/tick_record.ts";

/** What one entity did on one frame that the state afterwards does not show. References in it are NetworkIds. */
export type Happening =
  | { readonly kind: "snap"; readonly networkId: number }
  /** `shape` says which components it came with. */
  | { readonly kind: "spawn"; readonly networkId: number; readonly shape: string }
  | { readonly kind: "shot"; readonly networkId: number; readonly shot: Omit<OneShot, "entity"> };

export interface FrameWorldOptions {
  readonly name: string;
  readonly params: Ecs["params"];
  /** As in a `FrameStart`. */
  readonly turns: readonly number[];
  readonly syncTest: boolean;
  onError(error: unknown): void;
}

const IDLE = system("idle", () => {});

/** One copy of a frame-sync world, on a client. */
export class FrameWorld {
  readonly ecs: Ecs;
  readonly steps: FrameSteps;
  readonly fromNetworkId: EntityMap;
  readonly #onError: (error: unknown) => void;
  readonly #game: AnyGame;
  #happenings: Happening[] = [];
  #lastOldId = 0;

  constructor(game: AnyGame, { name, params, turns, syncTest, onError }: FrameWorldOptions) {
    // An event lives for one round of turns, so each of the sim's own systems has a stand-in. The last turn is always one.
    const systems = [IDLE, ...sharedSystemsOf(game)];
    if (turns.at(-1) !== 0 || turns.some((turn) => turn >= systems.length)) {
      throw new MalformedError("the sim runs a shared system that this client does not have");
    }
    const order = turns.map((turn) => systems[turn]).with(-1, system("NoteHappenings", () => this.#noteHappenings()));
    this.ecs = createStandalone(order, { name, tickRate: game.tickRate, seed: 0 }, syncTest);
    this.ecs.params = params;
    this.steps = new FrameSteps(game, this.ecs);
    this.fromNetworkId = indexByNetworkId(this.ecs);
    this.#onError = onError;
    this.#game = game;
  }

  /** Runs the next frame. `guess` may add a step once the controls are held. */
  run(steps: readonly FrameStep[], guess?: () => FrameStep | undefined): readonly Happening[] {
    this.#lastOldId = this.ecs.lastNetworkId;
    for (const step of steps) {
      // A join that throws is a refusal, and none of the other players' business.
      if (step.kind !== "controls") this.#attempt(() => this.steps.apply(step), step.kind !== "join");
    }
    this.steps.hold();
    for (const step of [...steps, guess?.()]) if (step?.kind === "controls") this.steps.apply(step);
    this.#attempt(() => this.ecs.step());
    return this.#happenings;
  }

  /** The referee's copy throws at the same point, and goes on likewise. */
  #attempt(action: () => void, tells = true): void {
    try {
      action();
    } catch (error) {
      if (error instanceof MalformedError) throw error;
      if (tells) this.#onError(error);
    }
  }

  /** One-shot fields are emptied as a tick ends, so this runs just before. */
  #noteHappenings(): void {
    const { storage, storage: { toNetworkId }, snapped, lastNetworkId } = this.ecs;
    const stores = this.#game.components.map((type) => storage.storeOf(type));
    const [networkIds] = storage.storeOf(NetworkId).columns.numbers;
    const happenings = this.#happenings = [...snapped].flatMap((entity): Happening[] => {
      const networkId = toNetworkId(entity);
      return networkId === null ? [] : [{ kind: "snap", networkId }];
    });
    for (const slot of lastNetworkId > this.#lastOldId ? slotsOf(storage.storeOf(NetworkId)) : []) {
      if (networkIds[slot] <= this.#lastOldId) continue;
      const shape = stores.map(({ members }) => Number(members.has(slot))).join("");
      happenings.push({ kind: "spawn", networkId: networkIds[slot], shape });
    }
    stores.forEach((store, component) => {
      for (const { place, type } of store.layout.oneShots) {
        for (const slot of slotsOf(store)) {
          let items = place.load(store.columns, slot) as unknown[];
          if (items.length === 0) continue;
          if ("mapEntities" in type && type.mapEntities) items = type.mapEntities(items, toNetworkId) as unknown[];
          for (const item of items) {
            happenings.push({ kind: "shot", networkId: networkIds[slot], shot: { component, place, item } });
          }
        }
      }
    });
  }
}

function slotsOf({ members }: ComponentStore): Int32Array {
  const slots = new IntList();
  members.appendTo(slots);
  return slots.items.subarray(0, slots.length);
}
