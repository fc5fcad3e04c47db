import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, t } from "sightline";
import { CloseCode } from "sightline/client";
import { deleteWorld, fencingToken } from "sightline/server";
import { delay } from "../../../shared/clock.ts";
import { cavesServer, Charm, Count, game, Purse, Travel } from "../../support/caves.ts";
import { Fleet } from "../../support/fleet.ts";

type Caves = Fleet<typeof game.input.fields>;

const messagesOf = (fleet: Caves) => [...new Set(fleet.log.lines.map(({ message }) => message))];
const recordOf = (fleet: Caves, world = "main") => fleet.hub.registry.records.get(`caves:${world}`);
const namesIn = (fleet: Caves, world = "main") =>
  Array.from(fleet.hostOf(world).roster.sessions.values(), ({ name }) => name);
const Hat = component("Hat", { size: t.uint8() });
const { name, components, messages, systems, input } = game;
const gameWithHats = defineGame({ name, components: [...components, Hat], messages, systems, input: input.fields });

test("when Redis comes back from an old snapshot, newcomers get in and the world is saved again", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  const previous = await fleet.join({ name: "previous", world: "cave.1" });
  await fleet.wait(2);
  const snapshot = structuredClone(fleet.hub.registry.records);
  await fleet.until(previous.client.close());
  await fleet.wait(3);
  const { client, news } = await fleet.join({ name: "current", world: "cave.1" });
  const { epoch } = fleet.hostOf("cave.1");
  const end = fleet.outage({ restores: snapshot });
  await fleet.wait(1);
  end();
  await fleet.wait(2);
  await fleet.join({ name: "newcomer", world: "cave.1" });
  assert.ok(fleet.hostOf("cave.1").epoch > epoch);
  await fleet.until(fleet.addSim());
  assert.equal(await fleet.until(fleet.drain(fleet.sims[0])), true);
  await fleet.wait(3);
  assert.deepEqual([namesIn(fleet, "cave.1"), client.status], [["current", "newcomer"], "connected"]);
  assert.deepEqual(news.filter((how) => how !== "resumed"), []);
});

test("with an old snapshot and a dead sim too, whichever it is, each player who had just moved is there once", async () => {
  const worlds = ["main", "cave.a", "cave.b", "cave.c"];
  for (let seed = 1; seed <= 24; seed++) {
    const fleet = await Fleet.start(game, cavesServer(), 2 + seed % 2, 1, seed);
    const pick = <T>(items: T[]) => items[Math.floor(fleet.random() * items.length)];
    const seats = [];
    for (const name of "abcdef") seats.push(await fleet.join({ name, world: pick(worlds.slice(0, 3)) }));
    await fleet.wait(1.2);
    let snapshot;
    for (let step = 0; step < 20; step++) {
      if (step === 4) snapshot = structuredClone(fleet.hub.registry.records);
      pick(seats).client.send(Travel, { to: pick(worlds) });
      await fleet.wait(0.05 + fleet.random() * 0.4);
    }
    const end = fleet.outage({ restores: snapshot });
    pick(fleet.sims).kill();
    await fleet.wait(1);
    end();
    await fleet.wait(6);
    // One that nobody has asked for yet may have a player who is elsewhere.
    for (const world of worlds) await fleet.join({ world });
    const names = worlds.flatMap((world) => namesIn(fleet, world)).sort().join("");
    const lost = seats.filter(({ client, news }) => client.status !== "connected" || news.includes("rejoined"));
    assert.deepEqual([seed, names, lost.length], [seed, "abcdef", 0]);
  }
});

test("a flush with no disconnect never starts a running world afresh, whenever it falls", async () => {
  for (let ms = 0; ms < 500; ms += 31) {
    let starts = 0;
    const fleet = new Fleet(game, cavesServer({ onStart: () => void starts++ }), ms);
    await fleet.until(fleet.addSim());
    await fleet.wait(0.25);
    await fleet.until(fleet.addSim());
    await fleet.addGateway();
    const { news } = await fleet.join({ name: "ada" });
    await fleet.wait(1 + ms / 1000);
    fleet.hub.registry.forgetAll();
    await fleet.join({ name: "bo" });
    await fleet.wait(3);
    assert.deepEqual([ms, starts, namesIn(fleet), news.includes("rejoined")], [ms, 1, ["ada", "bo"], false]);
    assert.ok(recordOf(fleet)!.checkpoint);
  }
});

