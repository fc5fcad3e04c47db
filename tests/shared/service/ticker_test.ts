import assert from "node:assert/strict";
import { test } from "node:test";
import { MAX_CATCH_UP_TICKS, startTicker } from "../../../shared/service/ticker.ts";
import { VirtualClock } from "../../../testing/virtual_clock.ts";

test("the rate holds although every timer is late and every tick takes time", async () => {
  const clock = new VirtualClock();
  const late = { now: () => clock.now(), after: (ms: number, callback: () => void) => clock.after(ms + 3, callback) };
  let ticks = 0;
  const stop = startTicker(late, 30, () => (ticks++, clock.stall(10)));
  await clock.advance(10_010);
  assert.equal(ticks, 300);
  stop();
  assert.equal(clock.timerCount, 0);
});

test("after a stall, a bounded number of ticks is caught up", async () => {
  const clock = new VirtualClock();
  let ticks = 0;
  startTicker(clock, 10, () => ticks++);
  clock.stall(60_000);
  await clock.advance(0);
  assert.equal(ticks, 1 + MAX_CATCH_UP_TICKS);
  await clock.advance(1000);
  assert.equal(ticks, 11 + MAX_CATCH_UP_TICKS);
});
