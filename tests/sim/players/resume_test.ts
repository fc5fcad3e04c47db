import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, NetworkId, type ReadonlyWorld, request, t, Transform } from "sightline";
import { CloseCode } from "sightline/client";
import { defineServer, JoinRefused, onRequest, Players, type ServerOptions } from "sightline/server";
import { delay } from "../../../shared/clock.ts";
import { MIN_STREAM_ENTRIES } from "../../../shared/service/bus/bus.ts";
import { cavesServer, Count, game, Purse } from "../../support/caves.ts";
import { Fleet } from "../../support/fleet.ts";

async function start<Loaded>(changes: Partial<ServerOptions<never, Loaded>> = {}) {
  const hooks: string[] = [];
  const fleet = await Fleet.start(
    game,
    cavesServer({
      onDrop: (_, { name, connected }) => hooks.push(`${name} dropped, connected ${connected}`),
      onResume: (_, { name, connected }) => hooks.push(`${name} resumed, connected ${connected}`),
      onLeave: (_, { name }, reason) => hooks.push(`${name} ${reason}`),
      ...changes,
    }),
    1,
  );
  return Object.assign(fleet, { hooks, world: fleet.hostOf().world });
}

function positions(world: ReadonlyWorld) {
  return Array.from(world.query(Transform), (entity) => {
    return [world.get(entity, NetworkId).id, world.get(entity, Transform).position.x];
  }).sort();
}

test("a client whose gateway dies resumes the same player through another, and the rest notice nothing", async () => {
  const fleet = await start();
  const [doomed, other] = fleet.gateways;
  const [ada, bo] = [await fleet.join({ name: "ada", gateway: doomed }), await fleet.join({ gateway: other })];
  const { entity, playerId } = ada.client;
  doomed.kill();
  assert.ok(await fleet.waitFor(() => ada.news.length === 2) < 0.5);
  assert.deepEqual([ada.news, ada.client.entity, ada.client.playerId], [["dropped", "resumed"], entity, playerId]);
  await fleet.wait(40);
  assert.deepEqual([bo.news, bo.client.stats.resyncs, fleet.world.resource(Players).size], [[], 0, 2]);
});

test("a client whose gateway freezes, or drains, goes to another", async () => {
  for (const fault of ["freezes", "drains"]) {
    const fleet = await start();
    const [failing] = fleet.gateways;
    const { client, news } = await fleet.join({ gateway: failing });
    if (fault === "freezes") failing.freeze();
    else await fleet.until(fleet.drain(failing));
    await fleet.waitFor(() => news.length === 2);
    failing.wake();
    await fleet.wait(15);
    assert.deepEqual([news, client.status, client.playerId], [["dropped", "resumed"], "connected", 1]);
  }
});

test("a dropped player stands still through the grace period, and the game hears of each step", async () => {
  const fleet = await start({ graceSeconds: 2 });
  const [ada, bo] = [await fleet.join({ name: "ada" }), await fleet.join({ name: "bo", reconnectSeconds: 0 })];
  bo.client.input.set({ move: 1 });
  await fleet.wait(0.3);
  for (const { wire } of [ada, bo]) wire.cut();
  await fleet.wait(0.1);
  const stood = positions(fleet.world);
  await fleet.wait(1.8);
  assert.deepEqual(positions(fleet.world), stood);
  await fleet.wait(0.2);
  assert.deepEqual(fleet.hooks.toSorted(), [
    "ada dropped, connected false",
    "ada resumed, connected true",
    "bo dropped, connected false",
    "bo lost",
  ]);
});

test("the sim finds a dead gateway by its silence, and a client that is too late joins as a new player", async () => {
  const fleet = await start({ graceSeconds: 1 });
  const { client, news } = await fleet.join({ name: "ada" });
  for (const gateway of [...fleet.gateways]) gateway.kill();
  await fleet.wait(12);
  assert.deepEqual([fleet.hooks, client.status], [["ada dropped, connected false", "ada lost"], "reconnecting"]);
  await fleet.addGateway();
  await fleet.waitFor(() => news.length === 2);
  assert.deepEqual([news, client.playerId, client.stats.rejoins], [["dropped", "rejoined"], 2, 1]);
});

