import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, system, t, Transform } from "sightline";
import { CloseCode } from "sightline/client";
import { defineServer, Players } from "sightline/server";
import { FrameSyncStrategy } from "sightline/sync";
import { UNCLAIMED_MS } from "../../../shared/service/bus/registry.ts";
import { cavesServer, Charm, Count, game, Purse } from "../../support/caves.ts";
import { Fleet } from "../../support/fleet.ts";
import { ROOT } from "../../support/processes.ts";
import { Gift, Tally, warGame } from "../../support/war.ts";

const MAIN = { game: "caves", world: "main" };

async function start(server = cavesServer(), sims = 2) {
  const fleet = await Fleet.start(game, server, sims);
  const seat = await fleet.join({ name: "ada" });
  const ticks: number[] = [];
  seat.client.onTick((tick) => ticks.push(tick));
  await fleet.wait(2.5);
  const messages = () => fleet.log.lines.map(({ message }) => message);
  const stored = () => fleet.hub.registry.records.get("caves:main")!.checkpoint!;
  return { fleet, ...seat, ticks, messages, stored, holder: fleet.holdersOf("main")[0] };
}

function steps(ticks: number[]) {
  return ticks.slice(1).map((tick, i) => tick - ticks[i]).filter((step) => step !== 1);
}

test("when a sim dies, another goes on from its checkpoint, and a newer player joins again", async () => {
  const hooks: string[] = [];
  const { fleet, client, news, ticks, holder } = await start(cavesServer({
    onStart: () => hooks.push("start"),
    onRestore: (world) => hooks.push(`restore with ${world.resource(Players).size}`),
  }));
  const saved = fleet.hub.registry.records.get("caves:main")!;
  const { serial } = saved;
  await fleet.waitFor(() => saved.serial > serial);
  const late = await fleet.join();
  await fleet.wait(0.3);
  holder.kill();
  assert.ok(await fleet.waitFor(() => news.length > 0 && late.news.length > 0) < 3);
  assert.deepEqual([news, late.news, hooks], [["rewound"], ["rejoined"], ["start", "restore with 1"]]);
  assert.ok(steps(ticks).length === 1 && steps(ticks)[0] > -30, `${steps(ticks)}`);
  client.input.set({ move: 1 });
  await fleet.wait(1);
  assert.ok(late.client.view.query(Purse).size === 2 && client.confirmed.get(client.entity!, Transform).position.x > 5);
});

test("a sim that drains hands over with no tick, message or socket lost", async () => {
  const { fleet, client, news, ticks, holder } = await start();
  const told: number[] = [];
  client.onMessage(Count, ({ n }) => told.push(n));
  const { entity } = client;
  for (let n = 1; n <= 100; n++) {
    client.send(Count, { n });
    if (n === 50) void fleet.drain(holder);
    await fleet.wait(0.005);
  }
  await fleet.wait(1);
  assert.deepEqual([news, steps(ticks), steps(told), client.entity], [["resumed"], [], [], entity]);
  assert.deepEqual([client.view.get(entity!, Purse).heard, fleet.sims.includes(holder), fleet.log.lines], [
    100,
    false,
    [],
  ]);
});

test("a sim that freezes, is replaced and wakes reaches no client and no checkpoint", async () => {
  for (const empties of [false, true]) {
    const { fleet, client, news, holder, messages, stored } = await start();
    const stale = fleet.hostOf().world;
    holder.freeze();
    await fleet.waitFor(() => news.length > 0);
    stale.spawn(Transform(), Purse({ owner: "ghost" }));
    const [frozenAt, owners] = [stale.tick, new Set<string>()];
    client.onEnter((entity) => owners.add(client.view.tryGet(entity, Purse)?.owner ?? ""));
    await fleet.wait(1);
    if (empties) fleet.outage({ empties })();
    holder.wake();
    await fleet.wait(4);
    assert.deepEqual([stale.tick, [...owners].sort(), holder.sim.worlds.size], [frozenAt, ["", "ada"], 0]);
    assert.deepEqual(messages(), ["another sim has taken this world over"]);
    await fleet.until(fleet.drain(fleet.holdersOf("main")[0]));
    await fleet.wait(2);
    assert.deepEqual([stored().persistent, fleet.hostOf().world.query(Purse).size], [true, 1]);
  }
});

