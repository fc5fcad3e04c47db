import type { Contender, Replica } from "./contender.ts";
import { LEAVE_MARGIN, type Workload } from "./workload.ts";

const TOLERANCE = 0.01;

/** By viewer: the packets of each tick. */
export type Captured = Map<number, Uint8Array[][]>;

export function angleBetween(a: number, b: number): number {
  return Math.abs(Math.atan2(Math.sin(a - b), Math.cos(a - b)));
}

/** Replays a fresh workload, and on every tick compares what each captured viewer decodes with brute force. */
export function verify(
  contender: Contender,
  worlds: readonly Workload[],
  captured: Captured,
  ticks: number,
  firstCounted: number,
) {
  const viewers = [...captured].map(([viewer, packets]) => {
    const { viewerCount } = worlds[0];
    return {
      workload: worlds[Math.floor(viewer / viewerCount)],
      viewer: viewer % viewerCount,
      packets,
      client: contender.createClient(),
      visible: new Set<string>(),
    };
  });
  let checked = 0;
  let mismatches = 0;
  for (let tick = 0; tick < ticks; tick++) {
    for (const workload of new Set(viewers.map(({ workload }) => workload))) workload.step();
    for (const state of viewers) {
      const { workload } = state;
      for (const packet of state.packets[tick] ?? []) state.client.receive(packet);
      const expected = bruteForce(workload, state.viewer, state.visible);
      state.visible = new Set(expected.keys());
      checked += expected.size;
      for (const replica of state.client.replicas()) {
        const index = expected.get(replica.name);
        if (index === undefined || !matches(replica, workload, index)) mismatches++;
        expected.delete(replica.name);
      }
      // A first sync may be spread over ticks, but must be over before any that is measured.
      if (tick >= firstCounted || !state.client.isSyncing?.()) mismatches += expected.size;
    }
  }
  return { checked, mismatches };
}

/** By name: the index of each entity that the viewer should have. */
function bruteForce(workload: Workload, viewer: number, before: ReadonlySet<string>): Map<string, number> {
  const { x, y, z, names, alive, radius } = workload;
  const visible = new Map<string, number>();
  for (let i = 0; i < workload.capacity; i++) {
    const distance = Math.sqrt((x[i] - x[viewer]) ** 2 + (y[i] - y[viewer]) ** 2 + (z[i] - z[viewer]) ** 2);
    if (!alive[i] || distance > radius + LEAVE_MARGIN) continue;
    if (distance <= radius || before.has(names[i])) visible.set(names[i], i);
  }
  return visible;
}

function matches(replica: Replica, workload: Workload, index: number): boolean {
  return (["x", "y", "z"] as const).every((axis) => Math.abs(replica[axis] - workload[axis][index]) <= TOLERANCE) &&
    angleBetween(replica.yaw, workload.yaw[index]) <= TOLERANCE &&
    replica.hp === workload.hp[index] && replica.model === workload.model[index];
}
