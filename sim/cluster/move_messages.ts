import { isObject } from "../../base/values.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import { schemaOf } from "../../shared/game.ts";
import type { Locator } from "../../shared/service/bus/locator.ts";
import type { SimLinks } from "../../shared/service/bus/sim_links.ts";
import type { Server } from "../api/server.ts";
import type { JournalMessage } from "./move_journal.ts";
import type { MoveMessage } from "./moves.ts";

// Worlds and journals tell each other of moves over the sims' own streams. What is lost is sent again by its writer.

/** Sends to whichever sim has the message's world, or should start it. That may be this one. */
export function sendToWorld({ game, version }: Server, locator: Locator, sims: SimLinks, message: MoveMessage): void {
  locator.locate({ game: game.name, world: message.to }, schemaOf(game).hash, version).then(({ simId }) => {
    if (simId !== undefined) sendToSim(sims, simId, message);
  }, () => {});
}

export function sendToSim(sims: SimLinks, simId: string, message: MoveMessage | JournalMessage): void {
  sims.to(simId).move(pack(toPackable(message)));
}

/** Throws a `MalformedError`. */
export function decodeMoveMessage(bytes: Uint8Array): MoveMessage | JournalMessage {
  const message = fromPackable(unpack(bytes)) as MoveMessage | JournalMessage;
  const isSound = isObject(message) &&
    ("journal" in message || [message.id, message.from, message.to].every((text) => typeof text === "string"));
  if (isSound) return message;
  throw new MalformedError("a message about a move cannot be read");
}
