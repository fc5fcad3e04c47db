import type { SavesContext } from "../cluster/saves.ts";
import type { Holders } from "./holders.ts";
import type { StoreLink } from "./store_link.ts";

/** What one sim counts of its saves. */
export class SaveStats {
  committedRecords = 0;
  unloadableRecords = 0;
  evictedPlayers = 0;
}

/** What all of a sim's saves share. */
export interface SavesParts extends SavesContext {
  readonly link: StoreLink;
  readonly holders: Holders;
  readonly stats: SaveStats;
  /** Text that no sim has had before, for a row's version or a world's run. */
  nextName(): string;
  /** Whether some other sim has a store that is not this one's. */
  hasOtherStore(): boolean;
}
