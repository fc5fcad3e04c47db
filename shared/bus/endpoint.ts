import { type Entry, type EntryWriter, openEntry } from "../../proto/bus_entry.ts";
import { MalformedError } from "../../proto/malformed.ts";
import type { Cancel } from "../clock.ts";
import type { Log } from "../service/log.ts";
import type { Bus } from "./bus.ts";

/** The sequence numbers of this many writers are remembered. The longest silent is forgotten first. */
const MAX_WRITERS = 4096;

/** A service's place on the bus: it numbers the entries that it writes, and reads each of the others' at most once. */
export class Endpoint {
  readonly #bus: Bus;
  readonly #log: Log;
  #sequence = 0;
  readonly #lastSequences = new Map<string, number>();
  #lastComplaint = "";

  constructor(bus: Bus, log: Log) {
    this.#bus = bus;
    this.#log = log;
  }

  /** Publishes what `writer` has gathered, if anything. */
  flush(stream: string, writer: EntryWriter): void {
    if (writer.byteLength > 0) this.#bus.publish(stream, writer.finish(++this.#sequence));
  }

  listen(stream: string, onEntry: (entry: Entry) => void): Promise<Cancel> {
    return this.#bus.subscribe(stream, (bytes) => {
      try {
        const entry = openEntry(bytes);
        if (this.#isNew(entry)) onEntry(entry);
      } catch (error) {
        if (!(error instanceof MalformedError)) return this.#log.error({ err: error }, "failed on a bus entry");
        // A service of another version writes many a second, all wrong in the same way.
        if (error.message !== this.#lastComplaint) this.#log.warn({ cause: error.message }, "skipped a bus entry");
        this.#lastComplaint = error.message;
      }
    });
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
