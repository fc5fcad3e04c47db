import { type BitSet, type IntList, lowestBit } from "../../base/arrays.ts";
import { Parent } from "../../shared/components/parent.ts";
import { AlwaysVisible, OwnerOnly, TeamOnly, VisibleToTeam } from "../../shared/components/visibility.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { locatePosition, type PositionColumns } from "../../shared/position_field.ts";
import { type BorderWidths, borderWidthsFor } from "../api/regions.ts";
import type { Server } from "../api/server.ts";
import type { RegionEcs } from "../world/region_ecs.ts";

/** Past this, parents form a cycle. */
const MAX_DEPTH = 64;
/** No region has a ghost of the entity. Any other audience is a rectangle of regions, given by two corners. */
export const NOBODY = 0;

interface Rectangle {
  readonly left: number;
  readonly right: number;
  readonly top: number;
  readonly bottom: number;
}

/** Where a region's entities are, and which other regions need ghosts of them. */
export class Geography {
  readonly widths: BorderWidths;
  readonly positions: ComponentStore;
  readonly parents: ComponentStore;
  /** An entity that has one of these may be seen from anywhere. */
  readonly farSeen: readonly ComponentStore[];
  readonly #world: RegionEcs;
  readonly #position: PositionColumns;
  /** What no other region has ghosts of. */
  readonly #inner: Rectangle;
  readonly #regionsByAudience = new Map<number, readonly number[]>([[NOBODY, []]]);

  constructor(world: RegionEcs, { position, maxViewRadius }: Pick<Server, "position" | "maxViewRadius">) {
    const { storage } = this.#world = world;
    this.widths = borderWidthsFor(maxViewRadius);
    this.#inner = insetOf(world, this.widths.margin);
    this.#position = locatePosition(position);
    this.positions = storage.storeOf(position.component);
    this.parents = storage.storeOf(Parent);
    this.farSeen = [AlwaysVisible, OwnerOnly, TeamOnly, VisibleToTeam].map((tag) => storage.storeOf(tag));
  }

  /** The slot of its parent, or -1. That may be a ghost, or absent. */
  parentOf(slot: number): number {
    const parent = this.parents.members.has(slot) ? this.parents.columns.objects[0][slot] as Entity | null : null;
    return parent !== null && this.#world.storage.entities.isAlive(parent) ? slotOf(parent) : -1;
  }

  rootOf(slot: number): number {
    for (let depth = 0, parent; depth < MAX_DEPTH && (parent = this.parentOf(slot)) >= 0; depth++) slot = parent;
    return slot;
  }

  /** The region that its position is in. One with no position stays where it is. */
  regionAt(slot: number): number {
    const { grid, index } = this.#world, { numbers, members } = this.positions, { x, z } = this.#position;
    const found = members.has(slot) ? grid.indexAt(numbers[x][slot], numbers[z][slot]) : NaN;
    return Number.isNaN(found) ? index : found;
  }

  /**
   * Appends those of some slots, ghosts aside, that have no position or are not more than `inset` inside this region. Most
   * of what moves is well inside, so this is all that it costs. Those in `kept` are appended wherever they are.
   */
  appendOuter(slots: BitSet, inset: number, list: IntList, kept?: BitSet): void {
    const { ghosts } = this.#world, { left, right, top, bottom } = insetOf(this.#world, inset);
    const { numbers, members } = this.positions, xs = numbers[this.#position.x], zs = numbers[this.#position.z];
    for (let word = 0; word < slots.words.length; word++) {
      const own = slots.words[word] & ~ghosts.word(word), tested = own & members.word(word) & ~(kept?.word(word) ?? 0);
      let outer = own ^ tested;
      for (let bits = tested; bits !== 0; bits &= bits - 1) {
        const slot = 32 * word + lowestBit(bits), x = xs[slot], z = zs[slot];
        if (!(x > left && x < right && z > top && z < bottom)) outer |= bits & -bits;
      }
      list.pushBits(word, outer);
    }
  }

  /** Infinite for one with no position. */
  distanceOutside(region: number, slot: number): number {
    const { numbers, members } = this.positions, { x, z } = this.#position;
    return members.has(slot) ? this.#world.grid.distanceOutside(region, numbers[x][slot], numbers[z][slot]) : Infinity;
  }

  /** Whether this region would have a ghost of it, were it another's. */
  isNear(slot: number): boolean {
    const root = this.rootOf(slot);
    return this.farSeen.some(({ members }) => members.has(root)) ||
      this.distanceOutside(this.#world.index, root) < this.widths.margin;
  }

  /** A child has its first ancestor's, since it is seen just when that is. */
  audienceOf(slot: number): number {
    const root = this.rootOf(slot);
    return this.farSeen.some(({ members }) => members.has(root))
      ? audience(0, this.#world.grid.names.length - 1)
      : this.audienceAt(root);
  }

  /** By its own position alone. */
  audienceAt(slot: number): number {
    const { grid, index } = this.#world, { positions: { members, numbers }, widths: { margin } } = this;
    if (!members.has(slot)) return NOBODY;
    const x = numbers[this.#position.x][slot], z = numbers[this.#position.z][slot];
    if (Number.isNaN(x + z)) return NOBODY;
    const { minX, maxX, minZ, maxZ } = this.#world.region, { left, right, top, bottom } = this.#inner;
    // This is asked of each ghost that moves. Inside the region, it takes no division and no branch that is hard to guess.
    const isInside = x >= minX && x < maxX && z >= minZ && z < maxZ;
    const first = isInside
      ? index - Number(x < left) - grid.columns * Number(z < top)
      : grid.indexAt(x - margin, z - margin);
    const last = isInside
      ? index + Number(x >= right) + grid.columns * Number(z >= bottom)
      : grid.indexAt(x + margin, z + margin);
    return first === index && last === index ? NOBODY : audience(first, last);
  }

  /** This region is left out. */
  regionsOf(audience: number): readonly number[] {
    let regions = this.#regionsByAudience.get(audience);
    if (regions) return regions;
    const { grid: { columns, names }, index: own } = this.#world;
    const first = (audience - 1) & 0xff, last = (audience - 1) >> 8;
    regions = [...names.keys()].filter((index) =>
      index !== own && index >= first && index <= last &&
      index % columns >= first % columns && index % columns <= last % columns
    );
    this.#regionsByAudience.set(audience, regions);
    return regions;
  }
}

/** The part of a region that is this far from its borders. The world's edges are not borders. */
function insetOf(
  { grid: { columns, rows, size }, region: { minX, maxX, minZ, maxZ } }: RegionEcs,
  inset: number,
): Rectangle {
  return {
    left: minX > 0 ? minX + inset : -Infinity,
    right: maxX < (columns - 0.5) * size ? maxX - inset : Infinity,
    top: minZ > 0 ? minZ + inset : -Infinity,
    bottom: maxZ < (rows - 0.5) * size ? maxZ - inset : Infinity,
  };
}

/** A region's index fits in a byte. */
function audience(first: number, last: number): number {
  return 1 + first + (last << 8);
}
