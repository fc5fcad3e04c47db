import type { Clock } from "../../shared/clock.ts";
import { type Bus, type EntryListener, MIN_STREAM_ENTRIES, type Subscription } from "../../shared/service/bus/bus.ts";
import type { InProcessBus } from "../../shared/service/bus/in_process_bus.ts";
import type { Registry } from "../../shared/service/bus/registry.ts";
import type { VirtualClock } from "../../testing/virtual_clock.ts";

const REGISTRY_CALLS = [
  "claim",
  "renew",
  "save",
  "appendJournal",
  "readJournal",
  "now",
  "release",
  "leaseOf",
  "setAside",
  "countStored",
  "uncountStored",
  "advertise",
  "adverts",
  "writeListings",
  "readListings",
] as const;

/** What lies between all processes. */
export interface Network {
  readonly clock: VirtualClock;
  readonly hub: InProcessBus;
  /** How long each copy of an entry takes. None means that it is lost. */
  delaysOf(stream: string, entry: Uint8Array): number[];
  /** Each way. */
  registryDelayMs(): number;
}

/** A service's own clock and bus, so that it can be killed, frozen or cut off while the rest go on. */
export class VirtualProcess implements Bus {
  state: "running" | "frozen" | "dead" = "running";
  isClosed = false;
  lostEntries = 0;
  readonly registry: Registry;
  readonly clock: Clock;
  readonly #network: Network;
  readonly #held: (() => void)[] = [];
  readonly #onDeath: (() => void)[] = [];
  #outages = 0;
  /** Rises with each outage, which loses whatever is on its way. */
  #connection = 0;
  #steadySinceMs: number;

  constructor(readonly id: string, network: Network, steadySinceMs: number) {
    const { clock, hub } = this.#network = network;
    this.#steadySinceMs = steadySinceMs;
    this.clock = {
      now: () => clock.now(),
      after: (delayMs, callback) => {
        let isWanted = true;
        const cancel = clock.after(delayMs, () => this.run(() => isWanted && callback()));
        return () => (isWanted = false, cancel());
      },
    };
    const calls = REGISTRY_CALLS.map((name) => [name, (...args: never[]) => {
      return this.#call(() => Reflect.apply(hub.registry[name], hub.registry, args));
    }]);
    this.registry = Object.fromEntries(calls);
  }

  get healthy() {
    return this.#outages === 0;
  }

  get steadyMs() {
    return this.healthy ? this.clock.now() - this.#steadySinceMs : 0;
  }

  /** Now, or when it wakes, or never. */
  run(action: () => void) {
    if (this.state === "running") action();
    else if (this.state === "frozen") this.#held.push(action);
  }

  onDeath(action: () => void) {
    this.#onDeath.push(action);
  }

  kill() {
    this.state = "dead";
    for (const action of this.#onDeath.splice(0)) action();
  }

  freeze() {
    if (this.state === "running") this.state = "frozen";
  }

  wake() {
    if (this.state === "frozen") this.state = "running";
    for (const action of this.#held.splice(0)) this.run(action);
  }

  /** Returns what ends it. */
  cutOff() {
    this.#outages++;
    this.#connection++;
    return () => {
      this.#outages--;
      this.run(() => this.#steadySinceMs = this.clock.now());
      this.#steadySinceMs = this.clock.now();
    };
  }

  publish(stream: string, entry: Uint8Array) {
    const network = this.#network;
    if (!this.healthy || this.state === "dead") return;
    for (const delayMs of network.delaysOf(stream, entry)) {
      network.clock.after(delayMs, () => network.hub.publish(stream, entry));
    }
  }

  async subscribe(stream: string, onEntry: EntryListener): Promise<Subscription> {
    const unread: Parameters<EntryListener>[] = [];
    const subscription = await this.#network.hub.subscribe(stream, (...entry) => {
      if (!this.healthy) return;
      if (unread.push(entry) > MIN_STREAM_ENTRIES) {
        unread.shift();
        this.lostEntries++;
      }
      if (unread.length === 1) this.run(() => unread.splice(0).forEach((entry) => onEntry(...entry)));
    });
    this.onDeath(() => subscription.cancel());
    let isPaused = false;
    return {
      pause: () => (isPaused = true, subscription.pause()),
      resume: () => (isPaused = false, subscription.resume()),
      poll: (onPolled) => {
        if (isPaused) this.clock.after(this.#network.registryDelayMs(), () => subscription.poll(onPolled));
        else onPolled();
      },
      cancel: () => subscription.cancel(),
    };
  }

  close() {
    this.isClosed = true;
    return Promise.resolve();
  }

  /** A call that an outage catches fails, whether or not it was applied. */
  #call<Reply>(apply: () => Promise<Reply>) {
    const [network, connection] = [this.#network, this.#connection];
    return new Promise<Reply>((resolve, reject) => {
      const travel = (arrive: () => void) =>
        network.clock.after(network.registryDelayMs(), () => {
          if (this.healthy && connection === this.#connection) arrive();
          else this.run(() => reject(new Error("the registry cannot be reached")));
        });
      if (this.state !== "dead") travel(() => apply().then((reply) => travel(() => this.run(() => resolve(reply)))));
    });
  }
}
