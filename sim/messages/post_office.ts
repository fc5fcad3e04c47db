import { FROM_SIM } from "../../proto/batch.ts";
import { decodeEnvelope } from "../../proto/envelope.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { type Resource, simResource } from "../../shared/ecs/resource.ts";
import { type System, system } from "../../shared/ecs/system.ts";
import { indexByNetworkId } from "../../shared/frames/network_index.ts";
import { schemaOf } from "../../shared/game.ts";
import { EnvelopeWriter } from "../../shared/messages/envelope_writer.ts";
import type { MessageType, RequestType } from "../../shared/messages/message.ts";
import type { Server } from "../server.ts";
import { QueueUpdate } from "../tracker/systems/groups.ts";
import type { Viewer } from "../tracker/viewer.ts";
import type { WorldTracker } from "../tracker/world_tracker.ts";
import { indexHandlers, type MessageHandler } from "./handlers.ts";
import type { Mailbox } from "./mailbox.ts";

const MAX_POSTS_PER_TICK = 1 << 17;
const UNVETTED = "its viewers are unknown, since a system that decides them has thrown";

/** The viewers of an entity. If that dies while they have messages coming, those who saw it are noted. */
interface Viewers {
  readonly entity: Entity;
  /** Null if it died while they were unknown. */
  witnesses?: ReadonlySet<Viewer> | null;
}

/** Whom an envelope is for. */
type Address = Mailbox | "everyone" | Viewers;

interface Posted {
  readonly envelope: Uint8Array;
  readonly address: Address;
}

/** One world's messages. All that it sends waits in one queue until the tick's views are settled, and so keeps its order. */
export class PostOffice {
  readonly writer: EnvelopeWriter;
  readonly handlers: ReadonlyMap<number, MessageHandler>;
  readonly mailboxes = new Set<Mailbox>();
  /** The entities that each envelope refers to, if any. */
  readonly references = new WeakMap<Uint8Array, readonly Entity[]>();
  /** For what was written in another sim. */
  readonly fromNetworkId: EntityMap;
  /** Whether the world is about to go to another sim, to which clients then send again what it has not taken. */
  isWindingDown = false;
  /** Whether it has gone. */
  isHandedOver = false;
  readonly #tracker: WorldTracker;
  readonly #log: (message: string, type: MessageType | RequestType, error: unknown) => void;
  readonly #queue: Posted[] = [];
  /** Those in the queue, by NetworkId. */
  readonly #viewers = new Map<number, Viewers>();
  /** The NetworkIds of what has died since the last packets. Clients are still drawing those. */
  readonly #dying = new Map<Entity, Entity>();
  /** What the writer has been asked for since the last post. */
  readonly #named: Entity[] = [];

  constructor(
    readonly server: Server,
    readonly world: Ecs,
    tracker: WorldTracker,
    log: (message: string, type: MessageType | RequestType, error: unknown) => void,
  ) {
    this.#tracker = tracker;
    this.#log = log;
    this.fromNetworkId = indexByNetworkId(world);
    this.writer = new EnvelopeWriter(server.game, FROM_SIM.envelopeBytes, (entity) => {
      tracker.noticeSpawnsAndDeaths();
      this.#named.push(entity);
      return world.storage.toNetworkId(entity) ?? this.#dying.get(entity) ?? null;
    });
    this.handlers = indexHandlers(server.game, server.handlers);
    if (server.game.messages.length > 0) tracker.onDeath = (entity, networkId) => this.#noteDeath(entity, networkId);
  }

  /** Whether a message waits for the next tick to tell who sees its entity. */
  get awaitsViews(): boolean {
    return this.#viewers.size > 0;
  }

  /** For what went wrong in handling a message. */
  report(type: MessageType | RequestType, error: unknown): void {
    this.#log("a message was not handled", type, error);
  }

