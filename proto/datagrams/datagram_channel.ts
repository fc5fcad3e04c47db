import { concatenate } from "../../base/arrays.ts";
import { MalformedError } from "../malformed.ts";
import { PathMonitor } from "./path_monitor.ts";
import { ReceiveBuffer } from "./receive_buffer.ts";
import { decodeSegment, encodeSegment, FULL_LOSS, SEGMENT_HEADER_BYTES, SEGMENT_KIND } from "./segment.ts";
import { SendBuffer } from "./send_buffer.ts";

/** How often an end's owner calls `poll`. */
export const POLL_MS = 50;
/** With its headers and QUIC's, it fits the 1,200 bytes that every QUIC path carries. */
const DATAGRAM_PAYLOAD_BYTES = 1100;
export const MAX_DATAGRAM_BYTES = SEGMENT_HEADER_BYTES + DATAGRAM_PAYLOAD_BYTES;
/** With its headers, it fits the gateway's limit on a client's message. */
const STREAM_PAYLOAD_BYTES = 4080;
/** More than this at once goes on the stream. */
const BURST_BYTES = 4 * DATAGRAM_PAYLOAD_BYTES;
/** Datagrams carry nothing that is further than this beyond what is acknowledged. */
const WINDOW_BYTES = 32 * DATAGRAM_PAYLOAD_BYTES;
/** Bytes are repeated once, and once more for each of these that the reported loss reaches: about 0.6% and 5%. */
const LOSS_STEPS = [2, 13];
/** An end sends a datagram at least this often. It is above the interval of a client's inputs, which so suffice. */
const KEEP_ALIVE_MS = 120;
/** On a lossy path, a repeat waits this long for new bytes to go with. So does the news of a gap. */
const PROMPT_MS = 25;
/** A proxy ends a WebSocket that is idle. */
const STREAM_KEEP_ALIVE_MS = 5000;
/** With no stream, and no new echo for this long, the other end is out of reach. */
const LOST_MS = 700;

/** Where a channel's output goes. It may keep the bytes. */
export interface ChannelOutput {
  /** It may be lost, repeated, reordered or cut short. */
  datagram(bytes: Uint8Array<ArrayBuffer>): void;
  /** It arrives whole and in order, unless the stream is lost. */
  stream(bytes: Uint8Array<ArrayBuffer>): void;
  /** Each of the other end's messages, once and in order. */
  message(bytes: Uint8Array): void;
}

/**
 * One end of a reliable, ordered channel over datagrams and a stream. Each datagram repeats the bytes of the last few,
 * so a loss is made good by the next one, and not after a round trip. The stream carries what is large, and everything
 * while datagrams do not get through or are queueing. Either way alone is enough. It has no clock and does no I/O.
 */
export class DatagramChannel {
  hasStream = true;
  readonly #output: ChannelOutput;
  readonly #outgoing = new SendBuffer();
  readonly #incoming: ReceiveBuffer;
  readonly #path = new PathMonitor();
  /** How far the run has been sent: by either way, and on the stream. */
  #sent = 0;
  #streamed = 0;
  /** Where `#sent` was before each of the last few sends, the latest first. */
  readonly #earlierSent = [0, 0, 0];
  #repeats = 1;
  /** The number of the last datagram that sent a gap's bytes again. */
  #lastRepair = 0;
  #lastDatagramMs = -Infinity;
  #lastStreamMs = -Infinity;
  /** What the last datagram acknowledged. */
  #reported = 0;
  #hasHeardStream = false;

  constructor(output: ChannelOutput, maxMessageBytes = Infinity) {
    this.#output = output;
    this.#incoming = new ReceiveBuffer(maxMessageBytes);
  }

  /** Of the other end's datagrams, lately. */
  get loss(): number {
    return this.#path.loss;
  }

  /** The owner bounds this. */
  get unacknowledgedBytes(): number {
    return this.#outgoing.end - this.#outgoing.acknowledged;
  }

  usesDatagrams(nowMs: number): boolean {
    return !this.hasStream || this.#path.isGood(nowMs);
  }

  isLost(nowMs: number): boolean {
    return !this.hasStream && nowMs - this.#path.echoedAtMs > LOST_MS;
  }

  /** It goes with the next `flush` or `poll`. */
  send(message: Uint8Array): void {
    this.#outgoing.append(message);
  }

