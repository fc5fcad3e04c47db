import type { Cancel } from "../clock.ts";

/** A stream keeps about this many entries for a reader that has fallen behind. Older ones are lost. */
export const MAX_STREAM_ENTRIES = 256;

/** What joins sims and gateways: streams with one reader each, and names that one holder at a time can claim. */
export interface Bus {
  /** Whether it works at this moment. */
  readonly healthy: boolean;
  /**
   * Appends an entry, which the caller must not change afterwards. A writer's entries arrive in order, but any may
   * be lost, and none is kept to be sent after an outage.
   */
  publish(stream: string, entry: Uint8Array): void;
  /** Resolves once `onEntry` will get whatever is published next. */
  subscribe(stream: string, onEntry: (entry: Uint8Array) => void): Promise<Cancel>;
  /** Takes or renews a name for `ttlMs`, unless another holds it. Resolves to whoever holds it then. */
  claim(name: string, holder: string, ttlMs: number): Promise<string>;
  holderOf(name: string): Promise<string | undefined>;
  /** Gives a name up, if `holder` has it. */
  release(name: string, holder: string): Promise<void>;
  /** Sends what was published, then lets go of everything. */
  close(): Promise<void>;
}

export function simStream(simId: string): string {
  return `sim:${simId}`;
}

export function gatewayStream(gatewayId: string): string {
  return `gateway:${gatewayId}`;
}

/** The name that a sim claims in order to host a world. */
export function worldName(game: string, world: string): string {
  return `world:${game}:${world}`;
}
