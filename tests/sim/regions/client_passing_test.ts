import assert from "node:assert/strict";
import { test } from "node:test";
import { ClientPassing } from "../../../sim/cluster/regions/client_passing.ts";

test("a region stays awake for as long as input is being passed on, and two ticks more", () => {
  const world = { tick: 0, deltaSeconds: 1 / 30 }, client = { forget() {} }, roster = { sessions: new Map() };
  const receiver = new ClientPassing(roster, world, () => {});
  const sender = new ClientPassing(roster, world, (_to, playerId, bytes) => receiver.receive(playerId, bytes));
  const awake = () => [sender.isUnderWay, receiver.isUnderWay];
  assert.deepEqual(awake(), [false, false]);
  sender.left(7, client, 1);
  receiver.came(7);
  for (world.tick = 1; world.tick <= 20; world.tick++) {
    assert.deepEqual(awake(), [true, true], `on tick ${world.tick}`);
    client.listener.receive(Uint8Array.of(1));
  }
  assert.deepEqual(awake(), [true, true]);
  world.tick++;
  assert.deepEqual(awake(), [false, false]);
});