test("nor does a sim that starts just after a flush", async () => {
  let starts = 0;
  const fleet = await Fleet.start(game, cavesServer({ onStart: () => void starts++ }), 1, 1);
  fleet.flush();
  await fleet.until(fleet.addSim());
  assert.deepEqual([starts, fleet.holdersOf("main")], [1, [fleet.sims[0]]]);
});

test("if the holder is held up meanwhile, it gets its world back while its lease is good", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  fleet.hostOf().world.spawn(Charm());
  fleet.sims[0].freeze();
  fleet.flush();
  await fleet.until(fleet.addSim());
  assert.equal(fleet.holdersOf("main").length, 2);
  fleet.sims[0].wake();
  await fleet.wait(2);
  assert.ok(fleet.hostOf().world.query(Charm).first());
});

test("a sim that was replaced, and wakes just after a flush, does not run its world again", async () => {
  const fleet = await Fleet.start(game, cavesServer());
  const [old] = fleet.holdersOf("main"), { world } = fleet.hostOf(), { tick } = world;
  old.freeze();
  await fleet.wait(4);
  fleet.flush();
  old.wake();
  await fleet.wait(2);
  assert.deepEqual([world.tick, fleet.holdersOf("main").length, fleet.holdersOf("main").includes(old)], [
    tick,
    1,
    false,
  ]);
});

test("after an outage that lost a lease and no advert, its holder gets time to come back", async () => {
  let starts = 0;
  const fleet = await Fleet.start(game, cavesServer({ onStart: () => void starts++ }));
  const [end, endHolders] = [fleet.outage(), fleet.holdersOf("main")[0].cutOff()];
  fleet.hub.registry.records.clear();
  end();
  await fleet.wait(1.9);
  endHolders();
  await fleet.wait(2);
  assert.equal(starts, 1);
});

test("a player who moved into a world that has ended since is not brought back by an outage", async () => {
  const fleet = await Fleet.start(game, cavesServer());
  const { client } = await fleet.join({ name: "ada" });
  client.send(Travel, { to: "cave.a" });
  await fleet.wait(2);
  await fleet.until(client.close());
  await fleet.wait(30);
  assert.deepEqual(fleet.holdersOf("cave.a"), []);
  fleet.outage()();
  await fleet.join({ name: "bo", world: "cave.a" });
  assert.deepEqual(namesIn(fleet, "cave.a"), ["bo"]);
});

test("a room whose checkpoint will not load is kept, and matchmaking goes round it", async () => {
  const fleet = await Fleet.start(game, cavesServer({ components: [] }), 2, 1);
  await fleet.join({ world: "cave.*" });
  fleet.hostOf("cave.1").world.spawn(Charm());
  await fleet.until(fleet.drain(fleet.holdersOf("cave.1")[0]));
  await fleet.wait(2);
  assert.equal((await fleet.join({ world: "cave.*" })).client.world, "cave.2");
  await assert.rejects(fleet.join({ world: "cave.1" }), { code: CloseCode.ServerError, reason: /does not load/ });
  assert.ok(recordOf(fleet, "cave.1")!.checkpoint);
});

test("a world that hung a sim is left alone by the rest, until another version comes", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  await fleet.join({ name: "ada", world: "cave.*" });
  const { client } = await fleet.join();
  await fleet.until(fleet.addSim());
  await fleet.wait(1.2);
  fleet.sims[0].kill();
  await fleet.hub.registry.setAside({ game: "caves", world: "cave.1" }, 0, 15_000);
  await fleet.wait(10);
  assert.deepEqual([client.status, fleet.holdersOf("cave.1").length, messagesOf(fleet)], ["connected", 0, []]);
  await fleet.hub.registry.setAside({ game: "caves", world: "cave.1" }, 0, Infinity);
  await fleet.wait(1);
  assert.equal((await fleet.join({ world: "cave.*" })).client.world, "cave.2");
  await assert.rejects(fleet.join({ world: "cave.1" }), { code: CloseCode.ServerError, reason: /is set aside/ });
  await fleet.until(fleet.addSim(cavesServer({ version: 1 })));
  await fleet.wait(1);
  await fleet.join({ name: "bo", world: "cave.1" });
  assert.deepEqual(namesIn(fleet, "cave.1"), ["ada", "bo"]);
});

