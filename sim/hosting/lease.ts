import { LEASE_MS, type Tenure } from "../../shared/bus/registry.ts";
import type { ServiceContext } from "../../shared/service/context.ts";

/** A sim's hold on one world. It counts from when it asked, so it runs out here before it does in the registry. */
export class Lease {
  tenure: Tenure;
  /** Whether another sim has had the world since. */
  isLost = false;
  readonly #context: ServiceContext;
  #validUntilMs: number;
  #renewal: Promise<void> | undefined;
  #lastTryMs: number;
  /** Whether this process has been frozen for so long that another sim may have had the world. */
  #hasSlept = false;

  constructor(context: ServiceContext, tenure: Tenure, askedAtMs: number) {
    this.#context = context;
    this.tenure = tenure;
    this.#validUntilMs = askedAtMs + LEASE_MS;
    this.#lastTryMs = askedAtMs;
  }

  get isValid(): boolean {
    return !this.isLost && this.#context.clock.now() < this.#validUntilMs;
  }

  /** It never rejects: the bus reports its own outages. */
  renew(): Promise<void> {
    const { bus, clock } = this.#context;
    const askedAtMs = clock.now();
    this.#hasSlept ||= askedAtMs - this.#lastTryMs > LEASE_MS;
    this.#lastTryMs = askedAtMs;
    // If the registry has just been emptied, that other sim must get to claim first.
    if (this.#hasSlept && bus.steadyMs < LEASE_MS) return Promise.resolve();
    return this.#renewal ??= bus.registry.renew(this.tenure, this.isValid).then((epoch) => {
      this.#hasSlept = false;
      if (epoch === undefined) this.isLost = true;
      else [this.tenure, this.#validUntilMs] = [{ ...this.tenure, epoch }, askedAtMs + LEASE_MS];
    }, () => {}).finally(() => this.#renewal = undefined);
  }
}
