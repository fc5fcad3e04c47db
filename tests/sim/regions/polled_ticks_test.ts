import assert from "node:assert/strict";
import { test } from "node:test";
import { PolledTicks } from "../../../sim/cluster/regions/polled_ticks.ts";
import { startPlains } from "../../support/plains.ts";

function startPolling(mayPause: () => boolean) {
  const calls: string[] = [], polls: (() => void)[] = [], note = (call: string) => () => void calls.push(call);
  const stream = { pause: note("pause"), resume: note("resume"), cancel: note("cancel"), poll: polls.push.bind(polls) };
  return { calls, polls, ticks: new PolledTicks(stream, note("tick"), mayPause) };
}

test("a tick waits for its poll, and the stream is then paused unless something cannot wait", () => {
  let mayPause = true;
  const { calls, polls, ticks } = startPolling(() => mayPause);
  ticks.begin();
  assert.deepEqual(calls, []);
  polls[0]();
  mayPause = false;
  ticks.begin();
  polls[1]();
  assert.deepEqual(calls, ["tick", "pause", "tick", "resume"]);
});

test("a tick whose poll is late runs once, when the next is due, and none runs after a stop", () => {
  const { calls, polls, ticks } = startPolling(() => true);
  ticks.begin();
  ticks.begin();
  polls[0]();
  assert.deepEqual(calls, ["tick", "pause"]);
  ticks.stop();
  polls[1]();
  assert.deepEqual(calls, ["tick", "pause", "resume"]);
});

test("a client measures the same round trip in a region as elsewhere, though its inputs wait to be read", async () => {
  for (const changes of [{}, { worlds: { main: {} } }]) {
    const plains = await startPlains(changes), { client } = await plains.join({ network: { roundTripMs: 80 } });
    await plains.tick(300);
    assert.ok(Math.abs(client.network.roundTripMs - 80) < 2, `it measured ${client.network.roundTripMs} ms`);
  }
});
