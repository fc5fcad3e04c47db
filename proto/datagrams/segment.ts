// What each end sends is one run of bytes: its messages, each after a 16-bit length. A segment is a header and any part
// of that run, so one that is repeated, overlaps another or is cut short is still right. See docs/protocol.md.

export const SEGMENT_HEADER_BYTES = 13;
export const LENGTH_BYTES = 2;
/** The first byte of a segment on the WebSocket, in either direction. In a datagram there is none. */
export const SEGMENT_KIND = 10;
/** What `Segment.loss` is when every datagram is lost. */
export const FULL_LOSS = 255;

export interface Segment {
  /** Datagrams count from 1. On the stream it is that of the last one sent. */
  readonly number: number;
  /** The highest number that the sender has received. */
  readonly echo: number;
  /** Of the datagrams sent to the sender, lately. */
  readonly loss: number;
  /** How many bytes the sender has received with no gap. */
  readonly acknowledged: number;
  /** Where in the run `bytes` starts. */
  readonly offset: number;
  readonly bytes: Uint8Array;
}

export function encodeSegment({ number, echo, loss, acknowledged, offset, bytes }: Segment): Uint8Array<ArrayBuffer> {
  const segment = new Uint8Array(SEGMENT_HEADER_BYTES + bytes.length);
  let at = 0;
  const write = (value: number, size: number): void => {
    for (let i = 0; i < size; i++) segment[at++] = value >>> 8 * i;
  };
  write(number, 2);
  write(echo, 2);
  write(loss, 1);
  write(acknowledged, 4);
  write(offset, 4);
  segment.set(bytes, at);
  return segment;
}

/** The wire has only each count's low bits. It is taken as the value with those bits that is nearest to `expected`'s. */
export function decodeSegment(segment: Uint8Array, expected: Omit<Segment, "loss" | "bytes">): Segment {
  let at = 0;
  const read = (near: number, size: number): number => {
    let low = 0;
    for (let i = 0; i < size; i++) low |= segment[at++] << 8 * i;
    const unused = 32 - 8 * size;
    return near + ((low - near) << unused >> unused);
  };
  return {
    number: read(expected.number, 2),
    echo: read(expected.echo, 2),
    loss: segment[at++],
    acknowledged: read(expected.acknowledged, 4),
    offset: read(expected.offset, 4),
    bytes: segment.subarray(at),
  };
}