  /** The address of those who see an entity. Undefined if it does not replicate. */
  viewersOf(entity: Entity): Viewers | undefined {
    this.#tracker.noticeSpawnsAndDeaths();
    const networkId = this.world.storage.toNetworkId(entity);
    if (networkId === null) return undefined;
    if (!this.#viewers.has(networkId)) this.#viewers.set(networkId, { entity });
    return this.#viewers.get(networkId);
  }

  /** `envelope` must be the last that the writer made. */
  post(envelope: Uint8Array, address: Address): void {
    if (this.#named.length > 0) this.references.set(envelope, this.#named.splice(0));

    if (this.isHandedOver) return this.#reportUnsent(envelope, "another sim has this world now");
    if (isMailbox(address) && address.hasMoved) {
      return this.#reportUnsent(envelope, "the player has moved to another world");
    }

    if (this.#queue.length === MAX_POSTS_PER_TICK) {
      throw new RangeError(`A world may send at most ${MAX_POSTS_PER_TICK} messages a tick`);
    }
    this.#queue.push({ envelope, address });
  }

  /** Puts each envelope in the outboxes of those that it is for. Unless it `isFinal`, some may wait for the next tick. */
  sort(isFinal = false): void {
    this.#tracker.noticeSpawnsAndDeaths();
    if (this.#dying.size > 0) this.#dying.clear();
    if (this.#queue.length === 0) return;
    let count = 0;
    for (const { envelope, address } of this.#queue) {
      if (isMailbox(address)) address.deliver(envelope);
      else if (!this.#isUndecided(address)) {
        for (const mailbox of this.mailboxes) if (this.#isFor(mailbox, address)) mailbox.deliver(envelope);
      } else if (!isFinal && this.#tracker.vetting.isWorthAwaiting) break;
      else this.#reportUnsent(envelope, UNVETTED);
      count++;
    }
    this.#queue.splice(0, count);
    if (this.#queue.length === 0 && this.#viewers.size > 0) this.#viewers.clear();
  }

  /** Gives a player who is leaving what was waiting for it. */
  dismiss(mailbox: Mailbox): void {
    this.#tracker.noticeSpawnsAndDeaths();
    this.mailboxes.delete(mailbox);

    for (const { envelope, address } of this.#queue) {
      if (this.#isUndecided(address)) this.#reportUnsent(envelope, UNVETTED);
      else if (this.#isFor(mailbox, address)) mailbox.deliver(envelope);
    }
  }

  #isUndecided(address: Address): boolean {
    if (address === "everyone" || isMailbox(address)) return false;
    return address.witnesses === undefined ? !this.#tracker.vetting.passed : address.witnesses === null;
  }

  #isFor(mailbox: Mailbox, address: Address): boolean {
    if (address === "everyone" || isMailbox(address)) return address === "everyone" || address === mailbox;
    const { viewer } = mailbox;
    return viewer.blind || (address.witnesses?.has(viewer) ?? viewer.sees(slotOf(address.entity)));
  }

  #noteDeath(entity: Entity, networkId: number): void {
    if (this.#tracker.clientsNameEntities) this.#dying.set(entity, networkId as Entity);
    const address = this.#viewers.get(networkId);
    if (address === undefined) return;
    const { viewers, vetting } = this.#tracker;
    address.witnesses = vetting.passed ? new Set(viewers.filter((viewer) => viewer.sees(slotOf(entity)))) : null;
  }

  #reportUnsent(envelope: Uint8Array, cause: string): void {
    const { game } = this.server;
    const { index } = decodeEnvelope(schemaOf(game).messages, envelope, () => null);
    this.#log("a message was not sent", game.messages[index], new Error(cause));
  }
}

function isMailbox(address: Address): address is Mailbox {
  return address !== "everyone" && "deliver" in address;
}

export const Post: Resource<PostOffice> = simResource("Sending messages");

/** Runs before a game's own systems. */
export const HandleMessages: System = system("HandleMessages", (world) => {
  const { mailboxes, server } = world.resource(Post);
  if (server.game.messages.length === 0) return;
  for (const mailbox of mailboxes) {
    mailbox.handleInbox();
    mailbox.requests.expire();
  }
});

/** Last in step 7. */
export const QueueMessages: System = system("QueueMessages", (world) => world.resource(Post).sort(), {
  group: QueueUpdate,
});
