import { lowestBit } from "../../../base/arrays.ts";
import type { Sight } from "../sight.ts";
import { HYSTERESIS } from "../view_range.ts";
import type { WorldTracker } from "../world_tracker.ts";
import { REVIEW_TICKS } from "./pacer.ts";

/** One slot in every `REVIEW_TICKS`. */
const REVIEWED_SLOTS = 0x01010101;

/** Decides whether an entity is too small to see from where it is, or from `slack` blocks nearer. */
export function judgeSize(
  { details, positions }: WorldTracker,
  sight: Sight,
  reachPerSize: number,
  slot: number,
  slack: number,
): void {
  const reach = details.sizeOf(slot) * reachPerSize + slack;
  sight.set("tooSmall", slot, sight.range.has(slot) && sight.range.distanceTo(positions.index, slot) > reach);
}

/** Judges this tick's share of what is in range again. */
export function reviewSizes(tracker: WorldTracker, sight: Sight, reachPerSize: number, tick: number): void {
  const { words } = sight.range;
  const reviewed = REVIEWED_SLOTS << (tick & (REVIEW_TICKS - 1));
  for (let word = 0; word < words.length; word++) {
    if (words[word] === 0) continue;
    const tooSmall = sight.exceptions?.tooSmall.word(word) ?? 0;
    const sized = tracker.details.store.members.word(word) | tooSmall;
    for (let bits = words[word] & sized & reviewed; bits !== 0; bits &= bits - 1) {
      judgeSize(tracker, sight, reachPerSize, word * 32 + lowestBit(bits), tooSmall & bits & -bits ? 0 : HYSTERESIS);
    }
  }
}
