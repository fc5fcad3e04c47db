import type { Cancel, Clock } from "../../clock.ts";
import { type Bus, MAX_STREAM_ENTRIES } from "./bus.ts";
import { InProcessRegistry } from "./in_process_registry.ts";

interface StreamReader {
  readonly onEntry: (entry: Uint8Array) => void;
  readonly waiting: Uint8Array[];
  cancelDelivery: Cancel | undefined;
}

/** A bus for sims and gateways that share a process. */
export class InProcessBus implements Bus {
  healthy = true;
  isClosed = false;
  lostEntries = 0;
  readonly steadyMs = Infinity;
  readonly registry: InProcessRegistry;
  readonly #clock: Clock;
  readonly #subscriptions = new Map<string, StreamReader>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.registry = new InProcessRegistry(clock);
  }

  publish(stream: string, entry: Uint8Array): void {
    const subscription = this.#subscriptions.get(stream);
    if (subscription === undefined) return;
    if (subscription.waiting.push(entry) > MAX_STREAM_ENTRIES) {
      subscription.waiting.shift();
      this.lostEntries++;
    }
    // Later, as with Redis: a reader must never run in the middle of its writer's tick.
    subscription.cancelDelivery ??= this.#clock.after(0, () => {
      subscription.cancelDelivery = undefined;
      for (const waiting of subscription.waiting.splice(0)) subscription.onEntry(waiting);
    });
  }

  subscribe(stream: string, onEntry: (entry: Uint8Array) => void): Promise<Cancel> {
    const subscription: StreamReader = { onEntry, waiting: [], cancelDelivery: undefined };
    this.#subscriptions.set(stream, subscription);
    return Promise.resolve(() => {
      subscription.cancelDelivery?.();
      if (this.#subscriptions.get(stream) === subscription) this.#subscriptions.delete(stream);
    });
  }

  close(): Promise<void> {
    [this.healthy, this.isClosed] = [false, true];
    for (const subscription of this.#subscriptions.values()) subscription.cancelDelivery?.();
    this.#subscriptions.clear();
    return Promise.resolve();
  }
}
