import type { ServerOptions } from "sightline/server";
import { concatenate } from "../base/arrays.ts";
import { Receiver } from "../client/confirmed/receiver.ts";
import { StrategySwitcher } from "../client/confirmed/strategy_manager.ts";
import { game, sightline } from "./contenders/sightline.ts";
import { Field } from "./field.ts";
import { median } from "./measure.ts";
import { TICK_RATE } from "./workload.ts";
import { FIELD } from "./workloads.ts";

const CHECKED_VIEWERS = 4;

/** What level of detail and a budget do to `field`, and what it costs when all its viewers join at once. */
export function detail(quick: boolean) {
  const receivers: Receiver[] = [];
  const play = (options: Partial<ServerOptions>, warmSeconds: number) => {
    const field = new Field(quick ? { ...FIELD, viewers: 50 } : FIELD);
    const contender = sightline([field], options);
    const checked = Array.from({ length: CHECKED_VIEWERS }, () => new Receiver(game, "main", new StrategySwitcher()));
    const [firstCounted, ticks] = [warmSeconds * TICK_RATE, (quick ? 5 : 20) * TICK_RATE];
    const times: number[] = [];
    let [bytes, syncTicks] = [0, 1];
    for (let tick = 0; tick < firstCounted + ticks; tick++) {
      field.step();
      const startMs = performance.now();
      contender.tick();
      times.push(performance.now() - startMs);
      contender.collect((viewer, ...parts) => {
        if (tick >= firstCounted) bytes += parts.reduce((sum, part) => sum + part.length, 0);
        if (parts[0][0] !== 0) checked[viewer]?.receive(concatenate(...parts));
      });
      if (checked.some(({ news }) => news.isSyncing)) syncTicks++;
    }
    receivers.push(...checked);
    return { bytes: bytes / ticks / field.viewerCount, ms: median(times.slice(firstCounted)), syncTicks, times };
  };
  const detailed = play({ levelOfDetail: { slowerBeyond: [24, 48] } }, 2);
  const budgeted = play({ bytesPerSecond: 1500 }, 20);
  const full = play({}, 2);
  const total = (stat: "checks" | "mismatches") => receivers.reduce((sum, { stats }) => sum + stats[stat], 0);
  return {
    fullBytes: full.bytes,
    detailBytes: detailed.bytes,
    detailToFull: detailed.bytes / full.bytes,
    detailCpuToFull: detailed.ms / full.ms,
    budgetBytesPerSecond: budgeted.bytes * TICK_RATE,
    budgetCpuToFull: budgeted.ms / full.ms,
    firstSyncTicks: full.syncTicks,
    // The first tick also spawns the world.
    firstSyncLongestMs: Math.max(...full.times.slice(1, full.syncTicks)),
    checks: total("checks"),
    mismatches: total("mismatches"),
  };
}
