import { BitSet, grown } from "../../base/arrays.ts";
import { STANDARD_COMPONENTS } from "../../shared/components/standard.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import type { Server } from "../api/server.ts";
import type { RegionEcs } from "../world/region_ecs.ts";

/** How long a change may wait, of a component that nothing has read on a ghost. */
const UNREAD_SECONDS = 0.5;

/** One store, with its members as they were at `version`. */
interface Followed {
  readonly watcher: Watcher;
  readonly members: BitSet;
  version: number;
}

/**
 * Chooses which writes go to ghosts on a tick. Most of what does not replicate, such as an animal's plans, changes all
 * the time and is read by its own region alone. It would be most of what a border costs.
 */
export class DueWrites {
  readonly #world: RegionEcs;
  /** The engine reads these itself. */
  readonly #prompt: ReadonlySet<ComponentType>;
  readonly #followed = new Map<ComponentStore, Followed>();
  readonly #due = new BitSet();

  constructor(world: RegionEcs, { game, position }: Pick<Server, "game" | "position">) {
    this.#world = world;
    this.#prompt = new Set([...game.components, NetworkId, position.component, ...STANDARD_COMPONENTS]);
  }

  /** Those of some slots whose component has been written, added or removed, if any. They last until the next call. */
  take(store: ComponentStore, among: BitSet): BitSet | undefined {
    let followed = this.#followed.get(store);
    if (!followed) this.#followed.set(store, followed = { watcher: store.watch(), members: new BitSet(), version: -1 });
    const { watcher, members: before } = followed, isDue = !watcher.isEmpty && this.#isDue(store);
    if (!isDue && followed.version === store.version) return undefined;
    followed.version = store.version;
    const now = store.members.words, written = watcher.slots, was = before.words = grown(before.words, now.length);
    const due = this.#due.words = grown(this.#due.words, now.length).fill(0);
    let any = 0;
    for (let word = 0; word < now.length; word++) {
      any |= due[word] = ((now[word] ^ was[word]) | (isDue ? written.word(word) : 0)) & among.word(word);
    }
    was.set(now);
    if (isDue) watcher.clear();
    return any === 0 ? undefined : this.#due;
  }

  #isDue({ component, layout }: ComponentStore): boolean {
    const { tick, deltaSeconds, readOnGhosts } = this.#world;
    return this.#prompt.has(component) || readOnGhosts.has(component.name) || layout.oneShots.length > 0 ||
      tick % Math.ceil(UNREAD_SECONDS / deltaSeconds) === 0;
  }
}
