import { mix } from "../base/hash.ts";

/** A hashed counter: these two numbers are its whole state. The same seed gives the same numbers on every engine. */
export class Generator {
  count = 0;

  constructor(public seed: number) {}

  /** A number from 0 up to 1. */
  readonly next = (): number => {
    const count = ++this.count;
    return (mix(mix(mix(this.seed, count / 2 ** 32), count), this.seed) >>> 0) / 2 ** 32;
  };
}

export function seededRandom(seed: number): () => number {
  return new Generator(seed).next;
}
