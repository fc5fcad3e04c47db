import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, message, t, Transform } from "sightline";
import { CloseCode } from "sightline/client";
import { defineServer, onMessage } from "sightline/server";
import { startHarness } from "sightline/testing";

const Count = message("Count", { count: t.uint32() });
const game = defineGame({ name: "d", components: [Transform], input: { move: t.int8() }, messages: [Count] });

async function start(network) {
  const counts = [], onJoin = (world) => world.spawn(Transform());
  const handlers = [onMessage(Count, (_world, _player, { count }) => void counts.push(count))];
  const harness = await startHarness(game, defineServer(game, { onJoin, handlers }));
  return { harness, counts, ...await harness.join({ network }) };
}

/** Of the ticks in 60 s, how many came to the client more than 100 ms after the one before. */
async function stalls({ harness, client }) {
  let [count, lastMs] = [0, harness.clock.now()];
  const stop = client.onTick(() => {
    count += Number(harness.clock.now() - lastMs > 110);
    lastMs = harness.clock.now();
  });
  await harness.tick(1800);
  return stop(), count;
}

test("a loss that stalls a modelled WebSocket does not stall modelled datagrams, and the stats say which it is", async () => {
  const ada = await start({ roundTripMs: 100, loss: 0.02, transport: "webtransport" });
  await ada.harness.tick(30);
  assert.deepEqual([await stalls(ada), ada.client.stats.transport], [0, "webtransport"]);
  assert.ok(ada.client.stats.loss > 0.005 && ada.client.stats.loss < 0.04);
  ada.network.set({ transport: "websocket" });
  assert.ok(await stalls(ada) > 15);
  const { transport, loss, resyncs, resumes } = ada.client.stats;
  assert.deepEqual([transport, loss, resyncs, resumes], ["websocket", 0, 0, 0]);
  assert.throws(() => ada.network.set({ transport: "udp" }), /"websocket" or "webtransport", not "udp"/);
});

test("modelled datagrams that are lost, repeated and reordered lose no message, over a break or at a close", async () => {
  const conditions = { roundTripMs: 80, jitterMs: 20, loss: 0.2, duplicates: 0.3, reordering: 0.3 };
  const { harness, client, network, counts } = await start({ ...conditions, transport: "webtransport" });
  for (let count = 0; count < 200; count++) {
    await harness.tick();
    if (count === 100) network.disconnect();
    client.send(Count, { count });
  }
  assert.deepEqual([client.stats.transport, client.stats.resumes, client.stats.mismatches], ["webtransport", 1, 0]);
  assert.equal((await harness.until(client.close())).code, CloseCode.Goodbye);
  await harness.tick(30);
  assert.deepEqual(counts, Array.from({ length: 200 }, (_, count) => count));
});

test("reordering alone shows as loss, and duplicates alone as none", async () => {
  for (const name of ["reordering", "duplicates"]) {
    const { harness, client } = await start({ roundTripMs: 80, [name]: 0.3, transport: "webtransport" });
    await harness.tick(300);
    assert.equal(client.stats.loss > 0, name === "reordering");
  }
});
