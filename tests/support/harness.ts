import assert from "node:assert/strict";
import type { Entity, Fields, Game } from "sightline";
import {
  type Client,
  connect,
  type ConnectOptions,
  NetworkConditioner,
  type NetworkConditions,
} from "sightline/client";
import { defineServer, type Player, type ServerOptions } from "sightline/server";
import type { LocalGateway } from "../../client/network/in_memory_adapter.ts";
import { BaseAdapter } from "../../client/network/network_adapter.ts";
import { InProcessBus } from "../../shared/service/bus/in_process_bus.ts";
import { bothEnds, startStepper } from "../../testing/harness.ts";
import { startRig } from "../../testing/rig.ts";
import { VirtualClock } from "../../testing/virtual_clock.ts";
import { RecordingLog } from "./log.ts";

/** A bus that a test can make lose or repeat entries. */
export class FaultyBus extends InProcessBus {
  /** How many copies of an entry get through. */
  copies = (_stream: string, _entry: Uint8Array) => 1;

  override publish(stream: string, entry: Uint8Array) {
    for (let left = this.copies(stream, entry); left > 0; left--) super.publish(stream, entry);
  }
}

/** The socket between one client and its gateway. */
export class Wire extends BaseAdapter {
  /** All that the gateway sent. */
  readonly downstream: Uint8Array[] = [];
  readonly sent: Uint8Array[] = [];
  /** What reaches the client of a message: return undefined to lose it. */
  down = (bytes: Uint8Array): Uint8Array | undefined => bytes;
  up = (bytes: Uint8Array): Uint8Array | undefined => bytes;
  /** Breaks the socket, with no goodbye. */
  cut = () => {};
  /** Breaks it for the client alone, and returns what lets the gateway find out. */
  abandon = () => () => {};
  /** Sends the gateway bytes as if from the client. */
  inject = (_bytes: Uint8Array) => {};
  /** Hands the client bytes at once, as if from the gateway. */
  deliver = (_bytes: Uint8Array) => {};

  /** Whether the hello names no revision of the protocol, as the first release's does. */
  isFirstRelease = false;
  /** Of the way down. A message arrives once all of it has been carried. */
  bytesPerSecond = Infinity;

  #close = (_code: number) => {};

  /** Where the next socket goes. */
  constructor(readonly clock: VirtualClock, public gateway: LocalGateway, public delayMs: number) {
    super();
  }

  open() {
    let isOpen = true, freeAtMs = 0;
    const later = (callback: () => void) => this.clock.after(this.delayMs, callback);
    const close = (code: number, reason = "") => {
      later(() => connection.socketClosed(code));
      const queueMs = Math.max(0, freeAtMs - this.clock.now());
      this.clock.after(queueMs + this.delayMs, () => isOpen && (isOpen = false, this.closed(code, reason)));
    };
    const connection = this.gateway.accept({
      send: (bytes) => {
        this.downstream.push(bytes);
        const passed = this.down(bytes);
        if (!passed) return;
        freeAtMs = Math.max(freeAtMs, this.clock.now()) + passed.length / this.bytesPerSecond * 1000;
        this.clock.after(freeAtMs - this.clock.now() + this.delayMs, () => isOpen && this.received(passed));
      },
      close,
    });
    this.#close = (code) => (isOpen = false, close(code));
    this.cut = () => close(1006, "the connection was lost");
    this.abandon = () => {
      isOpen = false;
      this.closed(1006, "the connection was lost");
      return () => connection.socketClosed(1006);
    };
    this.inject = (bytes) => later(() => connection.fromClient(bytes));
    this.deliver = (bytes) => this.received(bytes);
    later(() => isOpen && this.opened());
  }

  send(bytes: Uint8Array) {
    if (this.isFirstRelease && bytes[0] === 0) {
      bytes = new TextEncoder().encode(new TextDecoder().decode(bytes).replace(/"revision":\d+,/, ""));
    }
    this.sent.push(bytes);
    const passed = this.up(bytes);
    if (passed) this.inject(passed);
  }

  close(code: number) {
    this.#close(code);
  }

  carried(text: string) {
    // Packets are not byte-aligned inside, so the search is over bits.
    const bits = (bytes: Uint8Array) =>
      Array.from(bytes, (byte) => [...byte.toString(2).padStart(8, "0")].reverse().join("")).join("");
    const needle = bits(new TextEncoder().encode(text));
    return this.downstream.some((packet) => bits(packet).includes(needle));
  }
}

/** Unless asked, a client does not reconnect, and does not interpolate, so it shows each tick as soon as that has run. */
export type DialOptions = ConnectOptions & {
  gateway?: number;
  delayMs?: number;
  network?: NetworkConditions;
  bytesPerSecond?: number;
  isFirstRelease?: boolean;
};

export interface JoinedClient<Input extends Fields = Fields> {
  client: Client<Input>;
  wire: Wire;
  player: Player;
  /** The client's replica of one of the sim's entities. */
  replica(entity: Entity): Entity | undefined;
}

/** The testing kit's harness, with its bus, sockets and log laid open. Any line in the log fails the tick. */
export async function startHarness<Input extends Fields>(
  game: Game<Input>,
  options: ServerOptions,
  gatewayCount = 1,
  record?: (bytes: Uint8Array) => void,
) {
  const clock = new VirtualClock();
  const bus = new FaultyBus(clock);
  const log = new RecordingLog();
  const server = defineServer(game, options);
  const rig = await startRig(server, { bus, clock, log }, { record: record && (() => record) }, gatewayCount);
  const { sims: [sim], gateways } = rig;
  const stepper = await startStepper(clock, game.tickRate, () => harness.expectsLog || assert.deepEqual(log.lines, []));
  let dialled = 0;

  const harness = {
    game,
    clock,
    bus,
    log,
    sim,
    gateways,
    world: rig.host().world,
    expectsLog: false,

    ...stepper,

    /** Starts to connect, and lets no time pass. */
    dial<I extends Fields = Input>(
      options: DialOptions = {},
      clientGame = game as unknown as Game<I>,
    ) {
      const wire = new Wire(clock, gateways[options.gateway ?? 0], options.delayMs ?? 0);
      Object.assign(wire, {
        bytesPerSecond: options.bytesPerSecond ?? Infinity,
        isFirstRelease: options.isFirstRelease,
      });
      const adapter = options.network
        ? new NetworkConditioner(wire, { clock, seed: ++dialled, ...options.network })
        : wire;
      const connecting = connect(adapter, clientGame, { clock, interpolation: false, reconnectSeconds: 0, ...options });
      connecting.catch(() => {});
      return { wire, connecting };
    },

    async join(options: DialOptions = {}): Promise<JoinedClient<Input>> {
      const { wire, connecting } = harness.dial(options);
      return { ...bothEnds(rig, await stepper.until(connecting)), wire };
    },
  };
  return harness;
}