test("during a release, each client is matched into a room of its own schema", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  await fleet.join({ world: "cave.*" });
  await fleet.until(fleet.addSim(cavesServer({ version: 2 }, gameWithHats)));
  await fleet.wait(1);
  const worlds = [];
  for (const game of [gameWithHats, fleet.game, gameWithHats]) {
    worlds.push((await Object.assign(fleet, { game }).join({ world: "cave.*" })).client.world);
  }
  assert.deepEqual(worlds, ["cave.2", "cave.1", "cave.2"]);
});

for (const ending of ["its players leave", "its time is up"]) {
  test(`a sim that drains plays a match on, and offers it to nobody, until ${ending}`, async () => {
    const fleet = await Fleet.start(game, cavesServer({ worlds: { "cave.*": { drainSeconds: 60 } } }), 1, 1);
    const { client, news } = await fleet.join({ name: "ada", world: "cave.*" });
    await fleet.until(fleet.addSim());
    // Its adverts still show room.
    const [old] = fleet.sims, { advertise } = old.registry;
    old.registry.advertise = (game, advert) =>
      advertise(game, { ...advert, load: 99, offers: [["cave.*", 9]], worlds: [["cave.1", 9]] });
    const drained = fleet.drain(old);

    assert.equal((await fleet.join({ world: "cave.*" })).client.world, "cave.2");
    await fleet.wait(30);
    assert.deepEqual([fleet.holdersOf("cave.1"), news], [[old], []]);
    if (ending === "its players leave") void client.close();
    const seconds = await fleet.waitFor(() => old.state === "dead");
    assert.equal(await drained, true);
    await fleet.wait(2);
    if (ending === "its players leave") {
      assert.deepEqual([seconds < 1, recordOf(fleet, "cave.1")!.checkpoint], [true, undefined]);
    } else assert.deepEqual([seconds > 29, namesIn(fleet, "cave.1"), news], [true, ["ada"], ["resumed"]]);
  });
}

test("an older sim says why it cannot take a world, and takes it when told to go back", async () => {
  const fleet = await Fleet.start(game, cavesServer({ version: 2, components: [Charm, Hat] }), 1, 1);
  const { client } = await fleet.join({ name: "ada" });
  await fleet.join({ world: "cave.*" });
  fleet.hostOf().world.spawn(Hat());
  const older = await fleet.until(fleet.addSim(cavesServer({ version: 1 })));
  await fleet.until(fleet.drain(fleet.sims[0]));
  await fleet.wait(2);
  assert.match(older.sim.unreadyBecause!, /main was saved by version 2/);
  assert.match(messagesOf(fleet).join(), /ROLLBACK_FROM/);
  await assert.rejects(fleet.join({ reconnectSeconds: 0 }), {
    code: CloseCode.Unavailable,
    reason: /saved by version 2/,
  });
  assert.equal((await fleet.join({ world: "cave.*" })).client.world, "cave.2");

  await fleet.until(fleet.addSim(cavesServer({ version: 1 }), 2));
  await fleet.wait(3);
  assert.deepEqual([namesIn(fleet), client.status, older.sim.unreadyBecause], [["ada"], "connected", undefined]);
  assert.equal(recordOf(fleet)!.checkpoint!.version, 1);
  assert.match(`${fleet.log.lines.find(({ message }) => /dropped data/.test(`${message}`))!.err}`, /Hat/);
});

