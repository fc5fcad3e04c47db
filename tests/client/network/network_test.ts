import assert from "node:assert/strict";
import { test } from "node:test";
import { Transform } from "sightline";
import { CloseCode, connect, type NetworkAdapter, NetworkConditioner, type NetworkConditions } from "sightline/client";
import { defineServer } from "sightline/server";
import { startLocalServer } from "sightline/testing";
import { BaseAdapter } from "../../../client/network/network_adapter.ts";
import { VirtualClock } from "../../../testing/virtual_clock.ts";
import { startServices } from "../../support/services.ts";
import { Gun, shooterGame, startShooter, xOf } from "../../support/shooter.ts";
import { game } from "../../support/small_game.ts";

/** The delays of 2,000 messages, one every 40 ms, in the order in which they arrive. */
async function delaysUnder(conditions: NetworkConditions & { seed?: number }) {
  const clock = new VirtualClock();
  const delays: number[] = [];
  const inner = new class extends BaseAdapter {
    open() {}
    close() {}
    send(bytes: Uint8Array) {
      assert.equal(bytes[0], delays.length & 255, "in order");
      delays.push(clock.now() - 40 * delays.length);
    }
  }();
  const conditioner = new NetworkConditioner(inner, { clock, ...conditions });
  for (let i = 0; i < 2000; i++) {
    conditioner.send(Uint8Array.of(i));
    await clock.advance(40);
  }
  await clock.advance(1000);
  return delays;
}

test("the conditioner adds latency and jitter from a seed, and a loss stalls all that is behind it", async () => {
  const rough = { roundTripMs: 150, jitterMs: 15 };
  const delays = await delaysUnder(rough);
  assert.deepEqual([delays.length, Math.round(Math.min(...delays)), Math.round(Math.max(...delays))], [2000, 60, 90]);
  assert.deepEqual(await delaysUnder(rough), delays);
  assert.notDeepEqual(await delaysUnder({ ...rough, seed: 2 }), delays);

  const lossy = (await delaysUnder({ roundTripMs: 100, loss: 0.01 })).map(Math.round);
  const first = lossy.indexOf(350);
  assert.deepEqual([lossy.length, lossy.slice(first - 1, first + 3)], [2000, [50, 350, 310, 270]]);
  await assert.rejects(delaysUnder({ loss: 2 }), /loss must be from 0 to 1/);
  await assert.rejects(delaysUnder({ latency: 2 } as never), /There is no condition latency/);
});

test("the conditioner breaks a connection when told to, or by chance", async () => {
  for (const byChance of [false, true]) {
    const { client, until, player } = await startShooter();
    const conditioner = client.network.adapter as NetworkConditioner;
    if (byChance) conditioner.set({ disconnectsPerMinute: 30 });
    else conditioner.disconnect();
    assert.equal((await until(client.closed)).code, CloseCode.Lost);
    assert.equal(player.connected, false);
  }
});

test("a game runs through the in-memory adapter, and a game's own adapter can take over while it does", async () => {
  const [clock, game] = [new VirtualClock(), shooterGame()];
  const local = await startLocalServer(defineServer(game, { onJoin: (world) => world.spawn(Transform(), Gun()) }), {
    clock,
  });
  const connecting = connect(local.adapter(), game, { clock, reconnectSeconds: 0 });
  await clock.advance(500);
  const client = await connecting;
  const inner = client.network.adapter;
  const frames: number[] = [];
  const spy: NetworkAdapter = {
    open: () => inner.open(),
    send: (bytes) => inner.send(bytes),
    sendInput: (frame, bytes) => (frames.push(frame), inner.sendInput(frame, bytes)),
    close: (code) => inner.close(code),
    onOpen: (callback) => inner.onOpen(callback),
    onServerUpdate: (callback) => inner.onServerUpdate(callback),
    onClose: (callback) => inner.onClose(callback),
  };
  client.network.setAdapter(spy);
  const frame = client.input.set({ move: 1 });
  await clock.advance(200);
  client.input.set({ move: 0 });
  await clock.advance(200);
  assert.equal(frames[0], frame);
  assert.ok(
    xOf(client, client.entity) > 0 &&
      xOf(client, client.entity) === xOf({ view: local.world() }, local.world().query().first()),
  );
  assert.throws(() => client.network.setAdapter({} as never), /NetworkAdapter, but this has no open\(\)/);

  await local.stop();
  await clock.advance(100);
  assert.deepEqual([(await client.closed).code, clock.timerCount], [CloseCode.ShuttingDown, 0]);
});

test("a first gateway that accepts a socket and then hangs is given up for the next", async () => {
  await using resources = new AsyncDisposableStack();
  const hung = resources.use(Deno.listen({ hostname: "127.0.0.1", port: 0 }));
  const { url } = await startServices(resources);
  const client = await connect([`ws://127.0.0.1:${hung.addr.port}`, url], game);
  assert.equal(client.status, "connected");
  await client.close();
});
