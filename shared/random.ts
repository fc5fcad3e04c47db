import { mix } from "../proto/hash.ts";

/** Returns a generator of numbers from 0 up to 1. The same seed gives the same numbers on every engine. */
export function seededRandom(seed: number): () => number {
  // A hashed counter: its whole state is one number, which is all that a snapshot has to keep.
  let count = 0;
  return () => {
    count++;
    return (mix(mix(mix(seed, count / 2 ** 32), count), seed) >>> 0) / 2 ** 32;
  };
}
