import type { Cancel, Clock } from "../../clock.ts";
import { type EntryListener, MAX_STREAM_ENTRIES, type Subscription } from "./bus.ts";

/** Reads one stream of an `InProcessBus`. */
export class InProcessReader implements Subscription {
  readonly #clock: Clock;
  readonly #onEntry: EntryListener;
  readonly #onCancel: () => void;
  readonly #waiting: { readonly entry: Uint8Array; readonly atMs: number }[] = [];
  #cancelDelivery: Cancel | undefined;
  #isPaused = false;

  constructor(clock: Clock, onEntry: EntryListener, onCancel: () => void) {
    [this.#clock, this.#onEntry, this.#onCancel] = [clock, onEntry, onCancel];
  }

  /** Returns false if the oldest entry was lost to make room. */
  add(entry: Uint8Array): boolean {
    const hasRoom = this.#waiting.push({ entry, atMs: this.#clock.now() }) <= MAX_STREAM_ENTRIES;
    if (!hasRoom) this.#waiting.shift();
    if (!this.#isPaused) this.#deliverSoon();
    return hasRoom;
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    if (this.#waiting.length > 0) this.#deliverSoon();
  }

  poll(onPolled: () => void): void {
    if (this.#isPaused) this.#deliver(true);
    onPolled();
  }

  cancel(): void {
    this.#cancelDelivery?.();
    this.#waiting.length = 0;
    this.#onCancel();
  }

  /** Later, as with Redis: a reader must never run in the middle of its writer's tick. */
  #deliverSoon(): void {
    this.#cancelDelivery ??= this.#clock.after(0, () => {
      this.#cancelDelivery = undefined;
      this.#deliver(false);
    });
  }

  #deliver(isPoll: boolean): void {
    const nowMs = this.#clock.now();
    for (const { entry, atMs } of this.#waiting.splice(0)) this.#onEntry(entry, isPoll ? nowMs - atMs : 0);
  }
}
