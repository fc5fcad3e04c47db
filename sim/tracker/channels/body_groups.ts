import { grown } from "../../../base/arrays.ts";
import type { Subscription } from "./subscription.ts";

const NONE = -1;

/** Finds viewers whose packets have the same body, so that it is written once, and crosses the bus once. */
export class BodyGroups {
  /** For each viewer, by index: the next with the same body, or -1. */
  next: Int32Array<ArrayBuffer> = new Int32Array(0);
  /** For each viewer: 1 if it is the first with its body. */
  leads: Int32Array<ArrayBuffer> = new Int32Array(0);
  /** A hash table of pairs: a key, and the first viewer to have it. A Map would be garbage on every tick. */
  #leaders = new Int32Array(0);
  #lastGroup = 0;

  /** Groups the active viewers, none of whose bodies has been written on this tick. */
  find(viewers: readonly { readonly active: boolean; readonly body: Subscription }[]): void {
    const mask = (4 << (31 - Math.clz32(viewers.length | 1))) - 1;
    const leaders = (this.#leaders = grown(this.#leaders, 2 * (mask + 1))).fill(NONE);
    const next = this.next = grown(this.next, viewers.length), leads = this.leads = grown(this.leads, viewers.length);
    for (let index = 0; index < viewers.length; index++) {
      const { active, body } = viewers[index];
      next[index] = NONE;
      leads[index] = Number(active);
      if (!active) continue;
      const key = body.groupKey;
      let at = key & mask;
      while (leaders[2 * at + 1] !== NONE && leaders[2 * at] !== key) at = (at + 1) & mask;
      const leader = leaders[2 * at + 1];
      if (leader === NONE) {
        leaders[2 * at] = key;
        leaders[2 * at + 1] = index;
      } else if (body.hasSameUpdateAs(viewers[leader].body)) {
        leads[index] = 0;
        next[index] = next[leader];
        next[leader] = index;
      }
    }
  }

  /** A number that no subscription has, and that stays a small integer. */
  newGroup(): number {
    return this.#lastGroup = this.#lastGroup % 2 ** 30 + 1;
  }
}
