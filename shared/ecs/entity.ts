import { BitSet, grown, lowestBit } from "../../base/arrays.ts";
import { type Entity, MAX_ENTITIES } from "../../proto/fields/entity.ts";

export { type Entity, MAX_ENTITIES };

/** A constant of this module's own, which V8 folds into `slotOf`. */
const SLOT_MASK = MAX_ENTITIES - 1;

/** A handle is `generation * MAX_ENTITIES + slot`, which leaves a double 33 bits for the generation. */
export function slotOf(entity: Entity): number {
  return entity & SLOT_MASK;
}

/** Hands out the lowest free slot, so a world stays dense and its future depends only on what is alive. */
export class EntityAllocator {
  readonly alive = new BitSet();
  size = 0;
  /** Each slot's current or latest handle. */
  handles: Float64Array<ArrayBuffer> = new Float64Array(0);
  /** No slot is free in an earlier word of `alive`. */
  firstOpenWord = 0;

  allocate(): Entity {
    if (this.size === MAX_ENTITIES) {
      throw new RangeError(`Cannot spawn: a world holds at most ${MAX_ENTITIES} entities`);
    }
    while (this.alive.word(this.firstOpenWord) === -1) this.firstOpenWord++;
    const slot = this.firstOpenWord * 32 + lowestBit(~this.alive.word(this.firstOpenWord));
    this.handles = grown(this.handles, slot + 1);
    this.handles[slot] = (this.handles[slot] || slot) + MAX_ENTITIES;
    this.alive.add(slot);
    this.size++;
    return this.at(slot);
  }

  /** Takes a handle that another allocator gave out. A client's worlds all name an entity alike. */
  adopt(entity: Entity): Entity {
    const slot = slotOf(entity);
    (this.handles = grown(this.handles, slot + 1))[slot] = entity;
    this.alive.add(slot);
    this.size++;
    return entity;
  }

  release(slot: number): void {
    this.alive.delete(slot);
    this.size--;
    this.firstOpenWord = Math.min(this.firstOpenWord, slot >>> 5);
  }

  isAlive(entity: Entity): boolean {
    const slot = slotOf(entity);
    return this.alive.has(slot) && this.handles[slot] === entity;
  }

  /** The entity in a slot that is alive. */
  at(slot: number): Entity {
    return this.handles[slot] as Entity;
  }
}
