import { SimEntryWriter, type SimRecords } from "../proto/bus_entry.ts";
import { simStream } from "../shared/bus/bus.ts";
import type { Endpoint } from "../shared/bus/endpoint.ts";
import type { Cancel, Clock } from "../shared/clock.ts";

/** Redis is paid per entry, so records wait this long for others to the same sim. */
const BATCH_MS = 3;

/** Gathers what a gateway has to tell each sim, and writes it as one entry. */
export class SimLinks {
  readonly #gatewayId: string;
  readonly #endpoint: Endpoint;
  readonly #clock: Clock;
  readonly #writers = new Map<string, SimEntryWriter>();
  #cancelFlush: Cancel | undefined;

  constructor(gatewayId: string, endpoint: Endpoint, clock: Clock) {
    this.#gatewayId = gatewayId;
    this.#endpoint = endpoint;
    this.#clock = clock;
  }

  /** Where to put a record for a sim, now. */
  to(simId: string): SimRecords {
    let writer = this.#writers.get(simId);
    if (writer === undefined) this.#writers.set(simId, writer = new SimEntryWriter(this.#gatewayId));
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
