import { Field } from "./field.ts";
import { readRecording } from "./recording.ts";
import { Trace } from "./trace.ts";
import type { Workload } from "./workload.ts";

const FIELD = { size: 1024, entities: 10_000, viewers: 500, radius: 96, steer: false };

/** Each gives a function that starts the workload afresh. */
export const WORKLOADS: Record<string, (tracePath: string) => () => Workload> = {
  field: () => () => new Field(FIELD),
  steer: () => () => new Field({ ...FIELD, steer: true }),
  trace: (path) => {
    const recording = readRecording(path);
    return () => new Trace(recording);
  },
};