test("tries are spread out, grow apart, and end", async () => {
  const fleet = await start();
  const seats = [await fleet.join({ reconnectSeconds: 30 }), await fleet.join({ reconnectSeconds: 30 })];
  const tries = seats.map(({ wire }) => {
    const [times, { gateway }] = [[fleet.clock.now()], wire];
    wire.gateway = { accept: (socket) => (times.push(fleet.clock.now()), gateway.accept(socket)) };
    return times;
  });
  for (const gateway of [...fleet.gateways]) gateway.kill();
  for (const { client } of seats) assert.equal((await fleet.until(client.closed)).code, CloseCode.Lost);
  assert.notDeepEqual(tries[0], tries[1]);
  for (const times of tries) {
    const gaps = times.slice(1).map((time, i) => time - times[i]);
    assert.ok(gaps[0] < 300 && Math.max(...gaps) > 2000 && Math.max(...gaps) < 4100 && gaps.length < 40, `${gaps}`);
  }
});

test("a client resumes while its old socket is half open, and the session outlives that socket's close", async () => {
  for (const sameGateway of [true, false]) {
    const fleet = await start({ graceSeconds: 1 });
    const { client, wire, news } = await fleet.join({ gateway: fleet.gateways[0] });
    wire.gateway = fleet.gateways[sameGateway ? 0 : 1];
    // The old socket's gateway is never told that it was replaced.
    const closeOld = wire.abandon();
    await fleet.waitFor(() => news.length === 2);
    closeOld();
    await fleet.wait(3);
    assert.deepEqual([news, fleet.hooks, client.view.tick > fleet.world.tick - 2], [["dropped", "resumed"], [], true]);
  }
});

test("a client that resumes while state keeps changing equals a fresh client at that tick", async () => {
  const fleet = await start();
  const [walker, resumer] = [await fleet.join(), await fleet.join({ prediction: false })];
  const views = (client: typeof walker.client) => {
    const byTick = new Map<number, unknown>();
    client.onTick((tick) => byTick.set(tick, positions(client.view)));
    return byTick;
  };
  const resumed = views(resumer.client);
  walker.client.input.set({ move: 1 });
  const doomed = fleet.world.spawn(Transform());
  await fleet.wait(0.2);
  resumer.wire.cut();
  fleet.world.despawn(doomed);
  fleet.world.spawn(Transform());
  const fresh = views((await fleet.join({ prediction: false })).client);
  await fleet.wait(1);
  const shared = [...fresh.keys()].filter((tick) => resumed.has(tick));
  assert.ok(shared.length > 15);
  for (const tick of shared) assert.deepEqual(resumed.get(tick), fresh.get(tick));
});

test("messages cross a resume, and a bus that loses entries, once and in order", async () => {
  const fleet = await start();
  const { client, wire } = await fleet.join();
  const told: number[] = [];
  client.onMessage(Count, ({ n }) => told.push(n));
  fleet.delaysOf = () => fleet.random() < 0.3 ? [] : [1, 2];
  for (let n = 1; n <= 50; n++) {
    client.send(Count, { n });
    if (n % 10 === 0) wire.cut();
    await fleet.wait(0.1);
  }
  fleet.delaysOf = () => [1];
  await fleet.wait(3);
  assert.deepEqual([client.view.get(client.entity!, Purse).heard, told.length > 20], [50, true]);
  assert.deepEqual(told, told.map((_, i) => i + 1));
});

test("when trimming overtakes a gateway, the gap is seen and its viewers resync", async () => {
  const fleet = await start();
  const [gateway] = fleet.gateways;
  const { client, news } = await fleet.join({ gateway });
  gateway.freeze();
  await fleet.wait(0.2);
  fleet.world.spawn(Transform());
  await fleet.wait(0.2);
  for (let i = 0; i < MIN_STREAM_ENTRIES; i++) fleet.hub.publish(`gateway:${gateway.id}`, Uint8Array.of(1, 0, 1));
  await fleet.wait(0.1);
  gateway.wake();
  await fleet.wait(1);
  assert.deepEqual([news, client.stats.resyncs, positions(client.view)], [[], 1, positions(fleet.world)]);
});

