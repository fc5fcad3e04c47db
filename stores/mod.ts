/**
 * `sightline/stores`: where a server's `saves` are kept. Keep it out of the page's bundle.
 * @module
 */

export type { Store, StoreChange, StoreDriver, StoreKey, StoreRow } from "../sim/api/store.ts";
export { defineStore } from "../sim/saves/engine.ts";
export { memoryStore, postgresStore, sqliteStore } from "./stores.ts";
