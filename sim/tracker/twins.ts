import type { KnownSet } from "../../proto/chain/known_set.ts";
import { mix } from "../../proto/hash.ts";
import type { Feed } from "./feed.ts";
import type { Viewer } from "./viewer.ts";

const NONE = -1;

/** Finds viewers whose packets have the same body, so that it is written once, and crosses the bus once. */
export class Twins {
  /** For each viewer, by index: the next with the same body, or -1. */
  readonly next: number[] = [];
  /** For each viewer: whether it is the first with its body. */
  readonly leads: boolean[] = [];
  readonly #leaderByKey = new Map<number, number>();
  #lastGroup = 0;

  /** Groups the active viewers. Their feeds must be between `beginPacket` and `endPacket`. */
  find(viewers: readonly Viewer[]): void {
    this.#leaderByKey.clear();
    for (let index = 0; index < viewers.length; index++) {
      this.next[index] = NONE;
      this.leads[index] = viewers[index].active;
      if (!viewers[index].active) continue;
      const feed = viewers[index].feeds[0];
      const key = keyOf(feed.known);
      const leader = this.#leaderByKey.get(key);
      if (leader === undefined) this.#leaderByKey.set(key, index);
      else if (sameBlock(feed, viewers[leader].feeds[0])) {
        this.leads[index] = false;
        this.next[index] = this.next[leader];
        this.next[leader] = index;
      }
    }
    for (let leader = 0; leader < viewers.length; leader++) {
      if (!this.leads[leader]) continue;
      this.#lastGroup++;
      for (let twin = leader; twin !== NONE; twin = this.next[twin]) viewers[twin].feeds[0].twinGroup = this.#lastGroup;
    }
  }
}

function keyOf({ fingerprint, drops, joins }: KnownSet): number {
  let key = mix(fingerprint, drops.length);
  for (let i = 0; i < joins.length; i++) key = mix(key, joins.items[i]);
  return key;
}

/** A hash only suggests it. Last tick's twins need no comparing of their whole lists, which a crowd could not afford. */
function sameBlock(a: Feed, b: Feed): boolean {
  return a.known.drops.equals(b.known.drops) && a.known.joins.equals(b.known.joins) &&
    a.known.switches.equals(b.known.switches) &&
    (a.twinGroup === b.twinGroup || a.known.chains.equals(b.known.chains));
}
