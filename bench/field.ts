import { seededRandom } from "../shared/random.ts";
import { TICK_RATE, Workload } from "./workload.ts";

export interface FieldShape {
  readonly size: number;
  readonly entities: number;
  readonly viewers: number;
  readonly radius: number;
  /** Whether each walking step turns by up to ±0.1 rad. */
  readonly steer: boolean;
  readonly neverRest?: boolean;
  /** How many more entities there are, that never change and lie outside every view. */
  readonly idle?: number;
}

const LONGEST_WALK = 64;
/** Steps run before the first that anyone sees, so that walks and rests are well mixed by then. */
const MIXING_STEPS = 900;

/** Entities that walk to a nearby point at 2 to 6 blocks a second, then rest as long. */
export class Field extends Workload {
  readonly viewerCount: number;
  readonly radius: number;
  readonly lowest = 0;
  readonly span: number;
  readonly length = Infinity;
  readonly #steer: boolean;
  readonly #neverRest: boolean;
  readonly #stride: Float64Array;
  readonly #walkTicks: Int32Array;
  readonly #restTicks: Int32Array;
  #started = false;

  constructor({ size, entities, viewers, radius, steer, neverRest = false, idle = 0 }: FieldShape, seed = 1) {
    super(entities + idle, seededRandom(seed));
    this.activeCount = entities;
    this.#neverRest = neverRest;
    this.viewerCount = viewers;
    this.radius = radius;
    this.span = size;
    this.#steer = steer;
    this.#stride = new Float64Array(entities);
    this.#walkTicks = new Int32Array(entities);
    this.#restTicks = new Int32Array(entities);
  }

  protected advance(): void {
    if (!this.#started) return this.#populate();
    const replaced = this.#pick(this.activeCount / 1000, this.viewerCount);
    for (const index of replaced) this.despawn(index);
    for (let index = 0; index < this.activeCount; index++) {
      if (this.alive[index] && this.#walk(index)) this.moved.push(index);
    }
    for (const index of this.#pick(this.activeCount / 100, 0)) {
      if (!this.alive[index]) continue;
      this.hp[index] += 1 + Math.floor(this.random() * 255);
      this.hurt.push(index);
    }
    for (const index of replaced) {
      this.#place(index);
      this.spawn(index);
    }
  }

  #populate(): void {
    this.#started = true;
    for (let index = 0; index < this.activeCount; index++) {
      this.#place(index);
      for (let step = 0; step < MIXING_STEPS; step++) this.#walk(index);
      this.spawn(index);
    }
    for (let index = this.activeCount; index < this.capacity; index++) {
      [this.x[index], this.z[index]] = [(2 + 3 * this.random()) * this.span, 3 * this.random() * this.span];
      this.spawn(index);
    }
  }

  /** On average `count` different indexes, none below `from`. */
  #pick(count: number, from: number): Set<number> {
    const picked = new Set<number>();
    const wanted = Math.min(Math.floor(count + this.random()), this.activeCount - from);
    while (picked.size < wanted) picked.add(from + Math.floor(this.random() * (this.activeCount - from)));
    return picked;
  }

  /** Starts at a random moment of a walk and its rest, so that half are moving at any time. */
  #place(index: number): void {
    this.#moveTo(index, this.random() * this.span, this.random() * this.span);
    this.#setOff(index);
    const passed = Math.floor(this.random() * 2 * this.#walkTicks[index]);
    this.#restTicks[index] -= Math.max(0, passed - this.#walkTicks[index]);
    this.#walkTicks[index] = Math.max(0, this.#walkTicks[index] - passed);
  }

  #setOff(index: number): void {
    const distance = LONGEST_WALK * Math.sqrt(this.random());
    const heading = this.random() * 2 * Math.PI;
    const dx = this.#inside(this.x[index] + distance * Math.sin(heading)) - this.x[index];
    const dz = this.#inside(this.z[index] + distance * Math.cos(heading)) - this.z[index];
    this.yaw[index] = Math.atan2(dx, dz);
    this.#stride[index] = (2 + 4 * this.random()) / TICK_RATE;
    this.#walkTicks[index] = Math.max(1, Math.floor(Math.hypot(dx, dz) / this.#stride[index]));
    this.#restTicks[index] = this.#neverRest ? 0 : this.#walkTicks[index];
  }

  #walk(index: number): boolean {
    if (this.#walkTicks[index] === 0) {
      if (this.#restTicks[index]-- > 0) return false;
      this.#setOff(index);
    }
    this.#walkTicks[index]--;
    if (this.#steer) this.yaw[index] += (this.random() * 2 - 1) * 0.1;
    const yaw = this.yaw[index];
    const stride = this.#stride[index];
    this.#moveTo(index, this.x[index] + stride * Math.sin(yaw), this.z[index] + stride * Math.cos(yaw));
    return true;
  }

  #moveTo(index: number, x: number, z: number): void {
    this.x[index] = x = this.#inside(x);
    this.z[index] = z = this.#inside(z);
    this.y[index] = 64 + 4 * Math.sin(x / 37) * Math.cos(z / 29);
  }

  #inside(coordinate: number): number {
    return Math.max(0, Math.min(this.span, coordinate));
  }
}
