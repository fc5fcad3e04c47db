import type { Registry } from "./registry.ts";

/** A stream keeps this many entries for a reader that has fallen behind, however large they are. */
export const MIN_STREAM_ENTRIES = 256;
/** And this many, if they are small. Older ones are lost. */
export const MAX_STREAM_ENTRIES = 8192;

/** `waitedMs` is how much sooner the entry would have come, had its reader not been paused. Only a poll tells that. */
export type EntryListener = (entry: Uint8Array, waitedMs: number) => void;

/** The reading of one stream. */
export interface Subscription {
  /** Leaves entries in the stream until a `poll`. A read that is under way still brings its own. */
  pause(): void;
  resume(): void;
  /** Reads what has been waiting, if anything has, and then calls back. It stays paused. */
  poll(onPolled: () => void): void;
  cancel(): void;
}

/** What joins sims and gateways: streams with one reader each, and a registry of who hosts what. */
export interface Bus {
  /** Whether it works at this moment. */
  readonly healthy: boolean;
  /** How long it has worked without a break, as far as this process can tell. 0 while it does not. */
  readonly steadyMs: number;
  readonly isClosed: boolean;
  /** How many entries were written for this process's readers, and never reached them. */
  readonly lostEntries: number;
  readonly registry: Registry;
  /**
   * Appends an entry, which the caller must not change afterwards. A writer's entries arrive in order, but any may
   * be lost, and none is kept to be sent after an outage.
   */
  publish(stream: string, entry: Uint8Array): void;
  /** Resolves once `onEntry` will get whatever is published next. */
  subscribe(stream: string, onEntry: EntryListener): Promise<Subscription>;
  /** Sends what was published, then lets go of everything. */
  close(): Promise<void>;
}

export function simStream(simId: string): string {
  return `sim:${simId}`;
}

export function gatewayStream(gatewayId: string): string {
  return `gateway:${gatewayId}`;
}