test("a world that Redis will not save shows in the log, in readiness and in how its sim ends", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  const [{ sim }] = fleet.sims, { registry } = fleet.sims[0], { save } = registry;
  const refuse = () => Promise.reject(new Error("OOM"));
  registry.save = refuse;
  await fleet.wait(13);
  assert.deepEqual(messagesOf(fleet), ["Redis did not take the world's checkpoint", "the world is not being saved"]);
  assert.equal(sim.unreadyBecause, "world main is not being saved");
  registry.save = save;
  await fleet.wait(1);
  assert.equal(sim.unreadyBecause, undefined);
  registry.save = refuse;
  assert.equal(await fleet.until(fleet.drain(fleet.sims[0])), false);
});

for (const cause of ["the kind is at its limit", "the world cannot be saved"]) {
  test(`a move is called off, and the player plays on, if ${cause}`, async () => {
    const arrivals: string[] = [];
    const worlds = { main: {}, "cave.*": { maxWorlds: cause === "the kind is at its limit" ? 1 : 2 } };
    const fleet = await Fleet.start(
      game,
      cavesServer({ worlds, onArrive: (world, _, from) => void arrivals.push(`${from} to ${world.name}`) }),
    );
    await fleet.join({ world: "cave.a" });
    const { client, news } = await fleet.join({ name: "ada" });
    if (cause === "the world cannot be saved") fleet.holdersOf("main")[0].registry.save = () => Promise.resolve(false);
    client.send(Travel, { to: "cave.b" });
    await fleet.wait(0.1);
    client.send(Count, { n: 1 });
    await fleet.wait(9);
    assert.deepEqual([arrivals, news, namesIn(fleet), fleet.holdersOf("cave.b")], [
      ["main to main"],
      ["moved"],
      ["ada"],
      [],
    ]);
    assert.equal(client.confirmed.get(client.entity!, Purse).heard, 1);
    assert.ok(messagesOf(fleet).includes("a move was called off"));
  });
}

test("nor is a player sent into a world that is not being saved", async () => {
  const fleet = await Fleet.start(game, cavesServer());
  const { client, news } = await fleet.join({ name: "ada" });
  await fleet.wait(1);
  await fleet.join({ world: "cave.a" });
  assert.notEqual(fleet.holdersOf("cave.a")[0], fleet.holdersOf("main")[0]);
  fleet.holdersOf("cave.a")[0].registry.save = () => Promise.resolve(false);
  await fleet.wait(13);
  client.send(Travel, { to: "cave.a" });
  await fleet.wait(1);
  assert.deepEqual([news, namesIn(fleet)], [["moved"], ["ada"]]);
});

test("players who move at once start no more worlds than the limit", async () => {
  const fleet = await Fleet.start(game, cavesServer({ worlds: { main: {}, "cave.*": { maxWorlds: 3 } } }));
  const clients = [];
  for (let i = 0; i < 8; i++) clients.push((await fleet.join()).client);
  clients.forEach((client, i) => client.send(Travel, { to: `cave.${i}` }));
  await fleet.wait(3);
  assert.equal(clients.filter(({ world }) => world !== "main").length, 3);
  assert.ok(clients.every(({ status }) => status === "connected"));
});

for (const fault of ["a handover", "a crash"]) {
  test(`a goodbye is heard once, wherever in ${fault} it falls`, async () => {
    for (let ms = fault === "a crash" ? 0 : -8; ms <= 40; ms += 4) {
      const events: string[] = [];
      const server = cavesServer({
        beforeJoin: () => events.push("join"),
        onLeave: (_, __, why) => void events.push(why),
      });
      const fleet = await Fleet.start(game, server, 2, 1);
      fleet.registryDelayMs = () => 5;
      const { client } = await fleet.join();
      await fleet.wait(1.2);
      const [holder] = fleet.holdersOf("main");
      fleet.clock.after(20 + ms, () => client.close());
      fleet.clock.after(20, () => fault === "a crash" ? holder.kill() : fleet.drain(holder));
      await fleet.wait(4);
      assert.deepEqual([ms, events, namesIn(fleet)], [ms, ["join", "goodbye"], []]);
    }
  });
}

