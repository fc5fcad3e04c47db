import { FROM_SIM } from "../../../proto/batch.ts";
import { decodeEnvelope } from "../../../proto/envelope.ts";
import type { EntityMap } from "../../../proto/fields/entity.ts";
import type { Ecs } from "../../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../../shared/ecs/entity.ts";
import { type Resource, simResource } from "../../../shared/ecs/resource.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { indexByNetworkId } from "../../../shared/frames/network_index.ts";
import { schemaOf } from "../../../shared/game.ts";
import { EnvelopeWriter } from "../../../shared/messages/envelope_writer.ts";
import type { MessageType, RequestType } from "../../../shared/messages/message.ts";
import type { Requests } from "../../../shared/messages/requests.ts";
import type { Log } from "../../../shared/service/log.ts";
import { QueueUpdate } from "../../api/groups.ts";
import { indexHandlers, type MessageHandler } from "../../api/handlers.ts";
import type { Server } from "../../api/server.ts";
import type { Viewer } from "../../tracker/viewer.ts";
import type { WorldTracker } from "../../tracker/world_tracker.ts";

const MAX_MESSAGES_PER_TICK = 1 << 17;
const EVERYONE: RecipientFilter = () => true;
const UNVETTED = "its viewers are unknown, since a system that decides them has thrown";

/** One player, as the queue needs it. */
export interface Recipient {
  readonly viewer: Viewer;
  readonly requests: Requests;
  /** Whether it has gone to another world, with all that it held. */
  readonly hasMoved: boolean;
  deliver(envelope: Uint8Array): void;
  handleInbox(): void;
}

/** The viewers of an entity. If that dies while they have messages coming, those who saw it are noted. */
interface Viewers {
  readonly entity: Entity;
  /** Null if it died while they were unknown. */
  witnesses?: ReadonlySet<Viewer> | null;
}

/** Whom an envelope is for. */
type Addressee = Recipient | "everyone" | Viewers;

interface QueuedMessage {
  readonly envelope: Uint8Array;
  readonly addressee: Addressee;
  /** Leaves out those who have had it in another region. */
  readonly admits?: RecipientFilter;
}

export type RecipientFilter = (recipient: Recipient) => boolean;

/** One world's messages. All that it sends waits in one queue until the tick's views are settled, and so keeps its order. */
export class MessageQueue {
  readonly writer: EnvelopeWriter;
  readonly handlers: ReadonlyMap<number, MessageHandler>;
  readonly recipients = new Map<Viewer, Recipient>();
  /** The entities that each envelope refers to, if any. */
  readonly references = new WeakMap<Uint8Array, readonly Entity[]>();
  /** For what was written in another sim. */
  readonly fromNetworkId: EntityMap;
  /** Whether the world is about to go to another sim, to which clients then send again what it has not taken. */
  isWindingDown = false;
  /** Whether it has gone. */
  isHandedOver = false;
  /** In a region: told of each message to everyone, or to an entity's viewers, since others have players too. */
  relay: ((envelope: Uint8Array, about: Entity | undefined) => void) | undefined;
  readonly #tracker: WorldTracker;
  readonly #log: Pick<Log, "error">;
  readonly #queue: QueuedMessage[] = [];
  /** Those in the queue, by NetworkId. */
  readonly #viewers = new Map<number, Viewers>();
  /** The NetworkIds of what has died since the last packets. Clients are still drawing those. */
  readonly #dying = new Map<Entity, Entity>();
  /** What the writer has been asked for since the last `add`. */
  readonly #named: Entity[] = [];