  flush(nowMs: number): void {
    const { acknowledged, end } = this.#outgoing;
    if (this.#sent === end) return;
    const isLarge = end - this.#sent > BURST_BYTES || end - acknowledged > WINDOW_BYTES;
    if (this.hasStream && (isLarge || !this.#path.isGood(nowMs))) return this.flushToStream(nowMs);
    const to = Math.min(end, acknowledged + (this.#path.isCongested ? BURST_BYTES : WINDOW_BYTES));
    if (to > this.#sent) this.#sendWithRepeats(to, nowMs);
  }

  /** Puts on the stream all that has not been there, and is not known to have arrived. So the stream has no gaps. */
  flushToStream(nowMs: number): void {
    if (!this.hasStream) return;
    const { acknowledged, end } = this.#outgoing, from = Math.max(acknowledged, this.#streamed);
    this.#sent = this.#streamed = end;
    this.#lastStreamMs = nowMs;
    for (const segment of this.#cut(from, end, STREAM_PAYLOAD_BYTES)) {
      this.#output.stream(concatenate(Uint8Array.of(SEGMENT_KIND), segment));
    }
  }

  poll(nowMs: number): void {
    this.flush(nowMs);
    const usesDatagrams = this.usesDatagrams(nowMs);
    if (nowMs - this.#lastStreamMs >= (usesDatagrams ? STREAM_KEEP_ALIVE_MS : KEEP_ALIVE_MS)) this.flushToStream(nowMs);
    const owesRepeats = usesDatagrams && this.#repeats > 1 && this.#repeatFrom(this.#sent) < this.#sent;
    if (nowMs - this.#lastDatagramMs < (owesRepeats ? PROMPT_MS : KEEP_ALIVE_MS)) return;
    this.#sendWithRepeats(this.#sent, nowMs);
  }

  /** Whatever was on its way there is sent again in datagrams. */
  loseStream(): void {
    this.hasStream = false;
    this.#sent = this.#streamed = this.#outgoing.acknowledged;
  }

  /** Takes a message of the kind `SEGMENT_KIND`. Throws a `MalformedError`. */
  fromStream(bytes: Uint8Array, nowMs: number): void {
    if (bytes[0] !== SEGMENT_KIND || bytes.length <= SEGMENT_HEADER_BYTES) throw new MalformedError("it is no segment");
    this.#hasHeardStream = true;
    this.#receive(bytes.subarray(1), false, nowMs);
  }

  /** Throws a `MalformedError`. */
  fromDatagram(bytes: Uint8Array, nowMs: number): void {
    const fits = bytes.length >= SEGMENT_HEADER_BYTES && bytes.length <= MAX_DATAGRAM_BYTES;
    // Until a segment has come on the stream, plain messages may still be on their way there, and they come first.
    if (fits && this.#hasHeardStream) this.#receive(bytes, true, nowMs);
  }

  #receive(bytes: Uint8Array, isDatagram: boolean, nowMs: number): void {
    const path = this.#path, outgoing = this.#outgoing, incoming = this.#incoming;
    const segment = decodeSegment(bytes, {
      number: path.received,
      echo: path.sent,
      acknowledged: outgoing.acknowledged,
      offset: incoming.received,
    });
    const hasGap = segment.offset > incoming.received;
    if (segment.acknowledged > outgoing.end || segment.echo > path.sent || (hasGap && !isDatagram)) {
      throw new MalformedError("a segment speaks of what was never sent");
    }
    if (isDatagram) path.noteReceived(segment.number);
    incoming.add(segment);
    outgoing.acknowledge(segment.acknowledged);
    this.#sent = Math.max(this.#sent, outgoing.acknowledged);
    this.#repeats = 1 + LOSS_STEPS.filter((step) => segment.loss >= step).length;
    const echoedEnd = path.noteEcho(segment.echo, nowMs);
    if (segment.echo >= this.#lastRepair) this.#repair(Math.min(echoedEnd, this.#sent), nowMs);
    for (let message; (message = incoming.take());) this.#output.message(message);
    this.flush(nowMs);
    // The other end is waiting to hear of a gap, or for room in its window.
    const isAwaited = hasGap
      ? nowMs - this.#lastDatagramMs >= PROMPT_MS
      : isDatagram && incoming.received - this.#reported > BURST_BYTES;
    if (isAwaited) this.#sendWithRepeats(this.#sent, nowMs);
  }

  /** The other end has had a datagram that ended at `end`. So what it has not acknowledged before that is lost. */
  #repair(end: number, nowMs: number): void {
    const { acknowledged } = this.#outgoing;
    const isLeftToStream = acknowledged < this.#streamed && end - acknowledged > BURST_BYTES;
    if (end <= acknowledged || isLeftToStream || !this.usesDatagrams(nowMs)) return;
    this.#sendDatagrams(acknowledged, Math.min(end, acknowledged + BURST_BYTES), nowMs);
    this.#lastRepair = this.#path.sent;
  }

  /** The last send is always repeated. So is the one before if all fits one datagram, or on the worst paths, two. */
  #repeatFrom(to: number): number {
    const earlier = this.#earlierSent, repeats = this.#repeats;
    const fits = (start: number, i: number): boolean =>
      i < repeats && to - start <= (repeats - 1) * DATAGRAM_PAYLOAD_BYTES;
    const wanted = earlier.findLast(fits) ?? earlier[0];
    // A long run that went on the stream is not worth repeating in part.
    const from = wanted < to - BURST_BYTES ? Math.max(to - BURST_BYTES, this.#streamed) : wanted;
    return Math.min(this.#sent, Math.max(from, this.#outgoing.acknowledged));
  }

  /** With nothing to carry, it sends a header alone: that acknowledges, and finds out whether datagrams get through. */
  #sendWithRepeats(to: number, nowMs: number): void {
    const from = this.#path.isGood(nowMs) ? this.#repeatFrom(to) : this.#sent;
    this.#earlierSent.copyWithin(1, 0)[0] = this.#sent;
    this.#sent = to;
    this.#sendDatagrams(from, to, nowMs);
  }

  #sendDatagrams(from: number, to: number, nowMs: number): void {
    this.#lastDatagramMs = nowMs;
    this.#reported = this.#incoming.received;
    for (const segment of this.#cut(from, to, DATAGRAM_PAYLOAD_BYTES, nowMs)) this.#output.datagram(segment);
  }

  /** At least one. With a time, they are numbered as datagrams. All are made first, since sending may bring an answer. */
  #cut(offset: number, to: number, payloadBytes: number, nowMs?: number): Uint8Array<ArrayBuffer>[] {
    const path = this.#path, segments: Uint8Array<ArrayBuffer>[] = [];
    do {
      const end = Math.min(to, offset + payloadBytes);
      if (nowMs !== undefined) path.noteSent(end, nowMs);
      segments.push(encodeSegment({
        number: path.sent,
        echo: path.received,
        loss: Math.round(path.loss * FULL_LOSS),
        acknowledged: this.#incoming.received,
        offset,
        bytes: this.#outgoing.slice(offset, end),
      }));
      offset = end;
    } while (offset < to);
    return segments;
  }
}
