import type { Cancel } from "../../shared/clock.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import type { StoreChange, StoreDriver, StoreKey, StoreRow } from "../api/store.ts";
import type { SavesContext } from "../cluster/saves.ts";
import { encodeRow, keyOf } from "./rows.ts";

const CALL_LIMIT_MS = 5000;
/** A large write is given as long again as this rate would need. */
const SLOW_BYTES_PER_MS = 2000;
const PROBE_MS = { up: 5000, away: 500 };
/** Those that have timed out count until the store answers them. */
const MAX_OPEN_CALLS = 16_384;

/** A call that the store did not answer. A write may have been made all the same. */
export class StoreError extends Error {
  override readonly name = "StoreError";
}

/** A sim's way to its store. It limits each call's time, and knows whether the store is there. */
export class StoreLink {
  /** Only a probe's failure sets it, so that one world's bad write does not stop the others'. */
  isAway = false;
  /** Made by the first sim to use the store. */
  storeId: string | undefined;
  readonly #context: SavesContext;
  readonly #driver: StoreDriver;
  #openCalls = 0;
  #probeCount = 0;
  #probing: Promise<unknown> | undefined;
  #cancelProbe: Cancel | undefined;
  #isStopped = false;

  constructor(context: SavesContext, driver: StoreDriver) {
    [this.#context, this.#driver] = [context, driver];
  }

  async start(): Promise<void> {
    const failure = await this.#probe();
    if (failure instanceof StoreError && failure.cause instanceof SetupError) throw failure.cause;
    this.#noteProbe(failure);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#cancelProbe?.();
    // The process is about to end, whether or not this does.
    await this.#call(async () => await this.#driver.close?.(), 1000).catch(() => {});
  }

  /** These two reject with a `StoreError`, and at once while the store is away. */
  read(keys: readonly StoreKey[]): Promise<(StoreRow | undefined)[]> {
    return this.#unlessAway(() => this.#driver.read(keys), CALL_LIMIT_MS);
  }

  write(changes: readonly StoreChange[]): Promise<boolean> {
    const bytes = changes.reduce((sum, { row }) => sum + (row?.data.length ?? 0) + (row?.bytes?.length ?? 0), 0);
    return this.#unlessAway(() => this.#driver.write(changes), CALL_LIMIT_MS + bytes / SLOW_BYTES_PER_MS);
  }

  async #unlessAway<Result>(ask: () => Promise<Result>, limitMs: number): Promise<Result> {
    if (this.isAway || this.#isStopped) throw new StoreError("The store cannot be reached");
    try {
      return await this.#call(ask, limitMs);
    } catch (error) {
      this.#probeNow();
      throw error;
    }
  }

  #call<Result>(ask: () => Promise<Result>, limitMs: number): Promise<Result> {
    const { promise, resolve, reject } = Promise.withResolvers<Result>();
    const fail = (reason: string, cause?: unknown): void => reject(new StoreError(`The store ${reason}`, { cause }));
    const cancel = this.#context.clock.after(limitMs, () => fail(`did not answer in ${Math.round(limitMs)} ms`));
    if (this.#openCalls === MAX_OPEN_CALLS) fail(`has ${MAX_OPEN_CALLS} calls to answer already`);
    else {
      this.#openCalls++;
      Promise.try(ask).then(resolve, (cause) => fail("failed", cause)).then(() => this.#openCalls--);
    }
    return promise.finally(cancel);
  }

  #probeNow(): void {
    if (this.#probing || this.#isStopped) return;
    this.#cancelProbe?.();
    this.#probing = this.#probe().then((failure) => this.#noteProbe(failure));
  }

  /** It writes too, since a full disk still reads. Resolves to what went wrong, if anything did. */
  #probe(): Promise<unknown> {
    const { id, log, server: { game } } = this.#context, key = keyOf(game.name, "store", "id");
    return this.#call(async () => {
      // SQLite would not write a row that is the same as before.
      const [found] = await this.#driver.read([key]),
        row = { version: found?.version ?? id, data: encodeRow({ probe: `${id} ${++this.#probeCount}` }) };
      if (!await this.#driver.write([{ key, expected: found?.version, row }])) return;
      if ((this.storeId ?? row.version) !== row.version) log.error({}, "the store has been emptied or replaced");
      this.storeId = row.version;
    }, CALL_LIMIT_MS).catch((error) => error);
  }

  #noteProbe(err: unknown): void {
    const { clock, log } = this.#context, isAway = err !== undefined;
    this.#probing = undefined;
    if (this.#isStopped) return;
    if (isAway && !this.isAway) log.error({ err }, "the store is away: logins are refused, and saves wait");
    if (!isAway && this.isAway) log.info({}, "the store is back");
    this.isAway = isAway;
    const isKnown = !isAway && this.storeId !== undefined;
    this.#cancelProbe = clock.after(isKnown ? PROBE_MS.up : PROBE_MS.away, () => this.#probeNow());
  }
}