  constructor(
    readonly server: Pick<Server, "game" | "handlers" | "maxMessagesPerSecond">,
    readonly world: Ecs,
    tracker: WorldTracker,
    log: Pick<Log, "error">,
  ) {
    this.#tracker = tracker;
    this.#log = log;
    this.fromNetworkId = indexByNetworkId(world);
    this.writer = new EnvelopeWriter(server.game, FROM_SIM.envelopeBytes, (entity) => {
      tracker.scene.noticeSpawnsAndDeaths();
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

  /** Whether any handler is still at work on a request. */
  get isAnswering(): boolean {
    return this.recipients.values().some(({ requests }) => requests.answering.size > 0);
  }

  /** For what went wrong in handling a message. */
  report(type: MessageType | RequestType, err: unknown): void {
    this.#log.error({ type: type.name, err }, "a message was not handled");
  }

  /** The addressee of those who see an entity. Undefined if it does not replicate. */
  viewersOf(entity: Entity): Viewers | undefined {
    this.#tracker.scene.noticeSpawnsAndDeaths();
    const networkId = this.world.storage.toNetworkId(entity);
    if (networkId === null) return undefined;
    if (!this.#viewers.has(networkId)) this.#viewers.set(networkId, { entity });
    return this.#viewers.get(networkId);
  }

  /** `envelope` must be the last that the writer made. */
  add(envelope: Uint8Array, addressee: Addressee): void {
    if (this.#named.length > 0) this.references.set(envelope, this.#named.splice(0));

    if (this.isHandedOver) return this.#reportUnsent(envelope, "another sim has this world now");
    if (isRecipient(addressee) && addressee.hasMoved) {
      return this.#reportUnsent(envelope, "the player has moved to another world");
    }

    if (this.#queue.length === MAX_MESSAGES_PER_TICK) {
      throw new RangeError(`A world may send at most ${MAX_MESSAGES_PER_TICK} messages a tick`);
    }
    this.#queue.push({ envelope, addressee });
    if (this.relay && !isRecipient(addressee)) {
      this.relay(envelope, addressee === "everyone" ? undefined : addressee.entity);
    }
  }

  /** For a message of another region: to everyone, or to the viewers of an entity. */
  addRelayed(envelope: Uint8Array, about: Entity | undefined, admits: RecipientFilter): void {
    const addressee = about === undefined ? "everyone" : this.viewersOf(about);
    if (addressee) this.#queue.push({ envelope, addressee, admits });
  }

  /** Puts each envelope in the outboxes of those that it is for. Unless it `isFinal`, some may wait for the next tick. */
  distribute(isFinal = false): void {
    this.#tracker.scene.noticeSpawnsAndDeaths();
    if (this.#dying.size > 0) this.#dying.clear();
    if (this.#queue.length === 0) return;
    let count = 0;
    for (const { envelope, addressee, admits = EVERYONE } of this.#queue) {
      if (isRecipient(addressee)) addressee.deliver(envelope);
      else if (addressee === "everyone") {
        for (const recipient of this.recipients.values()) if (admits(recipient)) recipient.deliver(envelope);
      } else if (!this.#isUndecided(addressee)) this.#deliverToViewers(envelope, addressee, admits);
      else if (!isFinal && this.#tracker.vetting.isWorthAwaiting) break;
      else this.#reportUnsent(envelope, UNVETTED);
      count++;
    }
    this.#queue.splice(0, count);
    if (this.#queue.length === 0 && this.#viewers.size > 0) this.#viewers.clear();
  }

  /** Gives a player who is leaving what was waiting for it. */
  dismiss(recipient: Recipient): void {
    this.#tracker.scene.noticeSpawnsAndDeaths();
    this.recipients.delete(recipient.viewer);

    for (const { envelope, addressee, admits = EVERYONE } of this.#queue) {
      if (this.#isUndecided(addressee)) this.#reportUnsent(envelope, UNVETTED);
      else if (this.#isFor(recipient, addressee) && admits(recipient)) recipient.deliver(envelope);
    }
  }

  #deliverToViewers(envelope: Uint8Array, { entity, witnesses }: Viewers, admits: RecipientFilter): void {
    const deliver = (viewer: Viewer): void => {
      const recipient = this.recipients.get(viewer);
      if (recipient && admits(recipient)) recipient.deliver(envelope);
    };
    for (const viewer of witnesses ?? this.#tracker.viewersOf(slotOf(entity))) {
      if (!viewer.untracked) deliver(viewer);
    }
    for (const viewer of this.#tracker.inactiveViewers) {
      if (viewer.untracked) deliver(viewer);
    }
  }

  #isUndecided(addressee: Addressee): boolean {
    if (addressee === "everyone" || isRecipient(addressee)) return false;
    return addressee.witnesses === undefined ? !this.#tracker.vetting.passed : addressee.witnesses === null;
  }

  #isFor(recipient: Recipient, addressee: Addressee): boolean {
    if (addressee === "everyone" || isRecipient(addressee)) return addressee === "everyone" || addressee === recipient;
    const { viewer } = recipient;
    return viewer.untracked || (addressee.witnesses?.has(viewer) ?? viewer.sees(slotOf(addressee.entity)));
  }

  #noteDeath(entity: Entity, networkId: number): void {
    if (this.#tracker.clientsNameEntities) this.#dying.set(entity, networkId as Entity);
    const addressee = this.#viewers.get(networkId);
    if (addressee === undefined) return;
    addressee.witnesses = this.#tracker.vetting.passed ? new Set(this.#tracker.viewersOf(slotOf(entity))) : null;
  }

  #reportUnsent(envelope: Uint8Array, cause: string): void {
    const { game } = this.server;
    const { index } = decodeEnvelope(schemaOf(game).messages, envelope, () => null);
    this.#log.error({ type: game.messages[index].name, err: new Error(cause) }, "a message was not sent");
  }
}

function isRecipient(addressee: Addressee): addressee is Recipient {
  return addressee !== "everyone" && "deliver" in addressee;
}

export const OutgoingMessages: Resource<MessageQueue> = simResource("Sending messages");

/** Runs before a game's own systems. */
export const HandleMessages: System = system("HandleMessages", (world) => {
  const { recipients, server } = world.resource(OutgoingMessages);
  if (server.game.messages.length === 0) return;
  for (const recipient of recipients.values()) {
    recipient.handleInbox();
    recipient.requests.expire();
  }
});

/** Last in step 7. */
export const QueueMessages: System = system("QueueMessages", (world) => world.resource(OutgoingMessages).distribute(), {
  group: QueueUpdate,
});
