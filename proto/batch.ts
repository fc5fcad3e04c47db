import type { BitReader, BitWriter } from "./bit_stream.ts";
import { MalformedError } from "./malformed.ts";

/** Envelopes that follow each other. Each end numbers all that it sends, from 0. */
export interface Batch {
  /** The number of the first. */
  readonly first: number;
  readonly envelopes: readonly Uint8Array[];
}

/** What one end may send the other. */
export interface MessageLimits {
  readonly envelopeBytes: number;
  /** Counting `ENVELOPE_OVERHEAD_BYTES` for each. A batch always has room for one envelope. */
  readonly batchBytes: number;
  readonly unacknowledgedCount: number;
  readonly unacknowledgedBytes: number;
}

/** The most that an envelope's length takes in a batch. */
export const ENVELOPE_OVERHEAD_BYTES = 3;

export const FROM_CLIENT: MessageLimits = {
  envelopeBytes: 4000,
  batchBytes: 4064,
  unacknowledgedCount: 256,
  unacknowledgedBytes: 1 << 20,
};

export const FROM_SIM: MessageLimits = {
  envelopeBytes: 65_000,
  batchBytes: 65_536,
  unacknowledgedCount: 16_384,
  unacknowledgedBytes: 1 << 20,
};

export function writeBatch(writer: BitWriter, { first, envelopes }: Batch): void {
  writer.writeVarint(first);
  writer.writeVarint(envelopes.length);
  for (const envelope of envelopes) writer.writeSized(envelope);
}

export function readBatch(reader: BitReader, limits: MessageLimits): Batch {
  const [first, count] = [reader.readVarint(), reader.readVarint()];
  if (count > limits.unacknowledgedCount) {
    throw new MalformedError(`a batch has ${count} messages; its limit is ${limits.unacknowledgedCount}`);
  }
  const envelopes: Uint8Array[] = [];
  while (envelopes.length < count) {
    const length = reader.readVarint();
    if (length > limits.envelopeBytes) {
      throw new MalformedError(`a message has ${length} bytes; its limit is ${limits.envelopeBytes}`);
    }
    envelopes.push(reader.readBytes(length));
  }
  return { first, envelopes };
}

/** The envelopes that are new to an end that has `received` so many. After a gap there are none: it waits for a resend. */
export function newIn<Item>(
  { first, envelopes }: { readonly first: number; readonly envelopes: readonly Item[] },
  received: number,
): readonly Item[] {
  return first > received ? [] : envelopes.slice(received - first);
}