test("a sim that freezes in the middle of a tick sends nothing of it, if its lease has run out", async () => {
  let freeze = () => {};
  const { fleet, ticks } = await start(cavesServer({ systems: [system("slow", () => freeze())] }), 1);
  const skipped = Promise.withResolvers<number>();
  freeze = () => (freeze = () => {}, fleet.clock.stall(2500), skipped.resolve(fleet.hostOf().world.tick));
  const tick = await fleet.until(skipped.promise);
  await fleet.wait(4);
  assert.deepEqual([ticks.includes(tick), ticks.at(-1)! > tick], [false, true]);
});

test("nor does one that freezes while a tick waits to be sent", async () => {
  const slowGame = { ...game, sendRate: 10 }, fleet = await Fleet.start(slowGame, cavesServer({}, slowGame), 1);
  const { client } = await fleet.join(), { world } = fleet.hostOf(), ticks: number[] = [];
  client.onTick((tick) => ticks.push(tick));
  do await fleet.clock.advance(10); while (world.tick % 3 !== 1);
  const { tick } = world;
  fleet.clock.stall(2500);
  await fleet.wait(4);
  assert.deepEqual([ticks.includes(tick), ticks.at(-1)! > tick], [false, true]);
});

test("through an outage the world waits, readiness fails, and play resumes intact with no tick replayed", async () => {
  for (const empties of [false, true]) {
    const { fleet, client, news, ticks, holder, stored } = await start();
    const { world, epoch } = fleet.hostOf();
    const end = fleet.outage({ empties });
    await fleet.wait(0.1);
    const pausedAt = world.tick;
    await fleet.wait(45);
    assert.deepEqual([world.tick, holder.sim.unreadyBecause, fleet.gateways[0].gateway.unreadyBecause], [
      pausedAt,
      "the sim cannot reach its bus",
      "the gateway cannot reach its bus",
    ]);
    end();
    assert.ok(await fleet.waitFor(() => client.view.tick > pausedAt + 5) < 1.5);
    assert.deepEqual([fleet.hostOf().world === world, fleet.hostOf().epoch > epoch], [true, empties]);
    assert.ok(news.every((how) => how === "resumed") && steps(ticks).every((step) => step > 0) && stored());
  }
});

test("a persistent world outlives every process for good, and any other for five minutes", async () => {
  const { fleet, client } = await start();
  const { client: caver } = await fleet.join({ world: "cave.a" });
  await fleet.wait(1.5);
  for (const name of ["main", "cave.a"]) fleet.hostOf(name).world.spawn(Charm({ readyAt: 7 }));
  await fleet.until(
    Promise.all([client.close(), ...[...fleet.sims, ...fleet.gateways].map((one) => fleet.drain(one))]),
  );
  await fleet.until(caver.close());
  await fleet.clock.advance(UNCLAIMED_MS + 1000);
  await fleet.until(fleet.addSim());
  await fleet.addGateway();
  await fleet.join({ world: "cave.a" });
  assert.deepEqual(["main", "cave.a"].map((name) => fleet.hostOf(name).world.query(Charm).size), [1, 0]);
});

