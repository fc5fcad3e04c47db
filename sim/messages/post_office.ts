import { FROM_SIM } from "../../proto/batch.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { type Resource, simResource } from "../../shared/ecs/resource.ts";
import { type System, system } from "../../shared/ecs/system.ts";
import { EnvelopeWriter } from "../../shared/messages/envelope_writer.ts";
import type { MessageType, RequestType } from "../../shared/messages/message.ts";
import type { Server } from "../server.ts";
import { QueueUpdate } from "../tracker/systems/groups.ts";
import { indexHandlers, type MessageHandler } from "./handlers.ts";
import type { Mailbox } from "./mailbox.ts";

const MAX_POSTS_PER_TICK = 1 << 17;

/** Whom an envelope is for: one player, all, or the viewers of an entity. */
type Address = Mailbox | "everyone" | { readonly entity: Entity; readonly networkId: number };

/** One world's messages. All that it sends waits in one queue until the tick's views are settled, and so keeps its order. */
export class PostOffice {
  readonly writer: EnvelopeWriter;
  readonly handlers: ReadonlyMap<number, MessageHandler>;
  readonly mailboxes = new Set<Mailbox>();
  readonly #queue: { envelope: Uint8Array; address: Address }[] = [];

  /** `report` is told of what went wrong in handling a message. */
  constructor(
    readonly server: Server,
    readonly world: Ecs,
    readonly report: (type: MessageType | RequestType, error: unknown) => void,
  ) {
    this.writer = new EnvelopeWriter(server.game, FROM_SIM.envelopeBytes, world.storage.toNetworkId);
    this.handlers = indexHandlers(server.game, server.handlers);
  }

  post(envelope: Uint8Array, address: Address): void {
    if (this.#queue.length === MAX_POSTS_PER_TICK) {
      throw new RangeError(`A world may send at most ${MAX_POSTS_PER_TICK} messages a tick`);
    }
    this.#queue.push({ envelope, address });
  }

  /** Puts each envelope in the outboxes of those that it is for. */
  sort(): void {
    if (this.#queue.length === 0) return;
    for (const { envelope, address } of this.#queue.splice(0)) {
      if (address !== "everyone" && "deliver" in address) address.deliver(envelope);
      else {
        for (const mailbox of this.mailboxes) {
          if (address === "everyone" || this.#sees(mailbox, address.entity, address.networkId)) {
            mailbox.deliver(envelope);
          }
        }
      }
    }
  }

  /** An entity that died on this tick is still known to those who are about to see it go. */
  #sees({ viewer }: Mailbox, entity: Entity, networkId: number): boolean {
    if (viewer.blind) return true;
    const replicates = this.world.storage.toNetworkId(entity) === networkId;
    return replicates ? viewer.sight.seen.has(slotOf(entity)) : viewer.body.positionOf(networkId) >= 0;
  }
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
