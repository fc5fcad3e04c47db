/** Names one row of a store. No part has a NUL or a lone surrogate, or is longer than 2,000 bytes. */
export interface StoreKey {
  readonly game: string;
  /** Such as `user`. */
  readonly kind: string;
  readonly id: string;
}

/** What a store keeps under one key. */
export interface StoreRow {
  /** Any text. A store only compares it. */
  readonly version: string;
  /** JSON. It may come back with other spaces, and its keys in another order. */
  readonly data: string;
  readonly bytes?: Uint8Array;
}

/** One row's part in a write. */
export interface StoreChange {
  readonly key: StoreKey;
  /** The version that the row must have now, or `undefined` if there must be no row. */
  readonly expected: string | undefined;
  /** What it is to become, or `undefined` to delete it. This and `expected` are never both undefined. */
  readonly row: StoreRow | undefined;
}

/** All that saves need of a database. Test your own with `checkStore`, and then give it to `defineStore`. Any method that is added will be optional. */
export interface StoreDriver {
  /** Resolves to the row of each key, all as of one moment. */
  read(keys: readonly StoreKey[]): Promise<(StoreRow | undefined)[]>;
  /**
   * In one transaction: if every row is as expected, makes every change, and resolves to true once they would outlast
   * a power cut. Otherwise it makes none, and resolves to false. No key comes twice. If it rejects, either may be so.
   */
  write(changes: readonly StoreChange[]): Promise<boolean>;
  /** Called when the sim stops. */
  close?(): Promise<void>;
}

/** A store brings the code that saves, so that a game with no store loads none of it. */
export const engineKey: unique symbol = Symbol("engine");

/** Where saves are kept. `sightline/stores` makes them. */
export interface Store extends StoreDriver {
  readonly [engineKey]: unknown;
}
