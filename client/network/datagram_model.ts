import { DatagramChannel, POLL_MS } from "../../proto/datagrams/datagram_channel.ts";
import { type Cancel, type Clock, every } from "../../shared/clock.ts";

/** From the client, and to it. */
export const UP = 0, DOWN = 1;
export type Direction = typeof UP | typeof DOWN;

/** The longest that a channel carries. A gateway sends none so long. */
const MOST_BYTES = 0xffff;

/** The network between the two ends. */
export interface ModelNetwork {
  /** It may call `arrive` any number of times. */
  datagram(arrive: () => void): void;
  stream(direction: Direction, arrive: () => void): void;
}

/**
 * Times messages as datagrams would, by running both ends of the real channel. It carries blanks of each message's
 * length, and delivers the message itself when its blank arrives.
 */
export class DatagramModel {
  /** Each by the direction in which it sends. */
  readonly ends: readonly DatagramChannel[];
  readonly waiting: readonly (() => void)[][] = [[], []];
  readonly #clock: Clock;
  #stopPolling: Cancel | undefined;

  constructor(clock: Clock, network: ModelNetwork) {
    this.#clock = clock;
    const ends: DatagramChannel[] = this.ends = ([UP, DOWN] as const).map((direction) =>
      new DatagramChannel({
        datagram: (bytes) =>
          network.datagram(() => {
            if (this.#stopPolling === undefined) return;
            ends[1 - direction].fromDatagram(bytes, clock.now());
            if (direction === DOWN) ends[UP].poll(clock.now());
          }),
        stream: (bytes) => network.stream(direction, () => ends[1 - direction].fromStream(bytes, clock.now())),
        message: () => this.waiting[1 - direction].shift()?.(),
      })
    );
    this.#stopPolling = every(clock, POLL_MS, () => ends.forEach((end) => end.poll(clock.now())));
  }

  send(direction: Direction, length: number, deliver: () => void): void {
    this.waiting[direction].push(deliver);
    this.ends[direction].send(new Uint8Array(Math.min(length, MOST_BYTES)));
    this.ends[direction].flush(this.#clock.now());
  }

  /** Only what is already on the stream, going up, still arrives. */
  stop(): void {
    this.#stopPolling?.();
    this.#stopPolling = undefined;
    this.waiting[DOWN].length = 0;
  }
}
