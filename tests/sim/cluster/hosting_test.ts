import assert from "node:assert/strict";
import { test } from "node:test";
import { component, t } from "sightline";
import { CloseCode } from "sightline/client";
import { Players } from "sightline/server";
import { STOPPED_MS } from "../../../shared/service/bus/registry.ts";
import { cavesServer, Charm, game, Purse, Travel } from "../../support/caves.ts";
import { Fleet } from "../../support/fleet.ts";

const worldsOf = (fleet: Pick<Fleet, "sims">) => fleet.sims.map(({ sim }) => [...sim.worlds.keys()].sort());

function whereIs(fleet: Pick<Fleet, "sims">, name: string) {
  return fleet.sims.flatMap(({ sim }) => [...sim.worlds.values()]).flatMap(({ world }) =>
    [...world.query(Purse)].filter((entity) => world.get(entity, Purse).owner === name).map(() => world.name)
  );
}

test("two players who ask for a new world at once, through different gateways, get one world", async () => {
  for (let seed = 1; seed <= 10; seed++) {
    for (const world of ["cave.new", "cave.*"]) {
      const fleet = await Fleet.start(game, cavesServer(), 3, 2, seed);
      fleet.registryDelayMs = () => fleet.random() * 20;
      const dials = fleet.gateways.map((gateway) => fleet.dial({ world, gateway }).connecting);
      const clients = await fleet.until(Promise.all(dials));
      assert.equal(fleet.hostOf(clients[0].world).roster.sessions.size, 2);
    }
  }
});

test("worlds start on the least loaded sim, and stop when empty with nothing left behind", async () => {
  const stops: string[] = [];
  const fleet = await Fleet.start(game, cavesServer({ onStop: ({ name }) => stops.push(name) }));
  for (let i = 0; i < 4; i++) await fleet.join();
  await fleet.wait(1);
  const seats = [await fleet.join({ world: "cave.a" }), await fleet.join({ world: "cave.b" })];
  assert.deepEqual(worldsOf(fleet), [["main"], ["cave.a", "cave.b"]]);
  for (const { client } of seats) await fleet.until(client.close());
  await fleet.wait(1.2);
  assert.deepEqual([worldsOf(fleet), stops], [[["main"], []], ["cave.a", "cave.b"]]);
  const expiries = [...fleet.hub.registry.records.values()].map(({ expiresAtMs }) => expiresAtMs - fleet.clock.now());
  assert.deepEqual(expiries.map((ms) => ms <= STOPPED_MS), [false, true, true]);
});

test("those who ask for any world fill each in turn, up to the game's limits", async () => {
  const fleet = await Fleet.start(game, cavesServer({ worlds: { "duel.*": { maxPlayers: 2, maxWorlds: 3 } } }));
  const dials = Array.from({ length: 6 }, () => fleet.dial({ world: "duel.*" }).connecting);
  const clients = await fleet.until(Promise.all(dials));
  assert.deepEqual(clients.map(({ world }) => world).sort(), [1, 1, 2, 2, 3, 3].map((n) => `duel.${n}`));
  const reason = "all 3 worlds of the kind duel.* are running";
  for (const world of ["duel.*", "duel.mine"]) {
    await assert.rejects(fleet.join({ world }), { code: CloseCode.Unavailable, reason });
  }
  await assert.rejects(fleet.join({ world: "duel.1" }), { reason: "the world is full: 2 players" });
  await fleet.until(clients[0].close());
  await fleet.wait(1);
  assert.equal((await fleet.join({ world: "duel.*" })).client.world, clients[0].world);
});

test("a world that the game has closed takes only those who name it", async () => {
  const fleet = await Fleet.start(game, cavesServer({ isOpen: (world) => world.resource(Players).size === 0 }));
  const join = async (world: string) => (await fleet.join({ world })).client.world;
  assert.deepEqual([await join("cave.*"), await join("cave.*"), await join("cave.1")], ["cave.1", "cave.2", "cave.1"]);
});

test("a player moves to a world on another sim over the same socket, with its components", async () => {
  const hooks: string[] = [];
  const fleet = await Fleet.start(
    game,
    cavesServer({
      onLeave: (world, _, reason) => hooks.push(`${reason} out of ${world.name}`),
      onArrive: (world, { user }, from) => hooks.push(`${user} into ${world.name} from ${from}`),
    }),
  );
  await fleet.wait(5);
  const { client, news } = await fleet.join({ name: "ada", auth: "ada" });
  const { world: town } = fleet.hostOf();
  const player = town.resource(Players).get(1)!;
  town.add(player.entity!, Charm({ readyAt: town.tick + 301, friend: town.query().first() }));
  assert.throws(() => player.moveTo("moon"), /Cannot move a player to "moon": name one world among main, cave.\*/);
  assert.throws(() => player.moveTo("mine.*"), /has no world "mine.\*": it has main, cave.\*/);
  player.moveTo("cave.a");
  await fleet.waitFor(() => news.length > 0);
  assert.deepEqual([news, client.world, whereIs(fleet, "ada")], [["moved"], "cave.a", ["cave.a"]]);
  assert.deepEqual([worldsOf(fleet), hooks], [[["main"], ["cave.a"]], [
    "moved out of main",
    "ada into cave.a from main",
  ]]);
  const { world: cave } = fleet.hostOf("cave.a");
  assert.deepEqual(cave.read(cave.query(Charm).first()!, Charm), { readyAt: 300, friend: null });
  assert.equal(client.view.get(client.entity!, Purse).owner, "ada");
});