test("a goodbye whose answer is lost makes no new player", async () => {
  let joins = 0;
  const fleet = await Fleet.start(game, cavesServer({ beforeJoin: () => joins++ }), 1, 1);
  const { client } = await fleet.join();
  fleet.delaysOf = (stream) => stream.startsWith("gateway") ? [] : [1];
  void client.close();
  await fleet.wait(0.1);
  fleet.delaysOf = () => [1];
  await fleet.wait(3);
  assert.deepEqual([joins, namesIn(fleet)], [1, []]);
});

test("fencing tokens rise through a takeover, and the sim that was replaced gets lower ones", async () => {
  const fleet = await Fleet.start(game, cavesServer());
  const { world } = fleet.hostOf();
  const tokens = [fencingToken(world), fencingToken(world)];
  fleet.holdersOf("main")[0].kill();
  await fleet.wait(4);
  const newest = fencingToken(fleet.hostOf().world);
  tokens.push(fencingToken(world), newest);
  assert.ok(tokens.every((token, i) => Number.isSafeInteger(token) && token > (tokens[i - 1] ?? 0)), `${tokens}`);
});

test("the last sim to stop runs onLeave, waits for async hooks, and still leaves its players to the next", async () => {
  const done: string[] = [];
  const slowly = (what: string) => delay(fleet.clock, 1000).then(() => done.push(what));
  const server = cavesServer({ onLeave: (_, __, why) => slowly(why), onStop: () => slowly("stop") });
  const fleet: Caves = await Fleet.start(game, server, 2, 1);
  const { news } = await fleet.join({ name: "ada" });
  for (const expected of [["stop"], ["shutdown", "stop"]]) {
    assert.equal(await fleet.until(fleet.drain(fleet.holdersOf("main")[0])), true);
    assert.deepEqual(done.splice(0), expected);
    await fleet.wait(2);
  }
  await fleet.until(fleet.addSim());
  await fleet.wait(2);
  assert.deepEqual([namesIn(fleet), news], [["ada"], ["resumed", "resumed"]]);
});

test("a hook that never finishes holds a sim up for a bounded time, and is reported", async () => {
  const fleet = await Fleet.start(game, cavesServer({ onStop: () => new Promise(() => {}) }), 1, 1);
  assert.equal(await fleet.until(fleet.drain(fleet.sims[0])), false);
  assert.deepEqual(messagesOf(fleet), ["stopped waiting for hooks that have not finished"]);
});

test("a kind stores only so many worlds, and deleting one frees its place", async () => {
  const worlds = { "cave.*": { persistent: true, maxStoredWorlds: 2, idleSeconds: 1 } };
  const fleet = await Fleet.start(game, cavesServer({ worlds }));
  for (const world of ["cave.a", "cave.b"]) await fleet.until((await fleet.join({ world })).client.close());
  await fleet.wait(3);
  await assert.rejects(fleet.join({ world: "cave.c", reconnectSeconds: 0 }), {
    reason: /2 worlds .* are stored already/,
  });
  const { client } = await fleet.join({ world: "cave.a" });
  deleteWorld(fleet.hostOf("cave.a").world);
  await fleet.wait(1);
  assert.deepEqual([client.status, recordOf(fleet, "cave.a")!.checkpoint], ["closed", undefined]);
  await fleet.join({ world: "cave.c" });
});

test("a deleted world that waits for a player on the way out is still deleted after a handover", async () => {
  const fleet = await Fleet.start(game, cavesServer({ worlds: { main: {}, "cave.*": { persistent: true } } }));
  const { client } = await fleet.join({ name: "ada", world: "cave.a" });
  client.send(Travel, { to: "main" });
  await fleet.wait(1);
  deleteWorld(fleet.hostOf("cave.a").world);
  await fleet.until(fleet.drain(fleet.holdersOf("cave.a")[0]));
  fleet.dial({ world: "cave.a" });
  await fleet.wait(60);
  assert.deepEqual([namesIn(fleet), recordOf(fleet, "cave.a")?.checkpoint], [["ada"], undefined]);
});
