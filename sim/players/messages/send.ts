import type { Fields } from "../../../proto/fields/field.ts";
import type { Entity } from "../../../shared/ecs/entity.ts";
import type { World } from "../../../shared/ecs/world.ts";
import type { MessageType, Payload } from "../../../shared/messages/message.ts";
import { OutgoingMessages } from "./message_queue.ts";

/** Sends a message to every player in the world, with this tick's state. */
export function broadcast<F extends Fields>(world: World, type: MessageType<F>, values?: Payload<NoInfer<F>>): void {
  const queue = world.resource(OutgoingMessages);
  queue.add(queue.writer.message(type, values), "everyone");
}

/** Sends a message to those who see the entity on this tick. If it is despawned afterwards, those who saw it get it. */
export function sendToViewers<F extends Fields>(
  world: World,
  entity: Entity,
  type: MessageType<F>,
  values?: Payload<NoInfer<F>>,
): void {
  const queue = world.resource(OutgoingMessages);
  const envelope = queue.writer.message(type, values);
  if (!world.isAlive(entity)) {
    throw new Error(
      `Cannot send ${type.name} to the viewers of entity ${entity}: it is gone. Send it before despawning`,
    );
  }
  const viewers = queue.viewersOf(entity);
  if (viewers) queue.add(envelope, viewers);
}
