import type { Cancel, Clock } from "../clock.ts";
import { type Bus, MAX_STREAM_ENTRIES } from "./bus.ts";

interface Subscription {
  readonly onEntry: (entry: Uint8Array) => void;
  readonly waiting: Uint8Array[];
  cancelDelivery: Cancel | undefined;
}

/** A bus for sims and gateways that share a process. */
export class InProcessBus implements Bus {
  healthy = true;
  readonly #clock: Clock;
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #claims = new Map<string, { holder: string; expiresAtMs: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  publish(stream: string, entry: Uint8Array): void {
    const subscription = this.#subscriptions.get(stream);
    if (subscription === undefined) return;
    if (subscription.waiting.push(entry) > MAX_STREAM_ENTRIES) subscription.waiting.shift();
    // Later, as with Redis: a reader must never run in the middle of its writer's tick.
    subscription.cancelDelivery ??= this.#clock.after(0, () => {
      subscription.cancelDelivery = undefined;
      for (const waiting of subscription.waiting.splice(0)) subscription.onEntry(waiting);
    });
  }

  subscribe(stream: string, onEntry: (entry: Uint8Array) => void): Promise<Cancel> {
    const subscription: Subscription = { onEntry, waiting: [], cancelDelivery: undefined };
    this.#subscriptions.set(stream, subscription);
    return Promise.resolve(() => {
      subscription.cancelDelivery?.();
      if (this.#subscriptions.get(stream) === subscription) this.#subscriptions.delete(stream);
    });
  }

  claim(name: string, holder: string, ttlMs: number): Promise<string> {
    const current = this.#holderOf(name) ?? holder;
    if (current === holder) this.#claims.set(name, { holder, expiresAtMs: this.#clock.now() + ttlMs });
    return Promise.resolve(current);
  }

  holderOf(name: string): Promise<string | undefined> {
    return Promise.resolve(this.#holderOf(name));
  }

  release(name: string, holder: string): Promise<void> {
    if (this.#holderOf(name) === holder) this.#claims.delete(name);
    return Promise.resolve();
  }

  close(): Promise<void> {
    this.healthy = false;
    for (const subscription of this.#subscriptions.values()) subscription.cancelDelivery?.();
    this.#subscriptions.clear();
    return Promise.resolve();
  }

  #holderOf(name: string): string | undefined {
    const claim = this.#claims.get(name);
    return claim && claim.expiresAtMs > this.#clock.now() ? claim.holder : undefined;
  }
}
