import { describeValue, within } from "../../base/values.ts";
import { CloseCode } from "../../proto/close_code.ts";
import { type Cancel, type Clock, systemClock } from "../../shared/clock.ts";
import { seededRandom } from "../../shared/random.ts";
import { DatagramModel, type Direction, DOWN, UP } from "./datagram_model.ts";
import { DelayLine } from "./delay_line.ts";
import {
  BaseAdapter,
  checkAdapter,
  type LinkStats,
  type NetworkAdapter,
  STREAM_STATS,
  type Transport,
} from "./network_adapter.ts";

/** What a `NetworkConditioner` adds. Each number is 0 unless given. */
export interface NetworkConditions {
  /** The kind of link to behave as. Default: whichever the inner adapter is using. */
  readonly transport?: Transport;
  /** Half of it each way. Up to 10,000. */
  readonly roundTripMs?: number;
  /** Each message takes up to this much longer or shorter, evenly. Up to 10,000. */
  readonly jitterMs?: number;
  /**
   * The share of packets, up to 1, that are lost. On a WebSocket each is resent, and holds up all behind it until then.
   * A lost datagram is made good by the next.
   */
  readonly loss?: number;
  /** The share of datagrams, up to 1, that arrive twice. */
  readonly duplicates?: number;
  /** The share of datagrams, up to 1, that take up to 100 ms longer, and so are overtaken. */
  readonly reordering?: number;
  /** How often, on average, the connection breaks. Up to 600. */
  readonly disconnectsPerMinute?: number;
}

/** What a `NetworkConditioner` is made with. */
export interface ConditionerOptions extends NetworkConditions {
  /** The same seed gives the same delays. Default 1. */
  readonly seed?: number;
  readonly clock?: Clock;
}

const MOST = {
  roundTripMs: 10_000,
  jitterMs: 10_000,
  loss: 1,
  duplicates: 1,
  reordering: 1,
  disconnectsPerMinute: 600,
};
/** TCP resends after a round trip, plus at least this. */
const RESEND_MS = 200;
const REORDER_MS = 100;
/** In one direction. Past it, the connection breaks. */
const MAX_IN_FLIGHT = 8192;

/** Makes another adapter as slow and unsteady as a real network. Its messages still arrive once and in order. */
export class NetworkConditioner extends BaseAdapter {
  readonly #inner: NetworkAdapter;
  readonly #clock: Clock;
  readonly #random: () => number;
  readonly #up: DelayLine;
  readonly #down: DelayLine;
  #conditions: NetworkConditions & typeof MOST = {
    roundTripMs: 0,
    jitterMs: 0,
    loss: 0,
    duplicates: 0,
    reordering: 0,
    disconnectsPerMinute: 0,
  };
  /** From when datagrams are first modelled, until the connection ends. */
  #model: DatagramModel | undefined;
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
    inner.onServerUpdate((bytes) => this.#carry(DOWN, bytes, () => this.received(bytes)));
    inner.onClose((code, reason) => {
      this.#model?.ends[DOWN].flushToStream(clock.now());
      this.#delay(this.#down, () => this.#end(code, reason));
    });
  }

  /** Changes some of the conditions, for messages from now on. */
  set(changes: NetworkConditions): void {
    const { transport, ...numbers } = changes;
    if (![undefined, "websocket", "webtransport"].includes(transport)) {
      throw new TypeError(`transport must be "websocket" or "webtransport", not ${describeValue(transport)}`);
    }
    for (const [name, value] of Object.entries(numbers)) {
      const most = MOST[name as keyof typeof MOST];
      if (most === undefined) {
        throw new TypeError(`There is no condition ${name}; there are: ${Object.keys(MOST).join(", ")}, transport`);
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

  linkStats(): LinkStats {
    const real = this.#inner.linkStats?.() ?? STREAM_STATS, end = this.#model?.ends[UP];
    if (end === undefined) return this.#conditions.transport ? STREAM_STATS : real;
    if (!end.usesDatagrams(this.#clock.now())) return STREAM_STATS;
    return { transport: "webtransport", loss: 1 - (1 - real.loss) * (1 - end.loss) };
  }

  open(): void {
    // A close that is still on its way must not reach the next connection.
    this.#up.flush();
    this.#stopModel();
    this.#ended = false;
    this.#planDisconnect();
    this.#inner.open();
  }

  override sendInput(frame: number, bytes: Uint8Array<ArrayBuffer>): void {
    this.#carry(UP, bytes, () => this.#inner.sendInput(frame, bytes));
  }

  send(bytes: Uint8Array<ArrayBuffer>): void {
    this.#carry(UP, bytes, () => this.#inner.send(bytes));
  }

  close(code: number): void {
    this.#model?.ends[UP].flushToStream(this.#clock.now());
    this.#delay(this.#up, () => this.#inner.close(code));
    this.#ended = true;
    this.#stopModel();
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

  get #modelsDatagrams(): boolean {
    return (this.#conditions.transport ?? this.#inner.linkStats?.().transport) === "webtransport";
  }

  #carry(direction: Direction, { length }: Uint8Array, deliver: () => void): void {
    if (this.#ended) return;
    const lineOf = (direction: Direction): DelayLine => direction === UP ? this.#up : this.#down;
    // With no conditions at all, a model would only add its own delay to the real link's.
    if (this.#model === undefined && this.#modelsDatagrams && Object.values(this.#conditions).some(Boolean)) {
      this.#model = new DatagramModel(this.#clock, {
        datagram: (arrive) => this.#sendDatagram(arrive),
        stream: (direction, arrive) => this.#delay(lineOf(direction), arrive),
      });
    }
    if (this.#model === undefined) this.#delay(lineOf(direction), deliver);
    else if (this.#model.waiting[direction].length === MAX_IN_FLIGHT) this.disconnect();
    else this.#model.send(direction, length, deliver);
  }

  #sendDatagram(arrive: () => void): void {
    const { loss, duplicates, reordering } = this.#conditions, random = this.#random;
    if (!this.#modelsDatagrams || random() < loss) return;
    for (let copies = random() < duplicates ? 2 : 1; copies > 0; copies--) {
      this.#clock.after(this.#oneWayMs() + (random() < reordering ? random() * REORDER_MS : 0), arrive);
    }
  }

  #oneWayMs(): number {
    const { roundTripMs, jitterMs } = this.#conditions;
    return Math.max(0, roundTripMs / 2 + (2 * this.#random() - 1) * jitterMs);
  }

  #stopModel(): void {
    this.#model?.stop();
    this.#model = undefined;
  }

  #delay(line: DelayLine, deliver: () => void): void {
    if (this.#ended) return;
    if (line.waiting.length === MAX_IN_FLIGHT) return this.disconnect();
    const { roundTripMs, loss } = this.#conditions;
    const resendMs = this.#random() < loss ? roundTripMs + RESEND_MS : 0;
    line.push(this.#oneWayMs() + resendMs, deliver);
  }

  #end(code: number, reason: string): void {
    this.#ended = true;
    this.#stopModel();
    this.#cancelDisconnect?.();
    this.#up.clear();
    this.#down.clear();
    this.closed(code, reason);
  }
}
