import { BitSet, type IntList, lowestBit } from "../../base/arrays.ts";
import { STANDARD_COMPONENTS } from "../../shared/components/standard.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import type { Server } from "../api/server.ts";
import type { RegionEcs } from "../world/region_ecs.ts";

/** How long a change may wait, of a component that nothing has read on a ghost. */
const UNREAD_SECONDS = 0.5;

/**
 * Chooses which writes go to ghosts on a tick. Most of what does not replicate, such as an animal's plans, changes all
 * the time and is read by its own region alone. It would be most of what a border costs.
 */
export class DueWrites {
  readonly #world: RegionEcs;
  /** The engine reads these itself. */
  readonly #prompt: ReadonlySet<ComponentType>;
  readonly #followed = new Map<ComponentStore, { readonly watcher: Watcher; readonly members: BitSet }>();

  constructor(world: RegionEcs, { game, position }: Pick<Server, "game" | "position">) {
    this.#world = world;
    this.#prompt = new Set([...game.components, game.input, NetworkId, position.component, ...STANDARD_COMPONENTS]);
  }

  /** Appends those of some slots whose component has been written, added or removed. Call it on every tick. */
  collect(store: ComponentStore, among: BitSet, slots: IntList): void {
    if (!this.#followed.has(store)) this.#followed.set(store, { watcher: store.watch(), members: new BitSet() });
    const { watcher, members: before } = this.#followed.get(store)!,
      { words } = store.members,
      isDue = this.#isDue(store);
    if (isDue) watcher.drainInto(slots, among);
    for (let word = 0; word < words.length; word++) {
      const changed = words[word] ^ before.word(word);
      if (changed === 0) continue;
      before.addWord(word, 0);
      before.words[word] = words[word];
      for (let bits = isDue ? 0 : changed & among.word(word); bits !== 0; bits &= bits - 1) {
        slots.push(32 * word + lowestBit(bits));
      }
    }
  }

  #isDue({ component, layout }: ComponentStore): boolean {
    const { tick, deltaSeconds, readOnGhosts } = this.#world;
    return this.#prompt.has(component) || readOnGhosts.has(component.name) || layout.oneShots.length > 0 ||
      tick % Math.ceil(UNREAD_SECONDS / deltaSeconds) === 0;
  }
}
