import type { BitSet, IntList } from "../../base/arrays.ts";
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
/** No region has a ghost of the entity. Any other audience is a rectangle of regions, a byte for each side. */
export const NOBODY = 0;

/** Where a region's entities are, and which other regions need ghosts of them. */
export class Geography {
  readonly widths: BorderWidths;
  readonly positions: ComponentStore;
  readonly parents: ComponentStore;
  /** An entity that has one of these may be seen from anywhere. */
  readonly farSeen: readonly ComponentStore[];
  readonly #world: RegionEcs;
  readonly #position: PositionColumns;
  readonly #regionsByAudience = new Map<number, readonly number[]>([[NOBODY, []]]);
  /** The audience of an entity that is near no other region. */
  readonly #alone: number;

  constructor(world: RegionEcs, { position, maxViewRadius }: Pick<Server, "position" | "maxViewRadius">) {
    const { storage, grid: { columns }, index } = this.#world = world;
    const column = index % columns, row = Math.floor(index / columns);
    this.widths = borderWidthsFor(maxViewRadius);
    this.#position = locatePosition(position);
    this.positions = storage.storeOf(position.component);
    this.parents = storage.storeOf(Parent);
    this.farSeen = [AlwaysVisible, OwnerOnly, TeamOnly, VisibleToTeam].map((tag) => storage.storeOf(tag));
    this.#alone = audience(column, column, row, row);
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

  /** Takes out of a list the slots whose positions are more than `inset` inside this region, unless `kept` has them. */
  dropInner(slots: IntList, inset: number, kept?: BitSet): void {
    const { grid: { columns, rows, size }, region: { minX, maxX, minZ, maxZ } } = this.#world,
      { items, length } = slots;
    const [left, right] = [
      minX > 0 ? minX + inset : -Infinity,
      maxX < (columns - 0.5) * size ? maxX - inset : Infinity,
    ];
    const [top, bottom] = [minZ > 0 ? minZ + inset : -Infinity, maxZ < (rows - 0.5) * size ? maxZ - inset : Infinity];
    const [xs, zs] = [this.positions.numbers[this.#position.x], this.positions.numbers[this.#position.z]];
    let count = 0;
    for (let i = 0; i < length; i++) {
      const slot = items[i], x = xs[slot], z = zs[slot];
      if (!(x > left && x < right && z > top && z < bottom) || kept?.has(slot)) items[count++] = slot;
    }
    slots.length = count;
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
    const root = this.rootOf(slot), { grid } = this.#world, { farSeen, positions, widths: { margin } } = this;
    for (let i = 0; i < farSeen.length; i++) {
      if (farSeen[i].members.has(root)) return audience(0, grid.columns - 1, 0, grid.rows - 1);
    }
    if (!positions.members.has(root)) return NOBODY;
    const x = positions.numbers[this.#position.x][root], z = positions.numbers[this.#position.z][root];
    if (Number.isNaN(x + z)) return NOBODY;
    const found = audience(
      grid.columnAt(x - margin),
      grid.columnAt(x + margin),
      grid.rowAt(z - margin),
      grid.rowAt(z + margin),
    );
    return found === this.#alone ? NOBODY : found;
  }

  /** This region is left out. */
  regionsOf(audience: number): readonly number[] {
    let regions = this.#regionsByAudience.get(audience);
    if (regions) return regions;
    const { grid: { columns, names }, index: own } = this.#world;
    const [left, right, top, bottom] = [0, 8, 16, 24].map((shift) => (audience - 1) >>> shift & 0xff);
    regions = [...names.keys()].filter((index) => {
      const column = index % columns, row = Math.floor(index / columns);
      return index !== own && column >= left && column <= right && row >= top && row <= bottom;
    });
    this.#regionsByAudience.set(audience, regions);
    return regions;
  }
}

function audience(left: number, right: number, top: number, bottom: number): number {
  return 1 + left + (right << 8) + (top << 16) + bottom * 2 ** 24;
}