test("whichever sim dies, at whatever moment of a move, the player is in exactly one world", async () => {
  const endings = new Set<string>();
  for (const victim of [0, 1]) {
    for (let afterMs = 0; afterMs < 400; afterMs += 15) {
      const fleet = await Fleet.start(game, cavesServer());
      const { client, news } = await fleet.join({ name: "ada" });
      await fleet.wait(1.1);
      client.send(Travel, { to: "cave.a" });
      await fleet.clock.advance(afterMs);
      fleet.sims[victim].kill();
      await fleet.wait(6);
      assert.deepEqual(whereIs(fleet, "ada"), [client.world], `sim ${victim} died after ${afterMs} ms`);
      assert.ok(!news.includes("rejoined") && !news.includes("dropped"));
      assert.ok(fleet.hostOf(client.world).world.tick - client.view.tick < 2);
      endings.add(client.world);
    }
  }
  assert.equal(endings.size, 2);
});

test("a move between versions is migrated on the way up, and waits on the way down", async () => {
  const [Old, New] = [component("Bank", { gold: t.uint32() }), component("Bank", { coins: t.uint32() })];
  const fleet = await Fleet.start(game, cavesServer({ components: [Old, Charm] }), 1);
  const [old, { client }] = [fleet.sims[0], await fleet.join({ name: "ada" })];
  const { world: town } = fleet.hostOf();
  town.add(town.query(Purse).first()!, Old({ gold: 500 }), Charm());
  await fleet.until(fleet.addSim(cavesServer({
    version: 1,
    components: [New],
    migrate({ entities }) {
      for (const held of entities.values()) if (held.has("Bank")) held.set("Bank", { coins: held.get("Bank")!.gold });
    },
  })));
  for (const to of ["cave.a", "main"]) {
    client.send(Travel, { to });
    await fleet.wait(2);
  }
  assert.deepEqual(whereIs(fleet, "ada"), []);
  await fleet.until(fleet.drain(old));
  await fleet.waitFor(() => client.world === "main");
  const { world } = fleet.hostOf();
  assert.deepEqual([world.read(world.query(Purse).first()!, New), fleet.log.lines], [{ coins: 500 }, []]);
});

test("a player who is sent straight back is told of a move, and one moved while away resumes on its return", async () => {
  const resumed: string[] = [];
  const fleet = await Fleet.start(
    game,
    cavesServer({
      onArrive: ({ name }, player, from) => name === "cave.locked" && player.moveTo(from),
      onResume: ({ name }) => resumed.push(name),
    }),
    1,
    1,
  );
  const { client, news } = await fleet.join();
  client.send(Travel, { to: "cave.locked" });
  await fleet.wait(3);
  assert.deepEqual([client.world, news], ["main", ["moved"]]);

  await fleet.until(fleet.drain(fleet.gateways[0]));
  await fleet.wait(1);
  fleet.hostOf().world.resource(Players).get(client.playerId)!.moveTo("cave.a");
  await fleet.wait(1);
  await fleet.addGateway();
  await fleet.waitFor(() => client.world === "cave.a");
  assert.deepEqual(resumed, ["cave.a"]);
});

test("a client whose player is gone gets round neither a closed world nor the limit on worlds", async () => {
  const fleet = await Fleet.start(
    game,
    cavesServer({
      graceSeconds: 1,
      isOpen: ({ name, tick }) => name !== "duel.1" || tick < 30,
      worlds: { "duel.*": { idleSeconds: 60 }, "cave.*": { persistent: true, maxWorlds: 1, idleSeconds: 1 } },
    }),
    1,
    1,
  );
  const [{ client, news }, caver] = [await fleet.join({ world: "duel.*" }), await fleet.join({ world: "cave.a" })];
  await fleet.until(caver.client.close());
  await fleet.until(fleet.drain(fleet.gateways[0]));
  await fleet.wait(4);
  await fleet.addGateway();
  await fleet.waitFor(() => news.includes("rejoined"));
  assert.equal(client.world, "duel.2");
  await fleet.join({ world: "cave.b" });
  await assert.rejects(fleet.join({ resume: caver.client.resumeToken }), { code: CloseCode.Unavailable });
});

test("a goodbye at any moment of a move ends the stay, with no grace period", async () => {
  for (let afterMs = 0; afterMs < 300; afterMs += 10) {
    const fleet = await Fleet.start(game, cavesServer());
    const { client } = await fleet.join({ name: "ada" });
    client.send(Travel, { to: "cave.a" });
    await fleet.clock.advance(afterMs);
    await fleet.until(client.close());
    await fleet.wait(1);
    assert.deepEqual(whereIs(fleet, "ada"), [], `after ${afterMs} ms`);
  }
});
