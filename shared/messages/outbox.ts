import { type Batch, ENVELOPE_OVERHEAD_BYTES, type MessageLimits } from "../../proto/batch.ts";

/** Numbers envelopes, and keeps each until the other end acknowledges it. */
export class Outbox {
  /** How many the other end has acknowledged, which is the number of the first that is kept. */
  acknowledged = 0;
  readonly #limits: MessageLimits;
  readonly #kept: Uint8Array[] = [];
  #keptBytes = 0;
  /** How many of those have been sent since the last rewind. */
  sentCount = 0;

  constructor(limits: MessageLimits) {
    this.#limits = limits;
  }

  get hasUnsent(): boolean {
    return this.sentCount < this.#kept.length;
  }

  get awaitsAcknowledgement(): boolean {
    return this.sentCount > 0;
  }

  get unacknowledged(): Batch {
    return { first: this.acknowledged, envelopes: this.#kept };
  }

  /** Drops all that it holds. The next envelope has the number `first`. */
  restart(first: number): void {
    this.acknowledge(Infinity);
    this.acknowledged = first;
  }

  /** Returns false, and takes nothing, if it is full. */
  add(envelope: Uint8Array): boolean {
    const { unacknowledgedCount, unacknowledgedBytes } = this.#limits;
    if (this.#kept.length === unacknowledgedCount || this.#keptBytes + envelope.length > unacknowledgedBytes) {
      return false;
    }
    this.#kept.push(envelope);
    this.#keptBytes += envelope.length;
    return true;
  }

  /** As many of the unsent as one batch holds, up to the first that must wait. */
  nextBatch(mustWait?: (envelope: Uint8Array) => boolean): Batch {
    const start = this.sentCount;
    for (let room = this.#limits.batchBytes; this.hasUnsent; this.sentCount++) {
      room -= this.#kept[this.sentCount].length + ENVELOPE_OVERHEAD_BYTES;
      if (room < 0 || mustWait?.(this.#kept[this.sentCount])) break;
    }
    return { first: this.acknowledged + start, envelopes: this.#kept.slice(start, this.sentCount) };
  }

  /** Takes the other end's count of what it has received. One that is old, or too high, does no harm. */
  acknowledge(received: number): void {
    const count = Math.min(received - this.acknowledged, this.#kept.length);
    if (count <= 0) return;
    for (const envelope of this.#kept.splice(0, count)) this.#keptBytes -= envelope.length;
    this.acknowledged += count;
    this.sentCount = Math.max(0, this.sentCount - count);
  }

  /** Counts all that is unacknowledged as unsent. */
  rewind(): void {
    this.sentCount = 0;
  }
}
