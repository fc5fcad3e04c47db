import type { Vec3 } from "../proto/fields/types/floats.ts";
import { cos } from "../base/stable_math.ts";
import type { Contacts } from "./contacts.ts";
import { eachAxis, ZERO } from "./pose.ts";
import type { RapierShape } from "./rapier.ts";
import type { Mover, Placed, Scene } from "./scene.ts";
import type { Setup } from "./setup.ts";
import { groupsOf } from "./solid.ts";

// Rapier's own character controller catches on flat floors and low steps. This one uses its shape casts.

/** A character stays this far from what it touches, or rounding would have it stick. */
const GAP = 1 / 64;
const MAX_SLIDES = 4;
/** Shorter moves are not made. */
const TINY = 1e-4;
/** A surface whose normal points further down than this is a ceiling. */
const CEILING = -0.7;

interface Hit {
  readonly other: Placed;
  readonly point: Vec3;
  readonly normal: Vec3;
}

interface Move {
  readonly position: Vec3;
  readonly hits: readonly Hit[];
}

export interface Walk {
  readonly position: Vec3;
  readonly velocity: Vec3;
  readonly isGrounded: boolean;
}

const dot = (a: Vec3, b: Vec3): number => a.x * b.x + a.y * b.y + a.z * b.z;
const plus = (a: Vec3, b: Vec3, times: number): Vec3 => eachAxis((axis) => a[axis] + b[axis] * times);
const upBy = (y: number): Vec3 => ({ x: 0, y, z: 0 });

/** One character's move on one tick, after the scene's step. It meets other characters where they were before. */
export class Character {
  readonly #setup: Setup;
  readonly #scene: Scene;
  readonly #mover: Mover;
  readonly #placed: Placed;
  readonly #shape: RapierShape;
  readonly #leastUp: number;

  constructor(setup: Setup, scene: Scene, mover: Mover, placed: Placed) {
    [this.#setup, this.#scene, this.#mover, this.#placed] = [setup, scene, mover, placed];
    [this.#shape, this.#leastUp] = [setup.space.shapeOf(mover.collider).shape, cos(setup.maxSlope)];
  }

  walk(deltaSeconds: number, contacts: Contacts): Walk {
    const { space, gravity } = this.#setup, { body, position: start } = this.#mover;
    const velocity = plus(body.velocity, gravity, body.gravityScale * deltaSeconds);
    const wanted = space.fromVector(space.toVector(plus(ZERO, velocity, deltaSeconds)));
    const walked = body.isGrounded && velocity.y <= 0 ? this.#alongGround({ ...wanted, y: 0 }) : undefined;
    const { position, hits } = walked ?? this.#slide(start, wanted);
    const isGrounded = walked !== undefined || (velocity.y <= 0 && hits.some((hit) => this.#isWalkable(hit)));
    const hitsCeiling = velocity.y > 0 && hits.some(({ normal }) => normal.y < CEILING);
    for (const hit of new Map(hits.map((hit) => [hit.other, hit])).values()) {
      contacts.addTouch(this.#placed, hit.other, hit.normal);
      if (!this.#isWalkable(hit)) this.#push(hit, velocity);
    }
    return { position, velocity: isGrounded || hitsCeiling ? { ...velocity, y: 0 } : velocity, isGrounded };
  }

  /** It follows steps and slopes, up and down. Gives nothing if that leaves it with no ground. */
  #alongGround(wanted: Vec3): Move | undefined {
    const { stepHeight } = this.#setup, { position: start, bounds } = this.#mover;
    const progressOf = (move: Move | undefined): number =>
      move ? dot(plus(move.position, start, -1), wanted) : -Infinity;
    const from = (raised: Vec3): Move | undefined => {
      const across = this.#slide(raised, wanted, true);
      const { position, hits: [ground] } = this.#cast(across.position, upBy(start.y - raised.y - stepHeight - 2 * GAP));
      // A round foot meets the edge of a step at a steep angle, so there the height of the edge decides.
      const isStep = ground !== undefined && ground.point.y - bounds.min.y <= stepHeight && this.#isEdge(ground);
      const holds = ground &&
        (isStep || (this.#isWalkable(ground) && ground.point.y - bounds.min.y <= stepHeight + GAP));
      return holds ? { position, hits: [...across.hits, ground] } : undefined;
    };
    const level = from(start);
    if (stepHeight === 0 || (level && level.hits.every((hit) => this.#isWalkable(hit)))) return level;
    const stepped = from(this.#cast(start, upBy(stepHeight)).position);
    return progressOf(stepped) > progressOf(level) + TINY * TINY ? stepped : level;
  }

  /** With `isWalking`, what is too steep to walk on stops it as an upright wall would. */
  #slide(from: Vec3, wanted: Vec3, isWalking = false): Move {
    const hits: Hit[] = [];
    let [position, left] = [from, wanted];
    for (let slides = 0; slides < MAX_SLIDES && dot(left, left) > TINY * TINY; slides++) {
      const { position: reached, hits: [hit] } = this.#cast(position, left);
      [left, position] = [plus(left, plus(reached, position, -1), -1), reached];
      if (hit === undefined) break;
      hits.push(hit);
      const normal = isWalking && !this.#isWalkable(hit) ? { ...hit.normal, y: 0 } : hit.normal;
      left = plus(left, normal, -Math.min(0, dot(left, normal)) / (dot(normal, normal) || 1));
      // The least bit outward, or the next cast could find the same surface.
      position = plus(position, hit.normal, 2 * TINY);
      if (dot(left, wanted) <= 0) break;
    }
    return { position, hits };
  }

  #cast(from: Vec3, by: Vec3): Move {
    const { rapier, space } = this.#setup, { rotation, collider } = this.#mover, length = Math.sqrt(dot(by, by));
    const hit = this.#scene.raw.castShape(
      ...[space.toVector(from), space.toRotation(rotation), space.toVector(plus(ZERO, by, 1 / length))] as const,
      ...[this.#shape, GAP, length, false] as const,
      ...[rapier.QueryFilterFlags.EXCLUDE_SENSORS, groupsOf(collider), this.#placed.raw] as const,
    );
    if (!hit) return { position: plus(from, by, 1), hits: [] };
    const [point, normal] = [hit.witness1, hit.normal1].map((vector) => space.fromVector(vector));
    const other = this.#scene.placed.get(hit.collider.handle)!;
    return { position: plus(from, by, hit.time_of_impact / length), hits: [{ other, point, normal }] };
  }

  #isWalkable({ normal }: Hit): boolean {
    return normal.y >= this.#leastUp;
  }

  /** Whether the ground just past the point is walkable, as on a step and not on a steep slope. */
  #isEdge({ other, point, normal }: Hit): boolean {
    const { space } = this.#setup, above = plus(plus(point, { ...normal, y: 0 }, -GAP), upBy(1), 8 * GAP);
    const top = other.raw.castRayAndGetNormal(
      { origin: space.toVector(above), dir: space.toVector(upBy(-1)) },
      16 * GAP,
      true,
    );
    return top !== null && space.fromVector(top.normal).y >= this.#leastUp;
  }

  /** As if the two stuck together, but the character is not slowed. */
  #push({ other, normal }: Hit, velocity: Vec3): void {
    const { space } = this.#setup, body = other.raw.parent(), { mass } = this.#mover.body;
    if (!body?.isDynamic()) return;
    const closing = Math.min(0, dot(plus(velocity, space.fromVector(body.linvel()), -1), normal));
    body.applyImpulse(space.toVector(plus(ZERO, normal, closing * mass * body.mass() / (mass + body.mass()))), true);
  }
}
