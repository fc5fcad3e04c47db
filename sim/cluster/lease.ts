import { every } from "../../shared/clock.ts";
import { LEASE_MS, type LeaseId, ONE_RENEWAL_MS } from "../../shared/service/bus/registry.ts";
import type { ServiceContext } from "../../shared/service/context.ts";

/** A sim's hold on one world. It counts from when it asked, so it runs out here before it does in the registry. */
export class Lease {
  leaseId: LeaseId;
  /** Whether another sim has had the world since. */
  isLost = false;
  readonly #context: ServiceContext;
  #validUntilMs: number;
  #renewal: Promise<void> | undefined;
  #lastTryMs: number;
  /** Whether this process has been frozen for so long that another sim may have had the world. */
  #hasSlept = false;
  /** No renewal before this makes it valid. */
  #doubtedUntilMs = -Infinity;

  constructor(context: ServiceContext, leaseId: LeaseId, askedAtMs: number) {
    this.#context = context;
    this.leaseId = leaseId;
    this.#validUntilMs = askedAtMs + LEASE_MS;
    this.#lastTryMs = askedAtMs;
  }

  get isValid(): boolean {
    return this.leftMs > 0;
  }

  /** How much longer it is valid, unless it is renewed. */
  get leftMs(): number {
    return this.isLost ? 0 : this.#validUntilMs - this.#context.clock.now();
  }

  /** Renews it until some work is done. */
  keepDuring<Result>(work: Promise<Result>): Promise<Result> {
    return work.finally(every(this.#context.clock, LEASE_MS / 4, () => void this.renew()));
  }

  /** It never rejects: the bus reports its own outages. */
  renew(): Promise<void> {
    const { bus, clock } = this.#context;
    const askedAtMs = clock.now();
    this.#hasSlept ||= askedAtMs - this.#lastTryMs > LEASE_MS;
    this.#lastTryMs = askedAtMs;
    // If the registry has just been emptied, that other sim must get to claim first.
    if (this.#hasSlept && bus.steadyMs < LEASE_MS) return Promise.resolve();
    return this.#renewal ??= bus.registry.renew(this.leaseId, this.isValid).then((epoch) => {
      if (epoch === undefined) return void (this.isLost = true);
      // The registry had forgotten the world, so a sim that took it over meanwhile may yet take it back.
      if (this.#hasSlept && epoch !== this.leaseId.epoch) this.#doubtedUntilMs = clock.now() + ONE_RENEWAL_MS;
      this.#hasSlept = false;
      this.leaseId = { ...this.leaseId, epoch };
      if (askedAtMs >= this.#doubtedUntilMs) this.#validUntilMs = askedAtMs + LEASE_MS;
    }, () => {}).finally(() => this.#renewal = undefined);
  }
}
