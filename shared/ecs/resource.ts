import type { SnapshotOptions } from "./component.ts";

/** Names a value of which each world has one. */
export interface Resource<Value> {
  readonly name: string;
  readonly create: () => Value;
  readonly shouldSerialize: boolean;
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
  { shouldSerialize = true }: SnapshotOptions = {},
): Resource<Value> {
  return { name, create, shouldSerialize };
}

/** A resource that the sim puts into its worlds. */
export function simResource<Value>(name: string): Resource<Value> {
  return resource(name, () => {
    throw new Error(`${name} exists only in a world that a sim hosts`);
  }, { shouldSerialize: false });
}
