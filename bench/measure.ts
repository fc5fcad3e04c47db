import process from "node:process";
import { getHeapStatistics } from "node:v8";
import { concatenate } from "../base/arrays.ts";
import type { CreateContender } from "./contender.ts";
import { type Captured, verify } from "./verify.ts";
import type { Workload } from "./workload.ts";

export interface Result {
  cpuMsPerTick: number;
  /** By the wall clock. */
  p99MsPerTick: number;
  bytesPerViewerTick: number;
  /** On the JavaScript heap. */
  allocatedKbPerTick: number;
  rssMb: number;
  checked: number;
  mismatches: number;
}

export interface Plan {
  /** Bytes are counted on the same ticks for every contender: `ticks` of them, after `warmTicks`. */
  readonly warmTicks: number;
  readonly ticks: number;
  /** A contender that is through those sooner plays on for this long, so that its times have settled. */
  readonly settleMs: number;
}

const CHECKED_VIEWERS = 4;
/** Each is verified afterwards, which takes longer than the quickest contenders do. */
const MOST_SETTLING_TICKS = 750;
/** A second of play, so that each batch has its share of what happens once a second. */
const BATCH_TICKS = 30;

export function median(values: readonly number[]): number {
  return [...values].sort((a, b) => a - b)[Math.floor((values.length - 1) / 2)];
}

function allocatedBytes(): number {
  return (getHeapStatistics() as unknown as { total_allocated_bytes: number }).total_allocated_bytes;
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Runs one contender in this process. A recording is played whole, over and over, and its bytes all count. */
export function measure(create: CreateContender, start: () => Workload[], plan: Plan): Result {
  const cpuTimes: number[] = [];
  const wallTimes: number[] = [];
  const allocations: number[] = [];
  let spentMs = 0;
  // Reading the CPU time takes some too: as much as a whole tick of a small workload.
  const readingMs = median(Array.from({ length: 200 }, () => -cpuMs() + cpuMs()));
  const readingBytes = median(Array.from({ length: 200 }, () => -allocatedBytes() + allocatedBytes()));
  for (;;) {
    const worlds = start();
    const [workload] = worlds;
    const viewerCount = worlds.length * workload.viewerCount;
    const contender = create(worlds);
    const endless = workload.length === Infinity;
    const [firstCounted, endCounted] = endless ? [plan.warmTicks, plan.warmTicks + plan.ticks] : [0, workload.length];
    const captured: Captured = new Map();
    for (let i = 0; i < CHECKED_VIEWERS; i++) captured.set(Math.floor(i * viewerCount / CHECKED_VIEWERS), []);

    let bytes = 0;
    let tick = 0;
    for (
      ;
      tick < endCounted || (endless && spentMs < plan.settleMs && tick < endCounted + MOST_SETTLING_TICKS);
      tick++
    ) {
      for (const world of worlds) world.step();
      const allocatedBefore = allocatedBytes();
      const [cpuBefore, wallBefore] = [cpuMs(), performance.now()];
      contender.tick();
      wallTimes.push(performance.now() - wallBefore);
      cpuTimes.push(cpuMs() - cpuBefore - readingMs);
      allocations.push(allocatedBytes() - allocatedBefore - readingBytes);
      if (tick >= firstCounted) spentMs += wallTimes.at(-1)!;
      contender.collect((viewer, ...parts) => {
        if (tick >= firstCounted && tick < endCounted) bytes += parts.reduce((sum, part) => sum + part.length, 0);
        const packets = captured.get(viewer);
        if (packets) (packets[tick] ??= []).push(concatenate(...parts));
      });
    }
    if (!endless && spentMs < plan.settleMs / 4) continue;

    const settled = Math.max(firstCounted, Math.floor(cpuTimes.length / 2));
    const slowest = wallTimes.slice(settled).sort((a, b) => b - a);
    return {
      cpuMsPerTick: median(batchMeans(cpuTimes.slice(settled))),
      p99MsPerTick: slowest[Math.floor(slowest.length / 100)],
      bytesPerViewerTick: bytes / viewerCount / (endCounted - firstCounted),
      allocatedKbPerTick: median(allocations.slice(settled)) / 1000,
      rssMb: process.memoryUsage().rss / 2 ** 20,
      ...verify(contender, start(), captured, tick, firstCounted),
    };
  }
}

function batchMeans(times: readonly number[]): number[] {
  const size = Math.min(BATCH_TICKS, times.length);
  return Array.from({ length: Math.floor(times.length / size) }, (_, batch) => {
    return times.slice(batch * size, (batch + 1) * size).reduce((sum, time) => sum + time) / size;
  });
}
