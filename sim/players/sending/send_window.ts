/** An ordinary world's first sync fits, and so takes one tick. */
const FIRST_WINDOW_BYTES = 64 * 1024;
const LEAST_WINDOW_BYTES = 2048;
/** Half of the most that a strategy may send at once. */
const MOST_WINDOW_BYTES = 1 << 20;
/** How long a sync may keep the packets behind it waiting. */
const QUEUE_SECONDS = 0.2;
/** Fewer bytes of new entities than this, in one packet, are a world's steady traffic. */
const STEADY_ARRIVAL_BYTES = 1024;
/** A packet is a burst if it is this much longer than four of the usual ones. */
const BURST_BYTES = 2048;
/** A burst is waited for as long as it would take on a link this slow. */
const SLOWEST_BYTES_PER_SECOND = 1000;

/** A packet that is long, or brings much that is new, and is not yet acknowledged. */
interface Flight {
  readonly sequence: number;
  readonly tick: number;
  readonly arrivalBytes: number;
  /** Those of all that were unacknowledged once it was sent. */
  readonly bytesInFlight: number;
  /** Whether the window was in use, so that a delay says something of its size. */
  readonly testsWindow: boolean;
  /** How much longer it is waited for, once all before it have arrived. */
  patienceTicks: number;
}

/**
 * How many bytes of new entities may be on their way to one client. Each acknowledgement tells how long the link took
 * over a known number of them, and the window becomes what it would carry in a round trip and a short queue.
 */
export class SendWindow {
  readonly #tickRate: number;
  readonly #flights: Flight[] = [];
  #windowBytes = FIRST_WINDOW_BYTES;
  #bytesInFlight = 0;
  #usualBytes = 0;

  constructor(tickRate: number) {
    this.#tickRate = tickRate;
  }

  get isIdle(): boolean {
    return this.#flights.length === 0;
  }

  /**
   * What the next packet may take of the window. It may be negative. While entities are held back it is a part, so that
   * the link carries one packet while another is being acknowledged.
   */
  room(isHeldBack: boolean): number {
    return Math.min(this.#windowBytes - this.#bytesInFlight, isHeldBack ? this.#windowBytes >> 2 : Infinity);
  }

  openWide(): void {
    this.#windowBytes = MOST_WINDOW_BYTES;
  }

  /** `isHeldBack` says that more entities were waiting. */
  noteSent(sequence: number, tick: number, bytes: number, arrivalBytes: number, isHeldBack: boolean): void {
    const isBurst = bytes > BURST_BYTES + 4 * this.#usualBytes;
    // Capped, so that a run of bursts does not soon pass for the usual.
    this.#usualBytes += Math.ceil((Math.min(bytes, 2 * this.#usualBytes + 256) - this.#usualBytes) / 32);
    if (!isBurst && arrivalBytes < (isHeldBack ? 1 : STEADY_ARRIVAL_BYTES)) return;
    const bytesInFlight = this.#bytesInFlight += arrivalBytes;
    this.#flights.push({
      ...{ sequence, tick, arrivalBytes, bytesInFlight },
      testsWindow: isHeldBack || 2 * bytesInFlight > this.#windowBytes,
      patienceTicks: isBurst ? bytes / SLOWEST_BYTES_PER_SECOND * this.#tickRate : 0,
    });
  }

  /** `idleTicks` is how long an empty link would have taken to bring this acknowledgement. */
  acknowledge(sequence: number, time: number, idleTicks: number): void {
    const flights = this.#flights;
    let latest: Flight | undefined;
    while (flights.length > 0 && flights[0].sequence <= sequence) {
      const flight = flights.shift()!;
      this.#bytesInFlight -= flight.arrivalBytes;
      if (flight.arrivalBytes > 0) latest = flight;
    }
    if (latest === undefined) return;
    const headroom = (idleTicks + QUEUE_SECONDS * this.#tickRate) / Math.max(1, time - latest.tick);
    const wantedBytes = Math.min(MOST_WINDOW_BYTES, Math.round(latest.bytesInFlight * Math.min(headroom, 3)));
    if (headroom >= 1) this.#windowBytes = Math.max(this.#windowBytes, wantedBytes);
    else if (latest.testsWindow) this.#windowBytes = Math.max(LEAST_WINDOW_BYTES, wantedBytes);
  }

  /** Lets a tick pass. Returns whether the packet after `acknowledged` is a burst that may still be arriving. */
  awaitBurst(acknowledged: number): boolean {
    const next = this.#flights[0];
    return next?.sequence === acknowledged + 1 && next.patienceTicks-- > 0;
  }
}
