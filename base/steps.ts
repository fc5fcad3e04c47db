/** Long work that does a little at each `next`, so that its caller may do other things between. */
export type Steps<Result> = Generator<void, Result>;

/** A loop over entities pauses after this many. */
export const ROWS_PER_STEP = 512;

/** Does all of it at once. */
export function runSteps<Result>(steps: Steps<Result>): Result {
  for (let step = steps.next();; step = steps.next()) if (step.done) return step.value;
}
