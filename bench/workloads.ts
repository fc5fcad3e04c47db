import { Field } from "./field.ts";
import { readRecording } from "./recording.ts";
import { Trace } from "./trace.ts";
import type { Workload } from "./workload.ts";

export const FIELD = { size: 1024, entities: 10_000, viewers: 500, radius: 96, steer: false };
const CROWD = { size: 128, entities: 1000, viewers: 1000, radius: 192, steer: false, neverRest: true };
const ROOM = { ...CROWD, entities: 100, viewers: 8, steer: true };

/** Each gives a function that starts the workload's worlds afresh. */
export const WORKLOADS: Record<string, (tracePath: string) => () => Workload[]> = {
  field: () => () => [new Field(FIELD)],
  steer: () => () => [new Field({ ...FIELD, steer: true })],
  crowd: () => () => [new Field(CROWD)],
  rooms: () => () => Array.from({ length: 200 }, (_, room) => new Field(ROOM, 1 + room)),
  idle: () => () => [new Field({ ...FIELD, idle: 90_000 })],
  field10:
    () => () => [new Field({ ...FIELD, size: Math.round(1024 * Math.sqrt(10)), entities: 100_000, viewers: 5000 })],
  trace: (path) => {
    const recording = readRecording(path);
    return () => [new Trace(recording)];
  },
};
