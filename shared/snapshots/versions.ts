import { grown, IntList } from "../../base/arrays.ts";
import { definitionOf } from "../ecs/component.ts";
import type { ComponentStore, Watcher } from "../ecs/component_store.ts";
import { type Resource, resource } from "../ecs/resource.ts";
import type { Storage } from "../ecs/storage.ts";

interface Track {
  readonly watcher: Watcher;
  /** By slot: the first version to have its last write. */
  writtenIn: Float64Array<ArrayBuffer>;
}

export function serializedStores({ stores }: Storage): ComponentStore[] {
  return [...stores.values()].filter(({ component }) => definitionOf(component).shouldSerialize);
}

/** Numbers a world's snapshots, and knows which was the first to have each write. It starts with the first snapshot. */
export class VersionLog {
  latest = 0;
  /** The version, in the world that it came from, of the last snapshot that was put into this one. */
  applied: number | undefined;
  readonly #tracks = new Map<ComponentStore, Track>();
  readonly #slots = new IntList();

  /** Ends a version, and returns its number. */
  close(storage: Storage): number {
    const version = ++this.latest;
    const slots = this.#slots;
    for (const store of serializedStores(storage)) {
      const track = this.#tracks.get(store) ?? this.#track(store);
      slots.length = 0;
      track.watcher.drainInto(slots);
      const { items, length } = slots;
      const writtenIn = track.writtenIn = grown(track.writtenIn, length === 0 ? 0 : items[length - 1] + 1);
      for (let i = 0; i < length; i++) writtenIn[items[i]] = version;
    }
    return version;
  }

  /** The store's slots that were written, added or removed after a version, in order. */
  writtenSince(store: ComponentStore, version: number): number[] {
    const { writtenIn } = this.#tracks.get(store)!;
    const slots: number[] = [];
    for (let slot = 0; slot < writtenIn.length; slot++) if (writtenIn[slot] > version) slots.push(slot);
    return slots;
  }

  #track(store: ComponentStore): Track {
    const track = { watcher: store.watch(), writtenIn: new Float64Array(0) };
    this.#tracks.set(store, track);
    return track;
  }
}

export const Versions: Resource<VersionLog> = resource("Versions", () => new VersionLog(), { shouldSerialize: false });
