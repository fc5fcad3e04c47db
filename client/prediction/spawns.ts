import { type ConfirmedSpawn, provisionalId } from "../../proto/spawn_key.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { Handles } from "../handles.ts";
import { Ledger, TOLERANCE_TICKS } from "./ledger.ts";

/** A spawn as one run of a tick makes it. `frame` is that tick. */
export interface MadeSpawn extends Omit<ConfirmedSpawn, "networkId"> {
  /** Whether that tick had a press or an event. It then keeps its frame, however late that input comes to apply. */
  readonly isPrompted: boolean;
}

interface Spawn extends MadeSpawn {
  readonly entity: Entity;
}

/** Whether a prediction is of a spawn that a replay, or the sim, has made. The surest test comes first. */
const TESTS: readonly ((ours: Spawn, other: Omit<ConfirmedSpawn, "networkId">) => boolean)[] = [
  (ours, other) => hasSameKey(ours, other) && ours.labels === other.labels,
  // Its time may have been mispredicted, but it cannot come before the press that made it.
  (ours, other) =>
    ours.origin === other.origin && ours.labels === other.labels &&
    ours.frame <= other.frame + (ours.isPrompted ? 0 : TOLERANCE_TICKS),
  hasSameKey,
];

function hasSameKey(a: Omit<ConfirmedSpawn, "networkId">, b: Omit<ConfirmedSpawn, "networkId">): boolean {
  return provisionalId(a) === provisionalId(b);
}

/** The spawns that are predicted and not yet confirmed. Each keeps one handle through replays, and then for good. */
export class Spawns extends Ledger<Spawn> {
  readonly #handles: Handles;

  constructor(handles: Handles) {
    super();
    this.#handles = handles;
  }

  /** The handle for a spawn: the one that it had before, if the tick is being run again. */
  name(made: MadeSpawn, replaying: boolean): Entity {
    for (const test of TESTS) {
      const known = this.place(made.frame, replaying, (ours) => test(ours, made));
      if (known) return (known.isPrompted ? known : Object.assign(known, made)).entity;
    }
    const entity = this.#handles.allocate();
    this.add({ ...made, entity }, made.frame);
    return entity;
  }

  /** Finds and forgets the predictions that these confirm. Returns their handles by NetworkId. */
  match(spawns: readonly ConfirmedSpawn[], tick: number): Map<number, Entity | undefined> {
    const handles = new Map<number, Entity | undefined>();
    for (const test of TESTS) {
      for (const spawn of spawns) {
        const { networkId } = spawn;
        handles.set(networkId, handles.get(networkId) ?? this.confirm(tick, (ours) => test(ours, spawn))?.entity);
      }
    }
    return handles;
  }

  /** What an input or a message calls it, until it has a NetworkId. */
  idOf(entity: Entity): number | undefined {
    const spawn = this.find((spawn) => spawn.entity === entity);
    return spawn && provisionalId(spawn);
  }

  withId(id: number): Entity | undefined {
    return this.find((spawn) => provisionalId(spawn) === id)?.entity;
  }
}
