import { lowestBit } from "../../../proto/arrays.ts";
import type { Sight } from "../sight.ts";
import { HYSTERESIS } from "../view_range.ts";
import type { WorldTracker } from "../world_tracker.ts";
import { REVIEW_TICKS } from "./pacer.ts";

/** One slot in every `REVIEW_TICKS`. */
const REVIEWED_SLOTS = 0x01010101;

/** Decides which entities in range are too small to see: those listed as unsettled from `firstNew` on, and this tick's share. */
export function excludeSmall(
  tracker: WorldTracker,
  sight: Sight,
  reachPerSize: number,
  firstNew: number,
  tick: number,
): void {
  const { details, positions: { index } } = tracker;
  const { range, tooSmall, unsettled } = sight;
  const decide = (slot: number, slack: number): void =>
    sight.setTooSmall(
      slot,
      range.slots.has(slot) && range.distanceTo(index, slot) > details.sizeOf(slot) * reachPerSize + slack,
    );
  for (let i = firstNew, end = unsettled.length; i < end; i++) decide(unsettled.items[i], 0);
  const [{ words }, reviewed] = [range.slots, REVIEWED_SLOTS << (tick & (REVIEW_TICKS - 1))];
  for (let word = 0; word < words.length; word++) {
    if (words[word] === 0) continue;
    const sized = details.store.members.word(word) | tooSmall.word(word);
    for (let bits = words[word] & sized & reviewed; bits !== 0; bits &= bits - 1) {
      const slot = word * 32 + lowestBit(bits);
      decide(slot, tooSmall.has(slot) ? 0 : HYSTERESIS);
    }
  }
}
