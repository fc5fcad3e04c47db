import { within } from "../../base/values.ts";
import { CloseCode } from "../../proto/close_code.ts";
import { type Cancel, type Clock, systemClock } from "../../shared/clock.ts";
import { seededRandom } from "../../shared/random.ts";
import { BaseAdapter, checkAdapter, type NetworkAdapter } from "./network_adapter.ts";

/** What a `NetworkConditioner` adds. Each is 0 unless given. */
export interface NetworkConditions {
  /** Half of it each way. Up to 10,000. */
  readonly roundTripMs?: number;
  /** Each message takes up to this much longer or shorter, evenly. Up to 10,000. */
  readonly jitterMs?: number;
  /** The share of messages, up to 1, that are lost. As on TCP, each is resent, and holds up all behind it until then. */
  readonly loss?: number;
  /** How often, on average, the connection breaks. Up to 600. */
  readonly disconnectsPerMinute?: number;
}

/** What a `NetworkConditioner` is made with. */
export interface ConditionerOptions extends NetworkConditions {
  /** The same seed gives the same delays. Default 1. */
  readonly seed?: number;
  readonly clock?: Clock;
}

const MOST = { roundTripMs: 10_000, jitterMs: 10_000, loss: 1, disconnectsPerMinute: 600 };
/** TCP resends after a round trip, plus at least this. */
const RESEND_MS = 200;
/** In one direction. Past it, the connection breaks. */
const MAX_IN_FLIGHT = 8192;

/** Makes another adapter as slow and unsteady as a real network. It never reorders. */
export class NetworkConditioner extends BaseAdapter {
  readonly #inner: NetworkAdapter;
  readonly #clock: Clock;
  readonly #random: () => number;
  readonly #up: DelayLine;
  readonly #down: DelayLine;
  #conditions = { roundTripMs: 0, jitterMs: 0, loss: 0, disconnectsPerMinute: 0 };
  #cancelDisconnect: Cancel | undefined;
  #ended = false;

  constructor(inner: NetworkAdapter, { seed = 1, clock = systemClock, ...conditions }: ConditionerOptions = {}) {
    super();
    this.#inner = checkAdapter(inner);
    this.#clock = clock;
    this.#random = seededRandom(seed);
    [this.#up, this.#down] = [new DelayLine(clock), new DelayLine(clock)];
    this.set(conditions);
    inner.onOpen(() => this.#delay(this.#down, () => this.opened()));
    inner.onServerUpdate((bytes) => this.#delay(this.#down, () => this.received(bytes)));
    inner.onClose((code, reason) => this.#delay(this.#down, () => this.#end(code, reason)));
  }

  /** Changes some of the conditions, for messages from now on. */
  set(changes: NetworkConditions): void {
    for (const [name, value] of Object.entries(changes)) {
      const most = MOST[name as keyof typeof MOST];
      if (most === undefined) {
        throw new TypeError(`There is no condition ${name}; there are: ${Object.keys(MOST).join(", ")}`);
      }
      within(name, value, 0, most);
    }
    this.#conditions = { ...this.#conditions, ...changes };
    if (changes.disconnectsPerMinute !== undefined && !this.#ended) this.#planDisconnect();
  }

  /** Breaks the connection now. Whatever is on its way is lost. */
  disconnect(): void {
    if (this.#ended) return;
    this.#inner.close(CloseCode.Lost);
    this.#end(CloseCode.Lost, "the connection was lost");
  }

  open(): void {
    // A close that is still on its way must not reach the next connection.
    this.#up.flush();
    this.#ended = false;
    this.#planDisconnect();
    this.#inner.open();
  }

  override sendInput(frame: number, bytes: Uint8Array<ArrayBuffer>): void {
    this.#delay(this.#up, () => this.#inner.sendInput(frame, bytes));
  }

  send(bytes: Uint8Array<ArrayBuffer>): void {
    this.#delay(this.#up, () => this.#inner.send(bytes));
  }

  close(code: number): void {
    this.#delay(this.#up, () => this.#inner.close(code));
    this.#ended = true;
    this.#cancelDisconnect?.();
    this.#down.clear();
  }

  #planDisconnect(): void {
    const { disconnectsPerMinute } = this.#conditions;
    this.#cancelDisconnect?.();
    const afterMs = disconnectsPerMinute > 0 ? -Math.log(1 - this.#random()) * 60_000 / disconnectsPerMinute : Infinity;
    // A timer cannot be set for longer.
    if (afterMs < 2 ** 31) this.#cancelDisconnect = this.#clock.after(afterMs, () => this.disconnect());
  }

  #delay(line: DelayLine, deliver: () => void): void {
    if (this.#ended) return;
    if (line.waiting.length === MAX_IN_FLIGHT) return this.disconnect();
    const { roundTripMs, jitterMs, loss } = this.#conditions;
    const resendMs = this.#random() < loss ? roundTripMs + RESEND_MS : 0;
    line.push(Math.max(0, roundTripMs / 2 + (2 * this.#random() - 1) * jitterMs) + resendMs, deliver);
  }

  #end(code: number, reason: string): void {
    this.#ended = true;
    this.#cancelDisconnect?.();
    this.#up.clear();
    this.#down.clear();
    this.closed(code, reason);
  }
}

/** One direction. Each message waits for its own delay, and for all before it. */
class DelayLine {
  readonly #clock: Clock;
  readonly waiting: { dueMs: number; deliver: () => void }[] = [];
  #cancel: Cancel | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  push(delayMs: number, deliver: () => void): void {
    this.waiting.push({ dueMs: this.#clock.now() + delayMs, deliver });
    if (this.#cancel === undefined) this.#drain();
  }

  clear(): void {
    this.#cancel?.();
    this.#cancel = undefined;
    this.waiting.length = 0;
  }

  flush(): void {
    const waiting = [...this.waiting];
    this.clear();
    for (const { deliver } of waiting) deliver();
  }

  #drain(): void {
    this.#cancel = () => {};
    while (this.waiting[0]?.dueMs <= this.#clock.now()) this.waiting.shift()!.deliver();
    const next = this.waiting[0];
    this.#cancel = next && this.#clock.after(next.dueMs - this.#clock.now() + 1e-6, () => this.#drain());
  }
}
