import { type ConfirmedSpawn, FIRST_PROVISIONAL_ID, provisionalId, type SpawnValues } from "../../proto/spawn_key.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { Handles } from "../confirmed/handles.ts";
import { Ledger, TOLERANCE_TICKS } from "./ledger.ts";

type Made = Omit<ConfirmedSpawn, "networkId">;

interface PredictedSpawn extends Made {
  readonly entity: Entity;
  /** Whether its tick had a press or an event. It then keeps its frame, however late that input comes to apply. */
  readonly isPrompted: boolean;
}

/** Whether a prediction is of a spawn of the same origin that a replay, or the sim, has made. The surest comes first. */
const TESTS: readonly ((ours: PredictedSpawn, other: Made) => boolean)[] = [
  (ours, other) => hasSameKey(ours, other) && ours.details === other.details,
  // One before it in that frame may have been refused.
  (ours, other) => ours.frame === other.frame && ours.details === other.details,
  (ours, other) => hasSameKey(ours, other) && ours.labels === other.labels,
  (ours, other) => isInTime(ours, other) && ours.details === other.details,
  (ours, other) => isInTime(ours, other) && ours.labels === other.labels,
  hasSameKey,
];

function hasSameKey(ours: PredictedSpawn, other: Made): boolean {
  return ours.frame === other.frame && ours.ordinal === other.ordinal;
}

/** Its time may have been mispredicted, but it cannot come before the press that made it. */
function isInTime(ours: PredictedSpawn, other: Made): boolean {
  return ours.frame <= other.frame + (ours.isPrompted ? 0 : TOLERANCE_TICKS);
}

/** The spawns that are predicted and not yet confirmed. Each keeps one handle through replays, and then for good. */
export class Spawns extends Ledger<PredictedSpawn> {
  readonly #handles: Handles;

  constructor(handles: Handles) {
    super();
    this.#handles = handles;
  }

  /**
   * The handle for a spawn: the one that it had before, if its tick is being run again. `made.frame` is that tick, and
   * `prompts` are the frames of the presses and events that apply on it.
   */
  name(made: Made, prompts: readonly number[], replaying: boolean): Entity {
    // Late inputs apply together, so their spawns are taken in order, whatever their ordinals.
    const late = prompts.filter((frame) => frame < made.frame);
    const lateTests = (hash: keyof SpawnValues) =>
      late.map((frame) => (ours: PredictedSpawn) => ours.frame === frame && ours[hash] === made[hash]);
    for (const test of [...lateTests("details"), ...TESTS.slice(0, 2), ...lateTests("labels"), ...TESTS.slice(2)]) {
      const known = this.place(made.frame, replaying, (ours) => ours.origin === made.origin && test(ours, made));
      if (known) {
        return Object.assign(known, made, known.isPrompted && { frame: known.frame, ordinal: known.ordinal }).entity;
      }
    }
    const entity = this.#handles.allocate();
    this.add({ ...made, entity, isPrompted: prompts.length > 0 }, made.frame);
    return entity;
  }

  /** Finds and forgets the predictions that these confirm. Returns their handles by NetworkId. */
  match(spawns: readonly ConfirmedSpawn[], tick: number): Map<number, Entity | undefined> {
    const handles = new Map<number, Entity | undefined>();
    for (const test of TESTS) {
      for (const spawn of spawns) {
        const { networkId } = spawn;
        handles.set(
          networkId,
          handles.get(networkId) ??
            this.confirm(tick, (ours) => ours.origin === spawn.origin && test(ours, spawn))?.entity,
        );
      }
    }
    return handles;
  }

  /** What an input or a message calls it, until it has a NetworkId. */
  idOf(entity: Entity): number | undefined {
    const { items } = this;
    const spawn = items.find((spawn) => spawn.entity === entity);
    const count = items.filter(({ origin, frame }) => origin === spawn?.origin && frame === spawn.frame).length;
    return spawn && provisionalId({ ...spawn, count });
  }

  withId(id: number): Entity | undefined {
    return id < FIRST_PROVISIONAL_ID ? undefined : this.items.find(({ entity }) => this.idOf(entity) === id)?.entity;
  }
}
