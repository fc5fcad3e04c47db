import { lowestBit } from "../../../base/arrays.ts";
import type { InterestSet } from "./interest_set.ts";
import type { Scene } from "./scene.ts";
import { HYSTERESIS } from "./view_range.ts";

/** Each entity's size is judged again once in this many ticks. */
const REVIEW_TICKS = 8;
/** One slot in every `REVIEW_TICKS`. */
const REVIEWED_SLOTS = 0x01010101;

/** Decides whether an entity is too small to see from where it is, or from `slack` blocks nearer. */
export function judgeSize(
  { details, positions }: Scene,
  interest: InterestSet,
  reachPerSize: number,
  slot: number,
  slack: number,
): void {
  const reach = details.sizeOf(slot) * reachPerSize + slack;
  interest.set("tooSmall", slot, interest.range.has(slot) && interest.range.distanceTo(positions.index, slot) > reach);
}

/** Judges this tick's share of what is in range again. */
export function reviewSizes(scene: Scene, interest: InterestSet, reachPerSize: number, tick: number): void {
  const { words } = interest.range;
  const reviewed = REVIEWED_SLOTS << (tick & (REVIEW_TICKS - 1));
  for (let word = 0; word < words.length; word++) {
    if (words[word] === 0) continue;
    const tooSmall = interest.exceptions?.tooSmall.word(word) ?? 0;
    const sized = scene.details.store.members.word(word) | tooSmall;
    for (let bits = words[word] & sized & reviewed; bits !== 0; bits &= bits - 1) {
      judgeSize(scene, interest, reachPerSize, word * 32 + lowestBit(bits), tooSmall & bits & -bits ? 0 : HYSTERESIS);
    }
  }
}
