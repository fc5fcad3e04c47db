import { type IntList, lowestBit } from "../../../proto/arrays.ts";
import type { Sight } from "../sight.ts";
import { HYSTERESIS } from "../view_range.ts";
import type { WorldTracker } from "../world_tracker.ts";
import { REVIEW_TICKS } from "./pacer.ts";

/** One slot in every `REVIEW_TICKS`. */
const REVIEWED_SLOTS = 0x01010101;

/** Decides which entities in range are too small to see: those that have just crossed its edge, and this tick's share. */
export function excludeSmall(
  tracker: WorldTracker,
  sight: Sight,
  reachPerSize: number,
  crossed: IntList,
  tick: number,
): void {
  const { details, positions: { index } } = tracker;
  const { range } = sight;
  const decide = (slot: number, slack: number): void =>
    sight.set(
      "tooSmall",
      slot,
      range.has(slot) && range.distanceTo(index, slot) > details.sizeOf(slot) * reachPerSize + slack,
    );
  for (let i = 0; i < crossed.length; i++) decide(crossed.items[i], 0);
  const [{ words }, reviewed] = [range, REVIEWED_SLOTS << (tick & (REVIEW_TICKS - 1))];
  for (let word = 0; word < words.length; word++) {
    if (words[word] === 0) continue;
    const tooSmall = sight.exceptions?.tooSmall.word(word) ?? 0;
    const sized = details.store.members.word(word) | tooSmall;
    for (let bits = words[word] & sized & reviewed; bits !== 0; bits &= bits - 1) {
      const slot = word * 32 + lowestBit(bits);
      decide(slot, tooSmall & (1 << slot) ? 0 : HYSTERESIS);
    }
  }
}
