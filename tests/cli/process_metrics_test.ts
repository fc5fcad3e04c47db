import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { Registry } from "@prometheus-io/client";
import { addProcessMetrics } from "../../cli/process_metrics.ts";
import { eventually } from "../support/processes.ts";

const registry = new Registry();
addProcessMetrics(registry);

test("every metric of the process comes to read more than 0", async () => {
  await using server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const silent = new Set(registry.getMetricsAsArray().map(({ name }) => name));
  await eventually("each has moved", async () => {
    for (const { name, values } of await registry.getMetricsAsJSON()) {
      // A histogram of zeros still has a count, so only its sum tells.
      const figures = values.filter((one) =>
        !/_(count|bucket)$/.test((one as { metricName?: string }).metricName ?? "")
      );
      if (figures.some(({ value }) => value > 0)) silent.delete(name);
    }
    // A spread takes two samples between scrapes, and these come as fast as the samples do.
    silent.delete("nodejs_eventloop_lag_stddev_seconds");
    return silent.size === 0;
  }).catch(() => assert.deepEqual([...silent], []));
});

test("a stall shows as the event loop's lag", async () => {
  // A stall is at least as long as was asked for, however busy the machine.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 210);
  await eventually(
    "the stall shows",
    async () => Number((await registry.metrics()).match(/^nodejs_eventloop_lag_max_seconds (.*)/m)![1]) >= 0.1,
  );
});
