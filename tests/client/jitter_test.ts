import assert from "node:assert/strict";
import { test } from "node:test";
import { Delays } from "../../client/time/delays.ts";

test("jitter is not held to the length of a tick when late packets come in bunches", () => {
  const delays = new Delays();
  for (let tick = 0; tick < 128; tick++) delays.add(33 * tick, 50 + 33 * (3 - tick % 4));
  assert.ok(delays.spreadMs > 45 && delays.spreadMs < 55, `${delays.spreadMs} ms`);
});
