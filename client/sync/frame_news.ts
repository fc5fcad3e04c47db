import { sameValue } from "../../base/values.ts";
import type { BytesType } from "../../proto/fields/field_type.ts";
import type { ObjectPlace } from "../../proto/fields/place.ts";
import type { Mirror } from "../confirmed/mirror.ts";
import type { Happenings } from "../confirmed/simulation.ts";
import { Ledger } from "../prediction/ledger.ts";
import type { Happening } from "./frame_world.ts";

/** Sorts what happens in frames, each of which may be simulated many times, into what is news and what is not. */
export class FrameNews {
  /** The NetworkIds that a rollback has given to another kind of entity. Its reader empties it. */
  readonly replaced = new Set<number>();
  /** What was guessed and is not yet confirmed, by NetworkId. */
  readonly #guesses = new Map<number, Ledger<Happening>>();
  readonly #guessedShapes = new Map<number, string>();
  #untold: Happening[] = [];

  guess(frame: number, happenings: readonly Happening[], replaying: boolean): void {
    for (const happening of happenings) {
      const { networkId } = happening;
      if (happening.kind === "spawn") {
        this.#compareShape(networkId, happening.shape);
        this.#guessedShapes.set(networkId, happening.shape);
        continue;
      }
      const ledger = this.#guesses.get(networkId) ?? new Ledger();
      this.#guesses.set(networkId, ledger);
      if (ledger.place(frame, replaying, (other) => isSame(happening, other))) continue;
      ledger.add(happening, frame);
      this.#untold.push(happening);
    }
  }

  confirm(frame: number, happenings: readonly Happening[], lastNetworkId: number): void {
    for (const happening of happenings) {
      if (happening.kind === "spawn") this.#compareShape(happening.networkId, happening.shape);
      else if (!this.#guesses.get(happening.networkId)?.confirm(frame, (other) => isSame(happening, other))) {
        this.#untold.push(happening);
      }
    }
    for (const networkId of this.#guessedShapes.keys()) {
      if (networkId <= lastNetworkId) this.#guessedShapes.delete(networkId);
    }
    for (const [networkId, ledger] of this.#guesses) {
      ledger.expire(frame);
      if (ledger.items.length === 0) this.#guesses.delete(networkId);
    }
  }

  rollBack(): void {
    for (const ledger of this.#guesses.values()) ledger.unplaceAll();
  }

  /** Takes the news so far, in the mirror's terms. */
  tell({ entities, fromNetworkId }: Mirror): Happenings {
    const present = this.#untold.filter(({ networkId }) => entities.has(networkId));
    this.#untold = [];
    return {
      snapped: present.flatMap(({ kind, networkId }) => kind === "snap" ? entities.get(networkId)! : []),
      oneShots: present.filter((happening) => happening.kind === "shot").map(({ networkId, shot }) => {
        const type = (shot.place as ObjectPlace).type as BytesType<unknown[]>;
        const [item] = type.mapEntities?.([shot.item], fromNetworkId) ?? [shot.item];
        return { ...shot, item, entity: entities.get(networkId)! };
      }),
    };
  }

  #compareShape(networkId: number, shape: string): void {
    if ((this.#guessedShapes.get(networkId) ?? shape) !== shape) this.replaced.add(networkId);
  }
}

function isSame(a: Happening, b: Happening): boolean {
  if (a.kind !== "shot" || b.kind !== "shot") return a.kind === b.kind;
  return a.shot.place === b.shot.place && sameValue(a.shot.item, b.shot.item);
}
