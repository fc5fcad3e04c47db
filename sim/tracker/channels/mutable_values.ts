import type { ComponentStore } from "../../../shared/ecs/component_store.ts";

/** In words of 32 slots. A store that is no larger is checked whole on every tick. */
const LEAST_WORDS_PER_TICK = 4;

/**
 * Finds changes made in place to values such as bytes. To get one from the world counts as writing it, but a game may
 * keep it and change it later. So every row also counts as written once in each `periodTicks`.
 */
export function recheckMutableValues(store: ComponentStore, tick: number, periodTicks: number): void {
  const { words } = store.members;
  const share = Math.max(LEAST_WORDS_PER_TICK, Math.ceil(words.length / periodTicks));
  const first = tick % Math.ceil(words.length / share) * share;
  for (let word = first; word < Math.min(words.length, first + share); word++) store.markWord(word, words[word]);
}
