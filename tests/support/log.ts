import type { Log } from "../../shared/service/log.ts";

function fail(fields: object, message: string): never {
  throw (fields as { err?: Error }).err ?? new Error(`${message} ${JSON.stringify(fields)}`);
}

/** For runs in which nothing should go wrong. */
export const throwingLog: Log = { info() {}, warn: fail, error: fail };

/** Keeps warnings and errors, for a test to look at. */
export class RecordingLog implements Log {
  readonly lines: Record<string, unknown>[] = [];

  info() {}

  warn(fields: object, message: string) {
    this.lines.push({ ...fields, message });
  }

  error(fields: object, message: string) {
    this.warn(fields, message);
  }
}
