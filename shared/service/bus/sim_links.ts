import { SimEntryWriter, type SimRecords } from "../../../proto/bus_entry.ts";
import type { Cancel, Clock } from "../../clock.ts";
import { simStream } from "./bus.ts";
import type { Endpoint } from "./endpoint.ts";

/** Redis is paid per entry, so records wait this long for others to the same sim. */
const BATCH_MS = 3;

/** Gathers what a service has to tell each sim, and writes it as one entry. */
export class SimLinks {
  readonly #writerId: string;
  readonly #endpoint: Endpoint;
  readonly #clock: Clock;
  readonly #writers = new Map<string, SimEntryWriter>();
  #cancelFlush: Cancel | undefined;

  constructor(writerId: string, endpoint: Endpoint, clock: Clock) {
    this.#writerId = writerId;
    this.#endpoint = endpoint;
    this.#clock = clock;
  }

  /** Where to put a record for a sim, now. */
  to(simId: string): SimRecords {
    let writer = this.#writers.get(simId);
    if (writer === undefined) this.#writers.set(simId, writer = new SimEntryWriter(this.#writerId));
    this.#cancelFlush ??= this.#clock.after(BATCH_MS, () => this.flush());
    return writer;
  }

  flush(): void {
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    for (const [simId, writer] of this.#writers) {
      if (writer.byteLength === 0) this.#writers.delete(simId);
      else this.#endpoint.flush(simStream(simId), writer);
    }
  }
}
