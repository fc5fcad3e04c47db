import type { Steps } from "../../../base/steps.ts";
import { type Clock, delay } from "../../../shared/clock.ts";

/** Work on a checkpoint gives way to ticks and sockets after about this long. */
const SLICE_MS = 2;

/** Does the work a slice at a time. Each slice runs inside `watch`. */
export async function runInSlices<Result>(
  clock: Clock,
  steps: Steps<Result>,
  watch = (slice: () => IteratorResult<void, Result>) => slice(),
): Promise<Result> {
  const slice = (): IteratorResult<void, Result> => {
    const endMs = clock.now() + SLICE_MS;
    let step = steps.next();
    while (!step.done && clock.now() <= endMs) step = steps.next();
    return step;
  };
  for (let step = watch(slice);; step = watch(slice)) {
    if (step.done) return step.value;
    await delay(clock, 0);
  }
}
