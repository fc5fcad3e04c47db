import { seededRandom } from "../../shared/random.ts";
import { mutate } from "./mutate.ts";
import type { Target } from "./targets.ts";

/** Inputs are a few kilobytes at most, so either of these means that a length in one was believed. */
const MAX_GROWTH_BYTES = 32 << 20;
const MAX_CASE_MS = 10_000;

function memoryBytes() {
  const { heapUsed, external } = Deno.memoryUsage();
  return heapUsed + external;
}

/** Runs the cases numbered from `firstSeed`, and returns how many were refused. A failure names its seed and bytes. */
export async function fuzz(target: Target, firstSeed: number, count: number): Promise<number> {
  let refusals = 0;
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const random = seededRandom(seed);
    const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
    let input: Uint8Array = new Uint8Array();
    const corrupt = (valid: Uint8Array, others: readonly Uint8Array[] = [valid]) =>
      input = mutate(valid, pick(others), random);
    const [bytesBefore, startMs] = [memoryBytes(), performance.now()];
    try {
      if (await target({ random, pick, corrupt })) refusals++;
      if (memoryBytes() - bytesBefore > MAX_GROWTH_BYTES) throw new Error("it made a large allocation");
      if (performance.now() - startMs > MAX_CASE_MS) throw new Error("it hung");
    } catch (cause) {
      throw new Error(`Seed ${seed} failed, on the bytes ${input.toHex()}`, { cause });
    }
  }
  return refusals;
}
