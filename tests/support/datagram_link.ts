import { seededRandom } from "../../shared/random.ts";

/** Both directions of a network on a virtual clock, for datagrams and for a stream. Change its fields at any time. */
export class DatagramLink {
  delayMs = 50;
  jitterMs = 0;
  loss = 0;
  duplicates = 0;
  cuts = 0;
  /** Each way, datagrams queue for this, and none is dropped. */
  bytesPerSecond = Infinity;
  /** By direction. */
  isBlocked = [false, false];
  hasStream = true;
  readonly datagrams: Uint8Array[][] = [[], []];
  readonly streamed: Uint8Array[][] = [[], []];
  readonly random;
  readonly #clock;
  readonly #freeMs = [0, 0];
  readonly #streamMs = [0, 0];

  constructor(clock, seed = 1) {
    this.#clock = clock;
    this.random = seededRandom(seed);
  }

  datagram(direction: number, bytes: Uint8Array, arrive) {
    const { random } = this, nowMs = this.#clock.now();
    this.datagrams[direction].push(bytes);
    if (this.isBlocked[direction] || random() < this.loss) return;
    this.#freeMs[direction] = Math.max(this.#freeMs[direction], nowMs) + 1000 * bytes.length / this.bytesPerSecond;
    do {
      const copy = bytes.slice(0, random() < this.cuts ? random() * bytes.length : undefined);
      this.#clock.after(this.#freeMs[direction] - nowMs + this.delayMs + random() * this.jitterMs, () => arrive(copy));
    } while (random() < this.duplicates);
  }

  stream(direction: number, bytes: Uint8Array, arrive) {
    const nowMs = this.#clock.now(), dueMs = nowMs + this.delayMs + (this.random() < this.loss ? 300 : 0);
    this.streamed[direction].push(bytes);
    this.#streamMs[direction] = Math.max(this.#streamMs[direction] + 1e-3, dueMs);
    this.#clock.after(this.#streamMs[direction] - nowMs, () => this.hasStream && arrive(bytes));
  }
}
