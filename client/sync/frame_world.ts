import { IntList } from "../../proto/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { Place } from "../../proto/fields/place.ts";
import type { FrameStep } from "../../proto/frame.ts";
import { MalformedError } from "../../proto/malformed.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { system } from "../../shared/ecs/system.ts";
import { FrameSteps, sharedSystemsOf } from "../../shared/frames/frame_steps.ts";
import { indexByNetworkId } from "../../shared/frames/network_index.ts";
import type { AnyGame } from "../../shared/game.ts";
import { createStandalone } from "../../shared/snapshots/create_world.ts";

/** A jump, or an item of a one-shot field, on one frame. References in it are NetworkIds. */
export interface Happening {
  /** The same whenever that frame is simulated again. */
  readonly key: string;
  readonly networkId: number;
  readonly shot?: { readonly component: number; readonly place: Place; readonly item: unknown };
}

export interface FrameWorldOptions {
  readonly name: string;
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

  constructor(game: AnyGame, { name, turns, syncTest, onError }: FrameWorldOptions) {
    // An event lives for one round of turns, so each of the sim's own systems has a stand-in. The last turn is always one.
    const systems = [IDLE, ...sharedSystemsOf(game)];
    if (turns.at(-1) !== 0 || turns.some((turn) => turn >= systems.length)) {
      throw new MalformedError("the sim runs a shared system that this client does not have");
    }
    const order = turns.map((turn) => systems[turn]).with(-1, system("NoteHappenings", () => this.#noteHappenings()));
    this.ecs = createStandalone(order, { name, tickRate: game.tickRate, seed: 0 }, syncTest);
    this.steps = new FrameSteps(game, this.ecs);
    this.fromNetworkId = indexByNetworkId(this.ecs);
    this.#onError = onError;
    this.#game = game;
  }

  /** Runs the next frame. `guess` may add a step once the controls are held. */
  run(steps: readonly FrameStep[], guess?: () => FrameStep | undefined): readonly Happening[] {
    for (const step of steps) if (step.kind !== "controls") this.#attempt(() => this.steps.apply(step));
    this.steps.hold();
    for (const step of [...steps, guess?.()]) if (step?.kind === "controls") this.steps.apply(step);
    this.#attempt(() => this.ecs.step());
    return this.#happenings;
  }

  /** The referee's copy throws at the same point, and goes on likewise. */
  #attempt(action: () => void): void {
    try {
      action();
    } catch (error) {
      if (error instanceof MalformedError) throw error;
      this.#onError(error);
    }
  }

  /** One-shot fields are emptied as a tick ends, so this runs just before. */
  #noteHappenings(): void {
    const { storage, storage: { entities, toNetworkId }, snapped } = this.ecs;
    const happenings = this.#happenings = [] as Happening[];
    const note = (entity: Entity, what: string, shot?: Happening["shot"]): void => {
      const networkId = toNetworkId(entity);
      if (networkId !== null) happenings.push({ key: `${networkId} ${what}`, networkId, shot });
    };
    for (const entity of snapped) note(entity, "snap");
    this.#game.components.forEach((type, component) => {
      const { layout, members, columns } = storage.storeOf(type);
      if (layout.oneShots.length === 0) return;
      const slots = new IntList();
      members.appendTo(slots);
      for (const { place, type } of layout.oneShots) {
        for (const slot of slots.items.subarray(0, slots.length)) {
          let items = place.load(columns, slot) as unknown[];
          if (items.length === 0) continue;
          if ("mapEntities" in type && type.mapEntities) items = type.mapEntities(items, toNetworkId) as unknown[];
          items.forEach((item, i) => note(entities.at(slot), `${place.path} ${i}`, { component, place, item }));
        }
      }
    });
  }
}
