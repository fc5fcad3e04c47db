/** A world that plays itself. Entities are indexes into these arrays, and each step lists what it changed. */
export abstract class Workload {
  readonly x: Float64Array;
  readonly y: Float64Array;
  readonly z: Float64Array;
  readonly yaw: Float64Array;
  readonly hp: Uint8Array;
  readonly model: Uint16Array;
  /** Unique, so that a check can match a replica to its original whatever ids a contender uses. */
  readonly names: string[];
  readonly alive: Uint8Array;

  /** To be applied in this order. An index can be despawned and then spawned in one step. */
  despawned: number[] = [];
  spawned: number[] = [];
  moved: number[] = [];
  hurt: number[] = [];
  /** Those in `moved` that were not on the last step, and the reverse. The despawned are in neither. */
  started: number[] = [];
  stopped: number[] = [];

  /** The first `viewerCount` entities are viewers. They spawn on the first step and never die. */
  abstract readonly viewerCount: number;
  abstract readonly radius: number;
  /** Every coordinate lies from `lowest` to `lowest + span`. */
  abstract readonly lowest: number;
  abstract readonly span: number;
  /** How many steps it has: Infinity, or a recording's length. */
  abstract readonly length: number;

  /** Entities from this index on never move, and nobody sees them. */
  activeCount: number;
  #spawnCount = 0;
  #stepCount = 0;
  #movedBefore: number[] = [];
  readonly #lastMoved: Int32Array;

  constructor(readonly capacity: number, protected readonly random: () => number) {
    [this.x, this.y, this.z, this.yaw] = [0, 1, 2, 3].map(() => new Float64Array(capacity));
    this.activeCount = capacity;
    this.hp = new Uint8Array(capacity);
    this.model = new Uint16Array(capacity);
    this.names = new Array(capacity).fill("");
    this.alive = new Uint8Array(capacity);
    this.#lastMoved = new Int32Array(capacity).fill(-1);
  }

  step(): void {
    [this.#movedBefore, this.moved] = [this.moved, this.#movedBefore];
    for (const list of [this.despawned, this.spawned, this.moved, this.hurt, this.started, this.stopped]) {
      list.length = 0;
    }
    this.advance();

    const step = ++this.#stepCount;
    for (const index of this.despawned) this.#lastMoved[index] = -1;
    for (const index of this.moved) {
      if (this.#lastMoved[index] !== step - 1) this.started.push(index);
      this.#lastMoved[index] = step;
    }
    for (const index of this.#movedBefore) if (this.#lastMoved[index] === step - 1) this.stopped.push(index);
  }

  protected abstract advance(): void;

  protected spawn(index: number): void {
    const letter = (value: number) => String.fromCharCode(97 + Math.floor(value) % 26);
    const serial = this.#spawnCount++;
    let name = [0, 1, 2, 3, 4].map((digit) => letter(serial / 26 ** digit)).join("");
    for (let extra = 3 + Math.floor(this.random() * 5); extra > 0; extra--) name += letter(this.random() * 26);
    this.names[index] = name;
    this.hp[index] = this.random() * 256;
    this.model[index] = this.random() * 65_536;
    this.alive[index] = 1;
    this.spawned.push(index);
  }

  protected despawn(index: number): void {
    this.alive[index] = 0;
    this.despawned.push(index);
  }
}

export const TICK_RATE = 30;
/** An entity enters view at the radius, and leaves beyond the radius plus this. */
export const LEAVE_MARGIN = 2;
