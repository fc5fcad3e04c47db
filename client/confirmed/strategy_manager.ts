import { describeValue } from "../../base/values.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { isPlainName } from "../../proto/world_name.ts";
import { SnapshotInterpolationStrategy } from "../../shared/sync/snapshot_interpolation.ts";
import type { SyncStrategy } from "../../shared/sync/strategy.ts";

/** How a client is kept in step: `client.sync`. */
export interface SyncStrategyManager {
  /** That of the latest tick to arrive. */
  readonly strategy: SyncStrategy;
  /** The names of those that the server offers. */
  readonly offered: readonly string[];
  /**
   * Switches with a full sync, through which entities keep their handles. Resolves to true once that has arrived, or to
   * false if another call or the connection's end came first. Throws if the server does not offer it.
   */
  setStrategy(strategy: SyncStrategy): Promise<boolean>;
}

export class StrategySwitcher implements SyncStrategyManager {
  strategy: SyncStrategy;
  wanted: SyncStrategy;
  offered: readonly string[];
  /** By name. A switch that another has overtaken may still take effect for a while. */
  readonly #asked = new Map<string, SyncStrategy>();
  readonly #askForFullSync: () => void;
  #settle: (arrived: boolean) => void = () => {};
  #closed = false;

  constructor(first: SyncStrategy = new SnapshotInterpolationStrategy(), askForFullSync = (): void => {}) {
    this.strategy = this.wanted = checkStrategy(first);
    this.offered = [first.name];
    this.#asked.set(first.name, first);
    this.#askForFullSync = askForFullSync;
  }

  setStrategy(strategy: SyncStrategy): Promise<boolean> {
    if (!this.offered.includes(checkStrategy(strategy).name)) {
      throw new RangeError(`The server does not offer ${strategy.name}; it offers: ${this.offered.join(", ")}`);
    }
    this.#settle(false);
    this.#asked.set(strategy.name, this.wanted = strategy);
    if (this.#closed || strategy === this.strategy) return Promise.resolve(!this.#closed);
    this.#askForFullSync();
    return new Promise((resolve) => this.#settle = resolve);
  }

  /** Takes the strategy that a full sync names. Returns whether that is a change. */
  confirm(index: number): boolean {
    const [before, now] = [this.strategy, this.#asked.get(this.offered[index])];
    if (now === undefined) throw new MalformedError(`this client did not ask for strategy ${index}`);
    this.strategy = now;
    if (now === this.wanted) this.#settle(true);
    return now !== before;
  }

  close(): void {
    this.#closed = true;
    this.#settle(false);
  }
}

function checkStrategy(strategy: SyncStrategy): SyncStrategy {
  const methods = [strategy?.receiveState, strategy?.handleStateUpdate];
  if (methods.every((method) => typeof method === "function") && isPlainName(strategy.name)) return strategy;
  throw new TypeError(`Expected a SyncStrategy, not ${describeValue(strategy)}`);
}
