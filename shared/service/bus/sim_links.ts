import { SimEntryWriter, type SimRecords } from "../../../proto/bus_entry.ts";
import type { Cancel, Clock } from "../../clock.ts";
import { simStream } from "./bus.ts";
import type { Endpoint } from "./endpoint.ts";

/** Each entry wakes Redis and a sim, so they are at least this far apart. After a lull, none waits. */
const BATCH_MS = 5;

/** Gathers what a service has to tell each sim, and writes it as one entry. */
export class SimLinks {
  readonly #writerId: string;
  readonly #endpoint: Endpoint;
  readonly #clock: Clock;
  readonly #writers = new Map<string, SimEntryWriter>();
  #cancelFlush: Cancel | undefined;
  #flushedAtMs = -Infinity;

  constructor(writerId: string, endpoint: Endpoint, clock: Clock) {
    this.#writerId = writerId;
    this.#endpoint = endpoint;
    this.#clock = clock;
  }

  /** Where to put a record for a sim, now. */
  to(simId: string): SimRecords {
    let writer = this.#writers.get(simId);
    if (writer === undefined) this.#writers.set(simId, writer = new SimEntryWriter(this.#writerId));
    this.#cancelFlush ??= this.#scheduleFlush();
    return writer;
  }

  flush(): void {
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    this.#flushedAtMs = this.#clock.now();
    for (const [simId, writer] of this.#writers) {
      if (writer.byteLength === 0) this.#writers.delete(simId);
      else this.#endpoint.flush(simStream(simId), writer);
    }
  }

  #scheduleFlush(): Cancel {
    const waitMs = this.#flushedAtMs + BATCH_MS - this.#clock.now();
    if (waitMs > 0) return this.#clock.after(waitMs, () => this.flush());
    // Even a timer of 0 would wake the process once more.
    let isDue = true;
    queueMicrotask(() => isDue && this.flush());
    return () => isDue = false;
  }
}