test("a resume token brings a reloaded page back, and is no use to another user", async () => {
  const fleet = await start();
  const first = await fleet.join({ auth: "ada" });
  const resume = first.client.resumeToken;
  assert.equal((await fleet.join({ auth: "eve", resume })).client.playerId, 2);
  assert.equal((await fleet.join({ resume })).client.playerId, 3);
  assert.equal(first.client.status, "connected");
  assert.equal((await fleet.join({ auth: "ada", resume })).client.playerId, 1);
  assert.equal((await fleet.until(first.client.closed)).code, CloseCode.Replaced);
});

test("a second login takes the player over, and the first cannot take it back", async () => {
  const fleet = await start();
  const first = await fleet.join({ auth: "ada" });
  first.wire.down = () => undefined;
  first.wire.abandon();
  first.wire.down = (bytes) => bytes;
  first.wire.delayMs = 500;
  const second = await fleet.join({ auth: () => Promise.resolve("ada") });
  assert.deepEqual(await fleet.until(first.client.closed), {
    code: CloseCode.Replaced,
    reason: "this user has logged in elsewhere",
  });
  assert.deepEqual([second.client.playerId, second.news, fleet.world.resource(Players).size], [1, [], 1]);
});

test("a kicked player stays out, even if the close was lost", async () => {
  const fleet = await start();
  const { client, wire } = await fleet.join();
  fleet.world.resource(Players).get(1)!.kick("cheating");
  wire.abandon();
  wire.delayMs = 100;
  assert.deepEqual(await fleet.until(client.closed), { code: CloseCode.Kicked, reason: "cheating" });
});

test("beforeJoin may wait, refuse, fail or hang, and the world goes on meanwhile", async () => {
  const fleet: Awaited<ReturnType<typeof start>> = await start({
    async beforeJoin({ user }, world) {
      await delay(fleet.clock, user === "slow" ? 60_000 : 1000);
      if (user === "banned") throw new JoinRefused("banned until Monday");
      if (user === "unlucky") throw new Error("password=hunter2");
      return `${user} of ${world}`;
    },
    onJoin: (world, _, owner) => world.spawn(Transform(), Purse({ owner })),
  });
  const { client } = await fleet.join({ auth: "ada" });
  assert.equal(client.view.get(client.entity!, Purse).owner, "ada of main");
  await assert.rejects(fleet.join({ auth: "banned" }), { code: CloseCode.Refused, reason: "banned until Monday" });
  for (const auth of ["unlucky", "slow"]) {
    const reason = "the game's beforeJoin failed: see the sim's log";
    await assert.rejects(fleet.join({ auth }), { code: CloseCode.ServerError, reason });
  }
  assert.deepEqual(fleet.log.lines.map(({ err }) => (err as Error).message), [
    "password=hunter2",
    "It took over 5000 ms",
  ]);
  assert.deepEqual([fleet.world.resource(Players).size, client.stats.ticks > 200], [1, true]);
});

test("a reloaded page does not get the reply to the old page's request", async () => {
  const Ask = request("Ask", { n: t.uint32() }, { n: t.uint32() });
  const asking = defineGame({ name: "asking", components: [Transform], messages: [Ask] });
  const fleet: Fleet = await Fleet.start(
    asking,
    defineServer(asking, {
      onJoin: () => null,
      handlers: [onRequest(Ask, (_, __, values) => delay(fleet.clock, 1000).then(() => values))],
    }),
  );
  const old = await fleet.join();
  old.client.request(Ask, { n: 1 }).catch(() => {});
  await fleet.wait(0.2);
  const { client } = await fleet.join({ resume: old.client.resumeToken });
  assert.deepEqual(await fleet.until(client.request(Ask, { n: 2 })), { n: 2 });
});

test("a despawnAll between a resume's welcome and its first tick empties the view", async () => {
  const fleet: Awaited<ReturnType<typeof start>> = await start({
    onResume: (world, { viewer }) =>
      fleet.clock.after(0, () => {
        viewer.despawnAll();
        world.despawn(world.query().first()!);
      }),
  });
  const { client, wire } = await fleet.join();
  wire.cut();
  await fleet.wait(1);
  assert.equal(client.view.query().size, 1);
});
