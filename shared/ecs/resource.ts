import type { SnapshotOptions } from "./component.ts";

/** Names a value of which each world has one. */
export interface Resource<Value> {
  readonly name: string;
  readonly create: () => Value;
  readonly shouldSerialize: boolean;
  readonly rollsBack?: boolean;
}

/** What a resource may be declared with. */
export interface ResourceOptions extends SnapshotOptions {
  /**
   * Whether a client's prediction puts it back when it replays ticks. Default false. It is copied on every predicted
   * tick, so it must be small, and plain data.
   */
  readonly rollsBack?: boolean;
}

/**
 * Declares a resource. Each world calls `create` when it is first asked for it.
 *
 * ```ts
 * const Round = resource("Round", () => ({ number: 1 }));
 * world.resource(Round).number++;
 * ```
 */
export function resource<Value>(
  name: string,
  create: () => Value,
  { shouldSerialize = true, rollsBack }: ResourceOptions = {},
): Resource<Value> {
  return { name, create, shouldSerialize, ...rollsBack && { rollsBack } };
}

/** A resource that the sim puts into its worlds. */
export function simResource<Value>(name: string): Resource<Value> {
  return resource(name, () => {
    throw new Error(`${name} exists only in a world that a sim hosts`);
  }, { shouldSerialize: false });
}
