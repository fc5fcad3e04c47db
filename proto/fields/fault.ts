import { describeValue } from "../../base/values.ts";
import { MalformedError } from "../malformed.ts";

/** Told of a value that its field cannot carry. The nearest that it can carry is sent instead. */
export type FaultReporter = (path: string, value: unknown, cause?: unknown) => void;

/** A `FaultReporter` for where the caller can still be told. */
export function refuse(path: string, value: unknown, cause?: unknown): never {
  throw new RangeError(`${path} cannot carry ${describeValue(value)}`, { cause });
}

export function badDefault(path: string, value: unknown, cause?: unknown): never {
  const because = cause instanceof Error ? `: ${cause.message}` : "";
  throw new TypeError(
    `Cannot declare ${path}: its default, ${describeValue(value)}, is outside what it can carry${because}`,
    { cause },
  );
}

/** What to throw when a type's own code fails on bytes from outside. */
export function invalid(path: string, typeName: string, cause: unknown): MalformedError {
  const because = cause instanceof MalformedError ? `: ${cause.message}` : "";
  return new MalformedError(`${path} is not a valid ${typeName}${because}`, { cause });
}
