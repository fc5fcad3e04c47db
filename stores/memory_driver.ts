import type { StoreChange, StoreDriver, StoreKey, StoreRow } from "../sim/api/store.ts";

/** The stores that answer in real time. A harness has a driver in memory stand in for them. */
export const realStores: WeakSet<StoreDriver> = new WeakSet();

export class MemoryDriver implements StoreDriver {
  rows: Map<string, StoreRow> = new Map();

  read(keys: readonly StoreKey[]): Promise<(StoreRow | undefined)[]> {
    return Promise.resolve(keys.map((key) => this.rows.get(textOf(key))).map((row) => row && copyOf(row)));
  }

  write(changes: readonly StoreChange[]): Promise<boolean> {
    const isAsExpected = changes.every(({ key, expected }) => this.rows.get(textOf(key))?.version === expected);
    for (const { key, row } of isAsExpected ? changes : []) {
      if (row) this.rows.set(textOf(key), copyOf(row));
      else this.rows.delete(textOf(key));
    }
    return Promise.resolve(isAsExpected);
  }
}

function textOf({ game, kind, id }: StoreKey): string {
  return JSON.stringify([game, kind, id]);
}

function copyOf({ version, data, bytes }: StoreRow): StoreRow {
  return { version, data, ...bytes && { bytes: bytes.slice() } };
}
