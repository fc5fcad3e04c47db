import { BitSet, lowestBit } from "../../base/arrays.ts";
import type { Storage } from "../../shared/ecs/storage.ts";
import type { PredictionRule } from "../api/prediction_rules.ts";
import type { InterestSet } from "./interest/interest_set.ts";
import type { SpatialIndex } from "./interest/spatial_index.ts";

/** So that an entity at the edge does not pass back and forth. */
const STAY_FACTOR = 1.1;

/** The slots that the server's rules have one client predict. */
export class RuledPrediction {
  readonly slots = new BitSet();
  readonly #rules: readonly { readonly members: BitSet | undefined; readonly within: number | undefined }[];

  constructor(rules: readonly PredictionRule[], storage: Storage) {
    this.#rules = rules.map(({ component, within }) => ({
      members: component && storage.storeOf(component).members,
      within,
    }));
  }

  /** Call it once the viewer's interest set is up to date. `onChange` is told of each slot that is in view and has changed. */
  update({ seen, range }: InterestSet, index: SpatialIndex, onChange: (slot: number) => void): void {
    const { slots } = this;
    for (let word = 0; word < seen.words.length; word++) {
      const [visible, before] = [seen.words[word], slots.word(word)];
      let after = 0;
      for (const { members, within } of visible === 0 ? [] : this.#rules) {
        const fitting = members ? visible & members.word(word) : visible;
        if (within === undefined) after |= fitting;
        for (let bits = fitting & ~after; bits !== 0; bits &= bits - 1) {
          const bit = bits & -bits, reach = within! * (before & bit ? STAY_FACTOR : 1);
          if (range.distanceTo(index, word * 32 + lowestBit(bits)) <= reach) after |= bit;
        }
      }
      if (after === before) continue;
      slots.addWord(word, 0);
      slots.words[word] = after;
      for (let bits = (after ^ before) & visible; bits !== 0; bits &= bits - 1) onChange(word * 32 + lowestBit(bits));
    }
  }
}
