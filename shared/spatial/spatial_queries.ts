import { describeValue, isObject } from "../../base/values.ts";
import type { Fields } from "../../proto/fields/field.ts";
import { Transform } from "../components/transform.ts";
import type { ComponentType } from "../ecs/component.ts";
import { Ecs } from "../ecs/ecs.ts";
import type { Entity } from "../ecs/entity.ts";
import { NetworkId } from "../ecs/network_id.ts";
import { resource } from "../ecs/resource.ts";
import type { ReadonlyWorld } from "../ecs/world.ts";
import { locatePosition, type PositionField } from "../position_field.ts";
import { CellGrid } from "./cell_grid.ts";

/** Up to this many cells are looked in without first counting what else there is to go through. */
const FEW_CELLS = 25;

/** A position, as its field has it. */
export type Point = Readonly<Record<string, number>>;

/** What `spatialQueries` takes. */
export interface SpatialOptions<F extends Fields> {
  /** Default: the `position` of `Transform`. */
  readonly position?: PositionField<F>;
  /** Best about the usual radius. Default 16. */
  readonly cellSize?: number;
}

/**
 * Finds entities by where they are now, among those that have all of `components`. An entity as the `centre` stands for
 * its position, and is itself left out. Where two are equally near, the lower `NetworkId` is first.
 */
export interface SpatialQueries {
  /** Nearest first. */
  within(world: ReadonlyWorld, centre: Point | Entity, radius: number, ...components: ComponentType[]): Entity[];
  /** `radius` may be `Infinity`. */
  nearest(
    world: ReadonlyWorld,
    centre: Point | Entity,
    radius: number,
    ...components: ComponentType[]
  ): Entity | undefined;
  /** Its faces count as inside. They are in the order of their `NetworkId`s. */
  inBox(world: ReadonlyWorld, min: Point, max: Point, ...components: ComponentType[]): Entity[];
}

type Triple = readonly [x: number, y: number, z: number];

interface Found {
  readonly entity: Entity;
  readonly rank: number;
  readonly id: number;
}

/**
 * Declares spatial queries, which work in any world.
 *
 * ```ts
 * const space = spatialQueries();
 * const prey = space.nearest(world, wolf, 10, Sheep);
 * ```
 */
export function spatialQueries<F extends Fields>(
  { position: given, cellSize = 16 }: SpatialOptions<F> = {},
): SpatialQueries {
  if (!(Number.isFinite(cellSize) && cellSize > 0)) {
    throw new RangeError(`cellSize must be a positive number, not ${describeValue(cellSize)}`);
  }
  const field = given as PositionField | undefined ?? { component: Transform, field: "position" };
  const position = locatePosition(field), { component, axes } = position;
  const Grid = resource("Grid", (): { grid?: CellGrid } => ({}), { shouldSerialize: false });

  function tripleOf(point: Point): Triple {
    const [x, y, z] = axes.length === 3 ? axes.map((axis) => point[axis]) : [point[axes[0]], 0, point[axes[1]]];
    return [x, y, z];
  }
  const pointOf = (world: ReadonlyWorld, entity: Entity): Point => world.get(entity, component)[field.field] as Point;

  function checked(point: Point): Triple {
    if (isObject(point) && axes.every((axis) => typeof point[axis] === "number")) return tripleOf(point);
    throw new TypeError(`Expected a point with ${axes.join(", ")}, not ${describeValue(point)}`);
  }

  /** `rankAt` gives NaN for a position that is out. */
  function find(
    world: ReadonlyWorld,
    [minX, , minZ]: Triple,
    [maxX, , maxZ]: Triple,
    components: readonly ComponentType[],
    rankAt: (x: number, y: number, z: number) => number,
  ): Found[] {
    const found: Found[] = [], wanted = [component, ...components];
    const query = world instanceof Ecs ? world.queryWithGhosts(wanted) : world.query(...wanted);
    const add = (entity: Entity, rank: number): unknown =>
      found.push({ entity, rank, id: world.tryGet(entity, NetworkId)?.id ?? Number.MAX_SAFE_INTEGER });
    // A client's view is drawn into without marking what changed, and `asSeenBy` has no columns.
    if (world instanceof Ecs && !world.storage.sealed) {
      const store = world.storage.storeOf(component), { numbers } = store;
      const grid = world.resource(Grid).grid ??= new CellGrid(store, position, cellSize);
      const cellCount = grid.countCells(minX, minZ, maxX, maxZ);
      if (cellCount <= FEW_CELLS || cellCount < query.size) {
        const [xs, ys, zs] = [
          numbers[position.x],
          position.y === undefined ? undefined : numbers[position.y],
          numbers[position.z],
        ];
        const members = components.map((type) => world.storage.storeOf(type).members);
        grid.visit(minX, minZ, maxX, maxZ, (slot) => {
          for (let i = 0; i < members.length; i++) if (!members[i].has(slot)) return;
          const rank = rankAt(xs[slot], ys ? ys[slot] : 0, zs[slot]);
          if (rank >= 0) add(world.storage.entities.at(slot), rank);
        });
        return found;
      }
    }
    for (const entity of query) {
      const rank = rankAt(...tripleOf(pointOf(world, entity)));
      if (rank >= 0) add(entity, rank);
    }
    return found;
  }

  function around(
    world: ReadonlyWorld,
    centre: Point | Entity,
    radius: number,
    components: readonly ComponentType[],
  ): Found[] {
    if (!(radius >= 0)) throw new RangeError(`A radius must be a number from 0 up, not ${describeValue(radius)}`);
    const [x, y, z] = checked(typeof centre === "number" ? pointOf(world, centre) : centre);
    return find(
      world,
      [x - radius, 0, z - radius],
      [x + radius, 0, z + radius],
      components,
      (otherX, otherY, otherZ) => {
        const dx = otherX - x, dy = otherY - y, dz = otherZ - z, squared = dx * dx + dy * dy + dz * dz;
        return squared <= radius * radius && squared < Infinity ? squared : NaN;
      },
    ).filter(({ entity }) => entity !== centre);
  }

  const inOrder = (found: Found[]): Entity[] => found.sort(compare).map(({ entity }) => entity);
  return {
    within: (world, centre, radius, ...components) => inOrder(around(world, centre, radius, components)),
    nearest(world, centre, radius, ...components) {
      const found = around(world, centre, radius, components);
      return found.length > 0 ? found.reduce((best, one) => compare(one, best) < 0 ? one : best).entity : undefined;
    },
    inBox(world, min, max, ...components) {
      const [low, high] = [checked(min), checked(max)];
      const holds = (axis: number, value: number): boolean => value >= low[axis] && value <= high[axis];
      return inOrder(
        find(world, low, high, components, (x, y, z) => holds(0, x) && holds(1, y) && holds(2, z) ? 0 : NaN),
      );
    },
  };
}

/** Handles differ between the sim and a client, so they decide only among entities that have no NetworkId. */
function compare(a: Found, b: Found): number {
  return a.rank - b.rank || a.id - b.id || a.entity - b.entity;
}
