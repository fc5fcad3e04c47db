import assert from "node:assert/strict";
import type { Fields, Game } from "sightline";
import { connect, type ConnectOptions } from "sightline/client";
import type { Server } from "sightline/server";
import type { LocalGateway } from "../../client/network/in_memory_adapter.ts";
import { Gateway, type GatewayOptions } from "../../gateway/gateway.ts";
import type { ClientAddress } from "../../proto/bus_entry.ts";
import { seededRandom } from "../../shared/random.ts";
import { InProcessBus } from "../../shared/service/bus/in_process_bus.ts";
import { Sim } from "../../sim/sim.ts";
import { VirtualClock } from "../../testing/virtual_clock.ts";
import { Wire } from "./harness.ts";
import { RecordingLog } from "./log.ts";
import { type Network, VirtualProcess } from "./virtual_process.ts";
import { VirtualStore } from "./virtual_store.ts";

const STEP_MS = 10;

export type SimProcess = VirtualProcess & { sim: Sim };
export type GatewayProcess = VirtualProcess & LocalGateway & { gateway: Gateway };

/** Any number of real sims, gateways and clients on one virtual clock, each service a process that can fail. */
export class Fleet<Input extends Fields = Fields> implements Network {
  readonly clock = new VirtualClock();
  readonly hub = new InProcessBus(this.clock);
  /** It stands in for the store of any server that has saves. */
  readonly store = new VirtualStore(this.clock);
  readonly log = new RecordingLog();
  readonly sims: SimProcess[] = [];
  readonly gateways: GatewayProcess[] = [];
  readonly random: () => number;
  delaysOf = (_stream: string, _entry: Uint8Array) => [1];
  registryDelayMs = () => 1;
  /** By default a token is its user's id. */
  authenticate: GatewayOptions["authenticate"] = (user) => Promise.resolve(user ? { user, claims: {} } : undefined);
  /** Of each socket that opens from now on. */
  address: ClientAddress | undefined;
  #count = 0;
  #upSinceMs = -Infinity;
  readonly #processes: VirtualProcess[] = [];
  /** For each that is under way: what gives each process its bus back. */
  readonly #outages = new Set<(() => void)[]>();

  constructor(readonly game: Game<Input>, readonly server: Server, seed = 1) {
    this.random = seededRandom(seed);
  }

  static async start<Input extends Fields>(game: Game<Input>, server: Server, sims = 2, gateways = 2, seed = 1) {
    const fleet = new Fleet(game, server, seed);
    for (let i = 0; i < sims; i++) await fleet.until(fleet.addSim());
    for (let i = 0; i < gateways; i++) await fleet.addGateway();
    return fleet;
  }

