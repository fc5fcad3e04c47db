import { seededRandom } from "../shared/random.ts";
import { SetupError } from "../shared/service/setup_error.ts";
import { MAX_VIEW_RADIUS } from "../sim/api/option_checks.ts";
import type { Recording } from "./recording.ts";
import { Workload } from "./workload.ts";

/** Plays a recording to one viewer, who stands in its middle and sees it all. */
export class Trace extends Workload {
  readonly viewerCount = 1;
  readonly radius: number;
  readonly lowest: number;
  readonly span: number;
  readonly length: number;
  readonly #recording: Recording;
  readonly #indexes = new Map<string, number>();
  #frame = 0;

  constructor(recording: Recording) {
    const samples = recording.flat();
    const ids = [...new Set(samples.map(({ id }) => id))];
    super(1 + ids.length, seededRandom(1));
    ids.forEach((id, index) => this.#indexes.set(id, 1 + index));
    this.#recording = recording;
    this.length = recording.length;

    const bounds = (["x", "y", "z"] as const).map((axis) => {
      const low = samples.reduce((low, sample) => Math.min(low, sample[axis]), Infinity);
      const high = samples.reduce((high, sample) => Math.max(high, sample[axis]), -Infinity);
      this[axis][0] = (low + high) / 2;
      return { low, high };
    });
    this.radius = Math.ceil(Math.hypot(...bounds.map(({ low, high }) => high - low)) / 2) + 1;
    if (this.radius > MAX_VIEW_RADIUS) throw new SetupError("The recording is too wide for one viewer: scale it down.");
    this.lowest = Math.floor(Math.min(...bounds.map(({ low }) => low)));
    this.span = Math.max(...bounds.map(({ high }) => high)) - this.lowest;
  }

  protected advance(): void {
    if (this.#frame === 0) this.spawn(0);
    const listed = new Set<number>();
    for (const { id, x, y, z, yaw } of this.#recording[this.#frame]) {
      const index = this.#indexes.get(id)!;
      const changed = x !== this.x[index] || y !== this.y[index] || z !== this.z[index] || yaw !== this.yaw[index];
      [this.x[index], this.y[index], this.z[index], this.yaw[index]] = [x, y, z, yaw];
      listed.add(index);
      if (!this.alive[index]) this.spawn(index);
      else if (changed) this.moved.push(index);
    }
    for (const { id } of this.#recording[this.#frame - 1] ?? []) {
      if (!listed.has(this.#indexes.get(id)!)) this.despawn(this.#indexes.get(id)!);
    }
    this.#frame++;
  }
}
