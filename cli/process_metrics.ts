import { createHistogram } from "node:perf_hooks";
import { setInterval } from "node:timers";
import { collectDefaultMetrics, Gauge, type Registry } from "@prometheus-io/client";

/** Default metrics that would stay at 0, or empty. */
const UNMEASURED = [
  // These are read from /proc, which Deno keeps from a process that lacks any permission.
  "process_resident_memory_bytes",
  "process_virtual_memory_bytes",
  "process_heap_bytes",
  "process_open_fds",
  "process_max_fds",
  // Deno has Node's functions for these, but they report nothing.
  "nodejs_eventloop_utilization_summary",
  "nodejs_eventloop_utilization_histogram",
  "nodejs_gc_duration_seconds",
  "nodejs_active_requests",
  "nodejs_active_requests_total",
];
/** Each firing wakes an idle process. A stall is measured short by up to this much. */
const LAG_INTERVAL_MS = 100;
/** For the timers behind default metrics that are removed or replaced, which cannot be turned off. */
const RARELY_MS = 3_600_000;

/** Adds Prometheus's usual metrics of a process, as far as they can be true under Deno. */
export function addProcessMetrics(registry: Registry): void {
  collectDefaultMetrics({
    register: registry,
    eventLoopMonitoringPrecision: RARELY_MS,
    eventLoopUtilizationTimeout: RARELY_MS,
  });
  for (const name of UNMEASURED) registry.removeSingleMetric(name);
  replaceGauge(
    registry,
    "process_resident_memory_bytes",
    "Resident memory size in bytes",
    () => Deno.memoryUsage().rss,
  );
  measureLag(registry);
}

/** Deno's `monitorEventLoopDelay` reports a millisecond for a stall of 200, so a timer's lateness is measured instead. */
function measureLag(registry: Registry): void {
  const lagsUs = createHistogram();
  let firedAtMs = performance.now();
  setInterval(() => {
    const nowMs = performance.now();
    // The histogram takes only whole numbers above 0.
    lagsUs.record(Math.max(1, Math.round((nowMs - firedAtMs - LAG_INTERVAL_MS) * 1000)));
    firedAtMs = nowMs;
  }, LAG_INTERVAL_MS).unref();
  const readers: [string, () => number][] = [
    ["min", () => lagsUs.min],
    ["max", () => lagsUs.max],
    ["mean", () => lagsUs.mean],
    ["stddev", () => lagsUs.stddev],
    ...[50, 90, 99].map((rank): [string, () => number] => [`p${rank}`, () => lagsUs.percentile(rank)]),
  ];
  readers.forEach(([name, readUs], index) => {
    const help = `How late a timer has fired since the last scrape: ${name}`;
    replaceGauge(registry, `nodejs_eventloop_lag_${name}_seconds`, help, () => {
      const seconds = lagsUs.count === 0 ? 0 : readUs() / 1e6;
      // A scrape reads gauges in the order in which they were added.
      if (index === readers.length - 1) lagsUs.reset();
      return seconds;
    });
  });
}

function replaceGauge(registry: Registry, name: string, help: string, read: () => number): void {
  registry.removeSingleMetric(name);
  new Gauge({
    ...{ name, help, registers: [registry] },
    collect() {
      this.set(read());
    },
  });
}
