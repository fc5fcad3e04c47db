import { describeValue, isObject } from "../../base/values.ts";
import { isPlainName } from "../../proto/world_name.ts";
import { type ComponentType, managedComponent } from "../../shared/ecs/component.ts";
import type { Region } from "../../shared/ecs/world.ts";
import { wholeNumberFrom } from "./option_checks.ts";

/** Each region keeps in touch with every other. */
const MAX_REGIONS = 256;

/** Cuts a world into a grid of squares, from the origin, along x and z. Each may run on a sim of its own. */
export interface RegionOptions {
  /** The side of each, in blocks. */
  readonly size: number;
  /** How many there are along x, and along z. Up to 256 in all. */
  readonly columns: number;
  readonly rows: number;
}

/** Marks a read-only copy of another region's entity. A query leaves ghosts out, unless it names this. */
export const Ghost: ComponentType<Record<never, never>> = managedComponent("Ghost", {});

/** How far things reach across a border, in blocks. */
export interface BorderWidths {
  /** An entity that is this far outside its region is due to be handed off. It may wait until it is twice as far. */
  readonly slack: number;
  /** A region has ghosts of all that is this near to it. */
  readonly margin: number;
}

/** The margin is for a view from twice the slack outside, and as much again for what moves while its ghost is on the way. */
export function borderWidthsFor(maxViewRadius: number): BorderWidths {
  const slack = maxViewRadius / 24;
  return { slack, margin: Math.ceil(maxViewRadius + 4 * slack) + 2 };
}

/** A world's regions. Each has an index, by rows, and is hosted under a name. The first has the world's own. */
export class RegionGrid implements RegionOptions {
  readonly size: number;
  readonly columns: number;
  readonly rows: number;
  readonly names: readonly string[];

  constructor(world: string, options: RegionOptions) {
    if (!isObject(options)) throw new TypeError(`The regions of ${world} must be { size, columns, rows }`);
    const { size, columns, rows, ...rest } = options;
    if (Object.keys(rest).length > 0) throw new TypeError(`regions has no option ${Object.keys(rest)[0]}`);
    if (!(Number.isFinite(size) && size > 0)) {
      throw new RangeError(`A region's size must be a positive number of blocks, not ${describeValue(size)}`);
    }
    this.size = size;
    this.columns = wholeNumberFrom(1, "columns", columns);
    this.rows = wholeNumberFrom(1, "rows", rows);
    if (columns * rows > MAX_REGIONS) {
      throw new RangeError(`A world has at most ${MAX_REGIONS} regions, and ${world} would have ${columns * rows}`);
    }
    this.names = Array.from(
      { length: columns * rows },
      (_, index) => index === 0 ? world : `${world}.${index % columns}-${Math.floor(index / columns)}`,
    );
    if (!this.names.every(isPlainName)) throw new TypeError(`The name ${world} is too long to number its regions`);
  }

  /** What a stored region must have been cut by. */
  get shape(): string {
    return `${this.columns} by ${this.rows} of size ${this.size}`;
  }

  columnAt(x: number): number {
    return Math.max(0, Math.min(this.columns - 1, Math.floor(x / this.size)));
  }

  rowAt(z: number): number {
    return Math.max(0, Math.min(this.rows - 1, Math.floor(z / this.size)));
  }

  /** NaN for a point that is nowhere. */
  indexAt(x: number, z: number): number {
    return this.rowAt(z) * this.columns + this.columnAt(x);
  }

  /** How far outside a region a point is, along the axis on which it is farther. */
  distanceOutside(index: number, x: number, z: number): number {
    const { size, columns, rows } = this;
    const along = (at: number, cell: number, count: number): number =>
      Math.max(cell > 0 ? cell * size - at : 0, cell < count - 1 ? at - (cell + 1) * size : 0, 0);
    return Math.max(along(x, index % columns, columns), along(z, Math.floor(index / columns), rows));
  }

  /** At a side or a corner. */
  touch(a: number, b: number): boolean {
    const { columns } = this;
    return Math.abs(a % columns - b % columns) <= 1 && Math.abs(Math.floor(a / columns) - Math.floor(b / columns)) <= 1;
  }

  regionOf(index: number): Region {
    const { size, columns } = this, minX = index % columns * size, minZ = Math.floor(index / columns) * size;
    const contains = (x: number, z: number): boolean => this.indexAt(x, z) === index;
    return Object.freeze({ minX, maxX: minX + size, minZ, maxZ: minZ + size, isFirst: index === 0, contains });
  }
}
