import { MAX_STREAM_ENTRIES, MIN_STREAM_ENTRIES } from "./bus.ts";

/** What a stream may hold. Redis trims by entries, so this is divided by their mean size. */
const STREAM_BYTES = 4 * 1024 * 1024;
/** How far each entry moves the mean. */
const MEAN_WEIGHT = 1 / 16;
/** Past this many streams, or writers of one stream, the counting starts again. */
const MAX_COUNTS = 4096;

/** What a writer knows of each stream: how large its entries are, and how many it has written. */
export class WrittenStreams {
  readonly #writerId = crypto.randomUUID().slice(0, 8);
  readonly #streams = new Map<string, { count: number; meanBytes: number }>();

  /** Counts an entry. Returns the label by which a reader finds gaps, and the length to trim the stream to. */
  add(stream: string, entryBytes: number): { label: string; maxLength: number } {
    let written = this.#streams.get(stream);
    if (written === undefined) {
      if (this.#streams.size === MAX_COUNTS) this.#streams.clear();
      this.#streams.set(stream, written = { count: 0, meanBytes: entryBytes });
    }
    written.meanBytes += (entryBytes - written.meanBytes) * MEAN_WEIGHT;
    const fitting = Math.floor(STREAM_BYTES / written.meanBytes);
    return {
      label: `${this.#writerId}:${++written.count}`,
      maxLength: Math.max(MIN_STREAM_ENTRIES, Math.min(MAX_STREAM_ENTRIES, fitting)),
    };
  }
}

/** Finds the gaps in one stream from its entries' labels. */
export class StreamGaps {
  readonly #lastCounts = new Map<string, number>();

  /** How many entries of the same writer are missing before this one. */
  before(label: string): number {
    const [writerId, text] = label.split(":");
    const count = Number(text), last = this.#lastCounts.get(writerId);
    if (last === undefined && this.#lastCounts.size === MAX_COUNTS) this.#lastCounts.clear();
    this.#lastCounts.set(writerId, count);
    return last !== undefined && count > last ? count - last - 1 : 0;
  }
}
