import type { Vec3 } from "../proto/fields/types/floats.ts";
import type { Contact } from "./components.ts";
import { eachAxis, ZERO } from "./pose.ts";
import type { Placed, Scene } from "./scene.ts";
import type { Space } from "./space.ts";

/** Rapier also lists what is only about to touch. */
const TOUCHING_DISTANCE = 0.01;

/** Gathers one tick's contacts, at most one for each reporting collider and each other. */
export class Contacts {
  readonly #found = new Map<Placed, Map<Placed, Pick<Contact, "normal" | "impulse">>>();

  /** Call it after the scene's step. */
  addAll({ raw: world, placed }: Scene, space: Space): void {
    for (const one of placed.values()) {
      if (!reports(one)) continue;
      world.intersectionPairsWith(one.raw, ({ handle }) => this.#note(one, placed.get(handle)!, ZERO, 0));
      const others: Placed[] = [];
      world.contactPairsWith(one.raw, ({ handle }) => others.push(placed.get(handle)!));
      for (const other of others) {
        world.contactPair(one.raw, other.raw, (manifold, isFlipped) => {
          let [impulse, touches] = [0, false];
          for (let i = 0; i < manifold.numContacts(); i++) {
            impulse += manifold.contactImpulse(i);
            touches ||= manifold.contactDist(i) <= TOUCHING_DISTANCE;
          }
          const normal = space.fromVector(manifold.normal());
          if (touches || impulse > 0) this.#note(one, other, isFlipped ? normal : reversed(normal), impulse);
        });
      }
    }
  }

  /** For a character that has walked into something. `normal` points toward the character. */
  addTouch(character: Placed, other: Placed, normal: Vec3): void {
    this.#note(character, other, normal, 0);
    this.#note(other, character, reversed(normal), 0);
  }

  /** In an order that is the same on every machine. */
  list(): Contact[] {
    const inOrder = <Value>(map: ReadonlyMap<Placed, Value>): [Placed, Value][] =>
      [...map].sort(([a], [b]) => a.order - b.order);
    return inOrder(this.#found).flatMap(([{ entity }, others]) =>
      inOrder(others).map(([other, touch]) => ({ entity: entity!, other: other.entity, ...touch }))
    );
  }

  /** A mesh may touch in several places. The hardest gives the normal. */
  #note(one: Placed, other: Placed, normal: Vec3, impulse: number): void {
    if (!reports(one)) return;
    const others = this.#found.get(one) ?? new Map(), before = others.get(other);
    const touch = {
      normal: before && before.impulse >= impulse ? before.normal : normal,
      impulse: impulse + (before?.impulse ?? 0),
    };
    this.#found.set(one, others.set(other, touch));
  }
}

function reports({ entity, collider }: Placed): boolean {
  return entity !== null && (collider.reportsContacts || collider.isSensor);
}

function reversed(normal: Vec3): Vec3 {
  return eachAxis((axis) => 0 - normal[axis]);
}