test("a checkpoint that will not load is reported, and kept as it is until a sim can load it", async () => {
  const { fleet, holder, stored, messages } = await start(cavesServer({ worlds: ["main"] }), 1);
  fleet.hostOf().world.spawn(Charm());
  await fleet.until(fleet.drain(holder));
  const { bytes } = stored();
  const forgetful = await fleet.until(fleet.addSim(cavesServer({ worlds: ["main"], components: [] })));
  const reason = "the world's checkpoint does not load: see the sim's log";
  await assert.rejects(fleet.join(), { code: CloseCode.ServerError, reason });
  assert.deepEqual(messages(), ["the world's checkpoint does not load, and is kept as it is"]);
  assert.match(`${fleet.log.lines[0].err}`, /it has Charm: list that in the server's components, or raise its version/);
  forgetful.kill();
  await fleet.clock.advance(2 * UNCLAIMED_MS);
  assert.equal(stored().bytes, bytes);
  await fleet.until(fleet.addSim());
  assert.equal(fleet.hostOf().world.query(Charm).size, 1);
});

test("a checkpoint that is cut short or changed anywhere is never taken for a whole one", async () => {
  const { fleet, holder, stored } = await start(cavesServer(), 1);
  await fleet.until(fleet.drain(holder));
  const { bytes } = stored();
  for (let at = 0; at < bytes.length; at += 23) {
    for (const broken of [bytes.subarray(0, at), bytes.with(at, bytes[at] ^ 4)]) {
      Object.assign(stored(), { bytes: broken });
      const process = await fleet.until(fleet.addSim());
      assert.deepEqual([process.sim.worlds.size, stored().bytes], [0, broken], `at byte ${at}`);
      await fleet.until(fleet.drain(process));
    }
  }
});

test("a new schema closes old clients with update required, and their tokens still resume", async () => {
  const { fleet, client, holder } = await start(cavesServer(), 1);
  const Hat = component("Hat", { size: t.uint8() });
  const { name, components, messages, systems, input } = game;
  const next = defineGame({ name, components: [...components, Hat], messages, systems, input: input.fields });
  const migrated: number[] = [];
  const newer = await fleet.until(
    fleet.addSim(cavesServer({ version: 2, migrate: ({ gameVersion }) => migrated.push(gameVersion) }, next)),
  );
  await fleet.until(fleet.drain(holder));
  const { code, reason } = await fleet.until(client.closed);
  assert.equal(code, CloseCode.WrongSchema);
  assert.match(reason, /^update required: Hat/);
  Object.assign(fleet, { game: next });
  const { client: updated } = await fleet.join({ resume: client.resumeToken });
  assert.deepEqual([updated.view.get(updated.entity!, Purse).owner, migrated], ["ada", [0]]);

  await fleet.until(fleet.addSim());
  await fleet.until(fleet.drain(newer));
  await fleet.wait(5);
  assert.deepEqual(fleet.holdersOf("main"), [], "a world never moves to a lower version");
});

test("a checkpoint in format 1, with a player in it and another on the way out, opens whole", async () => {
  const path = `${ROOT}tests/fixtures/caves.v1.checkpoint`;
  if (Deno.env.get("WRITE_FIXTURE")) {
    const { fleet, holder, stored } = await start(cavesServer(), 1);
    await fleet.join({ name: "bo", auth: "bo" });
    const { world } = fleet.hostOf();
    const [ada, bo] = world.resource(Players).values();
    world.add(ada.entity!, Charm({ readyAt: 500, friend: ada.entity }));
    ada.viewer.queueUpdate(ada.entity!, Purse({ owner: "disguised" }));
    bo.moveTo("cave.a");
    fleet.delaysOf = () => [];
    await fleet.wait(0.5);
    await fleet.until(fleet.drain(holder));
    Deno.writeFileSync(path, stored().bytes, { createNew: true });
  }
  const fleet = new Fleet(game, cavesServer());
  const leaseId = { ...MAIN, holder: "old", epoch: (await fleet.hub.registry.claim(MAIN, "old", 0, 0))!.epoch };
  await fleet.hub.registry.save(leaseId, { bytes: Deno.readFileSync(path), serial: 1, version: 0, persistent: true });
  await fleet.hub.registry.release(leaseId, "kept");
  await fleet.until(fleet.addSim());
  await fleet.addGateway();
  const { world, roster } = fleet.hostOf();
  const { client } = await fleet.join({ resume: `main:${roster.sessions.get(1)!.secret}` });
  const { entity } = world.resource(Players).get(1)!;
  assert.deepEqual([world.read(entity!, Charm), world.get(entity!, Purse).owner], [
    { readyAt: 500, friend: entity },
    "ada",
  ]);
  assert.equal(client.view.get(client.entity!, Purse).owner, "disguised");
  await fleet.wait(1);
  assert.deepEqual([fleet.hostOf("cave.a").roster.ofUser("bo")?.name, fleet.log.lines], ["bo", []]);
});

test("a frame-sync world is handed over with the server's events for its next frame, and its clients stay in step", async () => {
  const war = warGame();
  const give = system("give", (world) => world.tick <= 90 && world.emit(Gift, { amount: 1 }));
  const fleet = await Fleet.start(war, defineServer(war, { systems: [give] }));
  const { client, news } = await fleet.join({ strategy: new FrameSyncStrategy() });
  await fleet.wait(1);
  await fleet.until(fleet.drain(fleet.holdersOf("main")[0]));
  await fleet.wait(4);
  assert.deepEqual([fleet.hostOf().world.resource(Tally).gifts, news, client.stats.mismatches], [90, ["resumed"], 0]);
});
