/** How many of the latest datagrams are remembered. An echo of an earlier one tells of a path that is of no use. */
const REMEMBERED = 128;
/** With no new echo for this long, datagrams are taken not to be getting through. */
const SILENCE_LIMIT_MS = 500;
/** A round trip this much above the least means a queue. An idle peer may hold an echo for half of it. */
const QUEUE_LIMIT_MS = 300;
/** The least round trip creeps up by this share of the time that passes, since a route can change. */
const CREEP = 0.01;
/** `loss` is an average over about this many datagrams. */
const LOSS_SPAN = 256;

/** Numbers one end's datagrams, and learns from the other's whether they arrive, how late, and how many are lost. */
export class PathMonitor {
  /** The highest numbers so far: sent, echoed back to us, and received. */
  sent = 0;
  echoed = 0;
  received = 0;
  /** The share of the other end's datagrams that were lost or overtaken. */
  loss = 0;
  isCongested = false;
  /** When the last new echo came. */
  echoedAtMs = -Infinity;
  #leastRoundTripMs = Infinity;
  readonly #sentAtMs = new Float64Array(REMEMBERED);
  readonly #ends = new Float64Array(REMEMBERED);

  isGood(nowMs: number): boolean {
    return nowMs - this.echoedAtMs < SILENCE_LIMIT_MS && !this.isCongested;
  }

  /** Numbers a datagram whose bytes end at `end`. */
  noteSent(end: number, nowMs: number): void {
    const at = ++this.sent % REMEMBERED;
    this.#sentAtMs[at] = nowMs;
    this.#ends[at] = end;
  }

  noteReceived(number: number): void {
    if (number <= this.received) return;
    // Those before the first were sent before there was a path.
    const missed = this.received > 0 ? number - this.received - 1 : 0, kept = 1 - 1 / LOSS_SPAN;
    this.loss = (1 - (1 - this.loss) * kept ** missed) * kept;
    this.received = number;
  }

  /** Returns where the echoed datagram's bytes ended, or 0 if the echo is no news. */
  noteEcho(number: number, nowMs: number): number {
    if (number <= this.echoed || this.sent - number >= REMEMBERED) return 0;
    const at = number % REMEMBERED, roundTripMs = nowMs - this.#sentAtMs[at];
    this.#leastRoundTripMs = Math.min(roundTripMs, this.#leastRoundTripMs + CREEP * (nowMs - this.echoedAtMs));
    // Half as much ends it, so that a link at the limit is not switched back and forth.
    this.isCongested = roundTripMs - this.#leastRoundTripMs > QUEUE_LIMIT_MS / (this.isCongested ? 2 : 1);
    this.echoed = number;
    this.echoedAtMs = nowMs;
    return this.#ends[at];
  }
}
