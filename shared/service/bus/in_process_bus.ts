import type { Clock } from "../../clock.ts";
import type { Bus, EntryListener, Subscription } from "./bus.ts";
import { InProcessReader } from "./in_process_reader.ts";
import { InProcessRegistry } from "./in_process_registry.ts";

/** A bus for sims and gateways that share a process. */
export class InProcessBus implements Bus {
  healthy = true;
  isClosed = false;
  lostEntries = 0;
  readonly steadyMs = Infinity;
  readonly registry: InProcessRegistry;
  readonly #clock: Clock;
  readonly #readers = new Map<string, InProcessReader>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.registry = new InProcessRegistry(clock);
  }

  publish(stream: string, entry: Uint8Array): void {
    if (this.#readers.get(stream)?.add(entry) === false) this.lostEntries++;
  }

  subscribe(stream: string, onEntry: EntryListener): Promise<Subscription> {
    const readers = this.#readers;
    const reader = new InProcessReader(this.#clock, onEntry, () => {
      if (readers.get(stream) === reader) readers.delete(stream);
    });
    readers.set(stream, reader);
    return Promise.resolve(reader);
  }

  close(): Promise<void> {
    [this.healthy, this.isClosed] = [false, true];
    for (const reader of this.#readers.values()) reader.cancel();
    return Promise.resolve();
  }
}
