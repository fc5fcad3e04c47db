import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { schemaOf } from "../../shared/game.ts";
import type { MessageQueue, Recipient } from "../players/messages/message_queue.ts";
import type { RegionEcs } from "../world/region_ecs.ts";
import type { Cursors, RelayedMessage } from "./format.ts";
import type { Geography } from "./geography.ts";

/** How long a message is kept for players who were between two regions. */
const MEMORY_SECONDS = 3;

interface RecentMessage {
  readonly from: number;
  readonly tick: number;
  readonly message: RelayedMessage;
}

/**
 * Gives the players of other regions what this one broadcasts, or sends to an entity's viewers, and its own what they
 * do. A message reaches two regions on different ticks, so a player who crosses says how far it has heard each.
 */
export class Broadcasts {
  readonly #world: RegionEcs;
  readonly #queue: MessageQueue;
  readonly #heard = new Map<number, number>();
  /** Those of players who have crossed. */
  readonly #heardBefore = new WeakMap<Recipient, Cursors>();
  /** Oldest first. */
  readonly #recent: RecentMessage[] = [];
  /** Sent since the last tick's end. */
  readonly #unbatched: RelayedMessage[] = [];

  /** `post` puts a message in the next batch for a region. */
  constructor(
    world: RegionEcs,
    queue: MessageQueue,
    geography: Geography,
    post: (to: number, message: RelayedMessage) => void,
  ) {
    [this.#world, this.#queue] = [world, queue];
    const others = [...world.grid.names.keys()].filter((region) => region !== world.index);
    queue.relay = (envelope, entity) => {
      const about = entity && world.idAt(slotOf(entity));
      const message = { kind: "message", schemaHash: schemaOf(queue.server.game).hash, envelope, about } as const;
      this.#unbatched.push(message);
      for (const to of entity ? geography.regionsOf(geography.audienceOf(slotOf(entity))) : others) post(to, message);
    };
  }

  /** Call it at the end of each tick, before any player leaves. */
  endTick(): void {
    const { index: from, tick, deltaSeconds } = this.#world, recent = this.#recent;
    for (const message of this.#unbatched.splice(0)) recent.push({ from, tick, message });
    this.#heard.set(from, tick);
    const kept = recent.findIndex((one) => (tick - one.tick) * deltaSeconds < MEMORY_SECONDS);
    recent.splice(0, kept < 0 ? recent.length : kept);
  }

  /** Takes all the messages of one batch. */
  take(from: number, tick: number, messages: readonly RelayedMessage[]): void {
    this.#heard.set(from, tick);
    for (const message of messages) {
      this.#recent.push({ from, tick, message });
      this.#enqueue(message, (recipient) => (this.#heardBefore.get(recipient)?.get(from) ?? 0) < tick);
    }
  }

  heardBy(recipient: Recipient): Cursors {
    return latestOf(this.#heard, this.#heardBefore.get(recipient) ?? []);
  }

  /** For a player who has just crossed: sends it what this region has had, and its last had not. */
  catchUp(recipient: Recipient, heard: Cursors): void {
    this.#heardBefore.set(recipient, latestOf(this.#heard, heard));
    for (const { from, tick, message } of this.#recent) {
      if (tick > (heard.get(from) ?? 0)) this.#enqueue(message, (other) => other === recipient);
    }
  }

  #enqueue({ envelope, about, schemaHash }: RelayedMessage, admits: (recipient: Recipient) => boolean): void {
    const entity: Entity | undefined = about === undefined ? undefined : this.#world.withId(about);
    // During an update, this region's clients could not read what another schema wrote.
    if (schemaHash !== schemaOf(this.#queue.server.game).hash || (about !== undefined && entity === undefined)) return;
    this.#queue.addRelayed(envelope, entity, admits);
  }
}

function latestOf(own: Cursors, other: Iterable<[number, number]>): Cursors {
  const latest = new Map(own);
  for (const [region, tick] of other) latest.set(region, Math.max(tick, latest.get(region) ?? 0));
  return latest;
}
