import { type Entry, type EntryWriter, openEntry, SimEntryWriter } from "../../../proto/bus_entry.ts";
import { MalformedError } from "../../../proto/malformed.ts";
import { every } from "../../clock.ts";
import type { ServiceContext } from "../context.ts";
import type { Subscription } from "./bus.ts";

const PROBE_INTERVAL_MS = 500;
/** The sequence numbers of this many writers are remembered. The longest silent is forgotten first. */
const MAX_WRITERS = 4096;

/** A service's place on the bus: it numbers the entries that it writes, and reads each of the others' at most once. */
export class Endpoint {
  readonly #context: ServiceContext;
  readonly #noteLag: ((ms: number) => void) | undefined;
  #sequence = 0;
  #sentBytes = 0;
  #probe = { sequence: 0, atMs: 0 };
  readonly #lastSequences = new Map<string, number>();
  #lastComplaint = "";

  constructor(context: ServiceContext) {
    const { metrics } = this.#context = context;
    metrics?.counter("bus_sent_bytes_total", "Bytes written to the bus", () => this.#sentBytes);
    this.#noteLag = metrics?.histogram("bus_lag_seconds", "From writing to this service's own stream to reading that");
  }

  /** Publishes what `writer` has gathered, if anything. */
  flush(stream: string, writer: EntryWriter): void {
    if (writer.byteLength === 0) return;
    this.#sentBytes += writer.byteLength;
    this.#context.bus.publish(stream, writer.finish(++this.#sequence));
  }

  async listen(stream: string, onEntry: (entry: Entry, waitedMs: number) => void): Promise<Subscription> {
    const { id, bus, clock, log } = this.#context;
    const subscription = await bus.subscribe(stream, (bytes, waitedMs) => {
      try {
        const entry = openEntry(bytes);
        if (!this.#isNew(entry)) return;
        if (entry.writerId === id && entry.sequence === this.#probe.sequence) {
          this.#noteLag?.(Math.max(0, clock.now() - waitedMs - this.#probe.atMs));
        } else onEntry(entry, waitedMs);
      } catch (error) {
        if (!(error instanceof MalformedError)) return log.error({ err: error }, "failed on a bus entry");
        // A service of another version writes many a second, all wrong in the same way.
        if (error.message !== this.#lastComplaint) log.warn({ cause: error.message }, "skipped a bus entry");
        this.#lastComplaint = error.message;
      }
    });
    // An empty entry to itself, since no two machines' clocks agree well enough to time one from another.
    const stopProbing = this.#noteLag && every(clock, PROBE_INTERVAL_MS, () => {
      this.#probe = { sequence: ++this.#sequence, atMs: clock.now() };
      bus.publish(stream, new SimEntryWriter(id).finish(this.#sequence));
    });
    return {
      pause: () => subscription.pause(),
      resume: () => subscription.resume(),
      poll: (onPolled) => subscription.poll(onPolled),
      cancel() {
        subscription.cancel();
        stopProbing?.();
      },
    };
  }

  #isNew({ writerId, sequence }: Entry): boolean {
    const last = this.#lastSequences;
    if (sequence <= (last.get(writerId) ?? 0)) return false;
    last.delete(writerId);
    last.set(writerId, sequence);
    if (last.size > MAX_WRITERS) last.delete(last.keys().next().value!);
    return true;
  }
}
