import { SetupError } from "../shared/service/setup_error.ts";
import type { StoreChange, StoreDriver, StoreKey, StoreRow } from "../sim/api/store.ts";

// A database is spoken to from a thread of its own, so that neither a disk nor a large write holds up a tick.

const CLOSE_LIMIT_MS = 800;

/** Changes cross to the thread as one flat list, which takes a fraction of the time that their objects would. */
type Cell = string | Uint8Array | undefined;
const CELLS_PER_CHANGE = 7;

type Call =
  | { readonly method: "read"; readonly keys: readonly StoreKey[] }
  | { readonly method: "write"; readonly cells: readonly Cell[] }
  | { readonly method: "close" };

type Question = Call & { readonly number: number; readonly address: string };

type Answer =
  & { readonly number: number }
  & ({ readonly result: unknown } | { readonly failure: string; readonly isSetup: boolean });

/** The sim's end. Its thread starts at the first call, so a store that is only declared costs nothing. */
export class WorkerDriver implements StoreDriver {
  readonly #startWorker: () => Worker;
  readonly #address: string;
  #thread: { readonly worker: Worker; readonly open: Map<number, PromiseWithResolvers<unknown>> } | undefined;
  #lastNumber = 0;

  constructor(startWorker: () => Worker, address: string) {
    [this.#startWorker, this.#address] = [startWorker, address];
  }

  read(keys: readonly StoreKey[]): Promise<(StoreRow | undefined)[]> {
    return this.#ask({ method: "read", keys }) as Promise<(StoreRow | undefined)[]>;
  }

  write(changes: readonly StoreChange[]): Promise<boolean> {
    return this.#ask({ method: "write", cells: toCells(changes) }) as Promise<boolean>;
  }

  async close(): Promise<void> {
    if (this.#thread === undefined) return;
    // A database that hangs must not keep the process alive.
    const timer = setTimeout(() => this.#end(new Error("The store was closed")), CLOSE_LIMIT_MS);
    await this.#ask({ method: "close" }).catch(() => {});
    clearTimeout(timer);
    this.#end(new Error("The store was closed"));
  }

  #ask(call: Call): Promise<unknown> {
    const { worker, open } = this.#thread ??= { worker: this.#start(), open: new Map() };
    const [number, answer] = [++this.#lastNumber, Promise.withResolvers<unknown>()];
    open.set(number, answer);
    worker.postMessage({ ...call, number, address: this.#address } satisfies Question);
    return answer.promise.finally(() => open.delete(number));
  }

  #start(): Worker {
    const worker = this.#startWorker();
    worker.onmessage = ({ data }: MessageEvent<Answer>) => {
      const answer = this.#thread?.open.get(data.number);
      if ("result" in data) answer?.resolve(data.result);
      else answer?.reject(data.isSetup ? new SetupError(data.failure) : new Error(data.failure));
    };
    // The next call starts another.
    worker.onerror = (event) => {
      event.preventDefault();
      if (this.#thread?.worker === worker) this.#end(new Error(`The store's thread failed: ${event.message}`));
    };
    return worker;
  }

  #end(error: Error): void {
    this.#thread?.worker.terminate();
    for (const { reject } of this.#thread?.open.values() ?? []) reject(error);
    this.#thread = undefined;
  }
}

/** The thread's end. Call it as the thread's module loads. */
export function serveDriver(create: (address: string) => StoreDriver): void {
  let driver: StoreDriver | undefined;
  const take = (question: Question): Promise<unknown> | undefined => {
    driver ??= create(question.address);
    if (question.method === "close") return driver.close?.();
    return question.method === "read" ? driver.read(question.keys) : driver.write(fromCells(question.cells));
  };
  addEventListener("message", async ({ data: question }: MessageEvent<Question>) => {
    const outcome = await Promise.try(take, question).then(
      (result) => ({ result }),
      (error) => ({ failure: error.message || String(error.code ?? error), isSetup: error instanceof SetupError }),
    );
    postMessage({ ...outcome, number: question.number } satisfies Answer);
  });
}

function toCells(changes: readonly StoreChange[]): Cell[] {
  const cells: Cell[] = [];
  for (const { key, expected, row } of changes) {
    cells.push(key.game, key.kind, key.id, expected, row?.version, row?.data, row?.bytes);
  }
  return cells;
}

function fromCells(cells: readonly Cell[]): StoreChange[] {
  return Array.from({ length: cells.length / CELLS_PER_CHANGE }, (_, index) => {
    const [game, kind, id, expected, version, data, bytes] = cells.slice(
      index * CELLS_PER_CHANGE,
      (index + 1) * CELLS_PER_CHANGE,
    );
    return {
      key: { game, kind, id },
      expected,
      row: version === undefined ? undefined : { version, data, bytes },
    } as StoreChange;
  });
}