  async addSim(server = this.server, rollbackFrom?: number) {
    const process = this.#spawn("sim");
    const makeSecret = () => `secret${++this.#count}`;
    const context = { ...this.#contextOf(process), rollbackFrom, makeSecret, store: this.store.driverFor(process) };
    const sim = await Sim.start(server, context, this.#count);
    return this.#list(this.sims, Object.assign(process, { sim }));
  }

  async addGateway() {
    const process = this.#spawn("gateway");
    const gateway = await Gateway.start(this.#contextOf(process), {
      makeSecret: () => `secret${++this.#count}`,
      authenticate: (token) => this.authenticate!(token),
    });
    const accept: LocalGateway["accept"] = (socket) => {
      let connection: ReturnType<Gateway["accept"]>;
      if (process.state === "dead") socket.close(1006, "no gateway answers");
      process.run(() => connection = gateway.accept(socket, this.address));
      let isOpen = true;
      process.onDeath(() => isOpen && socket.close(1006, "the connection was lost"));
      return {
        fromClient: (bytes) => process.run(() => connection.fromClient(bytes)),
        socketClosed: (code) => (isOpen = false, process.run(() => connection.socketClosed(code))),
      };
    };
    return this.#list(this.gateways, Object.assign(process, { gateway, accept }));
  }

  /** As SIGTERM. */
  async drain(process: SimProcess | GatewayProcess) {
    const isClean = await new Promise((resolve) =>
      process.run(() => resolve("sim" in process ? process.sim.stop() : process.gateway.stop()))
    );
    process.kill();
    return isClean;
  }

  /** Takes the bus from everyone, and returns what gives it back: empty, or with the records of an old snapshot. */
  outage({ empties = false, restores = undefined as Fleet["hub"]["registry"]["records"] | undefined } = {}) {
    const ends = this.#processes.map((process) => process.cutOff());
    this.#outages.add(ends);
    return () => {
      this.#outages.delete(ends);
      if (empties || restores) {
        this.hub.registry.forgetAll();
        this.#upSinceMs = this.clock.now();
      }
      for (const [key, record] of restores ?? []) this.hub.registry.records.set(key, record);
      for (const end of ends) end();
    };
  }

  /** Empties the registry, and cuts nobody off. */
  flush() {
    this.hub.registry.forgetAll();
    this.shareBus();
  }

  /** Sims that start from now on take the bus for a shared Redis, which may be flushed, and not for one of their own. */
  shareBus() {
    this.#upSinceMs = Math.max(this.#upSinceMs, -1e9);
  }

  /** The sims that have a world, whether or not they still may. */
  holdersOf(world: string) {
    return this.sims.filter(({ sim }) => sim.worlds.has(world));
  }

  hostOf(world = "main") {
    const holders = this.holdersOf(world);
    assert.equal(holders.length, 1, `how many sims have ${world}`);
    return holders[0].sim.worlds.get(world)!;
  }

  /** Its first socket goes to `gateway`, and any other to a gateway by chance, as behind a load balancer. */
  wire(gateway?: LocalGateway, delayMs = 5) {
    const { clock, random, gateways } = this;
    return new Wire(clock, {
      accept(socket) {
        const chosen = gateway ?? gateways[Math.floor(random() * gateways.length)];
        gateway = undefined;
        return chosen?.accept(socket) ??
          (socket.close(1006, "no gateway answers"), { fromClient() {}, socketClosed() {} });
      },
    }, delayMs);
  }

  dial({ gateway, delayMs, ...options }: ConnectOptions & { gateway?: LocalGateway; delayMs?: number } = {}) {
    const { clock, random } = this, wire = this.wire(gateway, delayMs);
    const connecting = connect(wire, this.game, { clock, random, interpolation: false, ...options });
    connecting.catch(() => {});
    return { wire, connecting };
  }

  async join(options: Parameters<Fleet["dial"]>[0] = {}) {
    const { wire, connecting } = this.dial(options);
    const client = await this.until(connecting);
    const news: string[] = [];
    client.onDrop(() => news.push("dropped"));
    client.onResume((how) => news.push(how));
    return { client, wire, news };
  }

  wait(seconds: number) {
    return this.clock.advance(seconds * 1000);
  }

  /** Lets time pass until a condition holds, and returns how many seconds that took. */
  async waitFor(condition: () => unknown, mostSeconds = 120) {
    const startMs = this.clock.now();
    while (!condition()) {
      assert.ok(this.clock.now() - startMs < mostSeconds * 1000, `after ${mostSeconds} s, still not ${condition}`);
      await this.clock.advance(STEP_MS);
    }
    return (this.clock.now() - startMs) / 1000;
  }

  async until<T>(promise: Promise<T>): Promise<T> {
    let isSettled = false;
    promise.then(() => isSettled = true, () => isSettled = true);
    await this.waitFor(() => isSettled);
    return promise;
  }

  #spawn(kind: string) {
    const process = new VirtualProcess(`${kind}${++this.#count}`, this, this.#upSinceMs);
    for (const ends of this.#outages) ends.push(process.cutOff());
    return this.#list(this.#processes, process);
  }

  #list<Process extends VirtualProcess>(list: Process[], process: Process) {
    list.push(process);
    process.onDeath(() => list.splice(list.indexOf(process), 1));
    return process;
  }

  #contextOf(process: VirtualProcess) {
    return { id: process.id, bus: process, clock: process.clock, log: this.log };
  }
}
