import type { Clock } from "../shared/clock.ts";
import type { Bus, Subscription } from "../shared/service/bus/bus.ts";

/** A service's own way to a clock and a bus that it shares. After `kill` it is as a dead process: it hears and says nothing. */
export function killable(clock: Clock, bus: Bus): { readonly clock: Clock; readonly bus: Bus; kill(): void } {
  let isDead = false;
  const subscriptions: Subscription[] = [];
  return {
    clock: { now: () => clock.now(), after: (delayMs, callback) => clock.after(delayMs, () => isDead || callback()) },
    bus: {
      get healthy() {
        return bus.healthy;
      },
      get steadyMs() {
        return bus.steadyMs;
      },
      get lostEntries() {
        return bus.lostEntries;
      },
      get isClosed() {
        return bus.isClosed;
      },
      get registry() {
        if (isDead) throw new Error("This sim has crashed");
        return bus.registry;
      },
      publish: (stream, entry) => isDead || bus.publish(stream, entry),
      async subscribe(stream, onEntry) {
        subscriptions.push(await bus.subscribe(stream, onEntry));
        return subscriptions.at(-1)!;
      },
      close: () => bus.close(),
    },
    kill() {
      isDead = true;
      for (const subscription of subscriptions) subscription.cancel();
    },
  };
}
