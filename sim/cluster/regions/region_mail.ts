import type { GhostUpdate } from "../../regions/format.ts";
import type { RegionMessage } from "./region_link.ts";
import type { Introduction } from "./region_start.ts";

/** What a region says of itself with each message. */
export interface MailSender extends Omit<Introduction, "knowsAsker" | "wasWhole"> {
  readonly columnsHash: number;
  readonly readOnGhosts: readonly string[];
}

/** What passes between two regions' sims. */
export type RegionMail =
  & { readonly to: string; readonly from: number }
  & (
    | { readonly sender: MailSender; readonly message: RegionMessage }
    | { readonly playerId: number; readonly fromClient: Uint8Array }
  );

// Mail travels as lists, since the names of its fields would take most of the time to pack and unpack it. Sims of two
// releases may run side by side, so add to a list only at its end.

export type MailList = ReturnType<typeof mailToList>;

/** It leaves out the ghosts' columns, which go beside it. */
export function mailToList(mail: RegionMail) {
  if ("playerId" in mail) return ["client", mail.to, mail.from, mail.playerId, mail.fromClient] as const;
  const { worldId, originTick, lastId, lastPlayerId, columnsHash, readOnGhosts } = mail.sender;
  const { tick, run, number, ghosts, players, batches, taken, saved, wantsEverything } = mail.message;
  return [
    "region",
    mail.to,
    mail.from,
    [worldId, originTick, lastId, lastPlayerId, columnsHash, readOnGhosts],
    [tick, run, number, ghosts && ghostsToList(ghosts), players, batches, taken, saved, wantsEverything],
  ] as const;
}

export function mailFromList(list: MailList, columns: Uint8Array): RegionMail {
  const [, to, from] = list;
  if (list[0] === "client") return { to, from, playerId: list[3], fromClient: list[4] };
  const [worldId, originTick, lastId, lastPlayerId, columnsHash, readOnGhosts] = list[3];
  const [tick, run, number, ghostList, players, batches, taken, saved, wantsEverything] = list[4];
  const ghosts = ghostList && ghostsFromList(ghostList, columns);
  return {
    to,
    from,
    sender: { worldId, originTick, lastId, lastPlayerId, columnsHash, readOnGhosts },
    message: { tick, run, number, ghosts, players, batches, taken, saved, wantsEverything },
  };
}

function ghostsToList({ isFull, entered, rows, whereabouts, snapped, hasOneShots, released, died }: GhostUpdate) {
  const rowLists = rows.map(({ component, count, objects, removed }) => [component, count, objects, removed] as const);
  return [isFull, entered, rowLists, whereabouts, snapped, hasOneShots, released, died] as const;
}

function ghostsFromList(list: ReturnType<typeof ghostsToList>, columns: Uint8Array): GhostUpdate {
  const [isFull, entered, rowLists, whereabouts, snapped, hasOneShots, released, died] = list;
  const rows = rowLists.map(([component, count, objects, removed]) => ({ component, count, objects, removed }));
  return { isFull, entered, rows, columns, whereabouts, snapped, hasOneShots, released, died };
}
