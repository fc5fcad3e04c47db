import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, message, Owner, Parent, system, t, worldKind } from "sightline";
import { CloseCode } from "sightline/client";
import {
  defineQueue,
  defineServer,
  defineWorld,
  MovesWithParent,
  moveTogether,
  onMessage,
  Players,
} from "sightline/server";
import { FrameSyncStrategy } from "sightline/sync";
import {
  Duel,
  duelServer,
  Label,
  label,
  labelsOf,
  refusalOf,
  Say,
  startDuels,
  startRecorded,
} from "../../support/duel.ts";

async function startParty(ofDuel = {}, ofServer = {}, size = 2) {
  const refusals = [];
  const onMoveRefused = (_, players, { code }) => refusals.push([players.map(({ name }) => name).join(), code]);
  const fleet = await startDuels(ofDuel, { onMoveRefused, ...ofServer }), clients = [];
  for (const name of ["ada", "bo", "cy"].slice(0, size)) clients.push((await fleet.join({ name })).client);
  await fleet.wait(1.1);
  const move = (to, ...more) => {
    const { world } = fleet.hostOf();
    return moveTogether(world, world.resource(Players).values(), to, ...more);
  };
  return { fleet, clients, refusals, move, places: () => clients.map(({ world }) => world) };
}

test("a party goes to a world with room for all, with its params, and arrives on one tick", async () => {
  const arrivals = [];
  const onArrive = (world, { joinParams }, from, group) => arrivals.push([world.tick, from, group.length, joinParams]);
  const { fleet, move, places, clients } = await startParty({ onArrive });
  await fleet.join({ world: Duel.joinOrCreate({ params: { map: "sand" } }) });
  assert.equal(
    move(Duel.joinOrCreate({ params: { map: "sand" }, joinParams: { team: 1 } }), ({ name }) => ({ skin: name })),
    true,
  );
  assert.equal(move("duel.*"), false);
  await fleet.waitFor(() => `${places()}` === "duel.2,duel.2", 1);
  const [[tick]] = arrivals;
  assert.deepEqual(arrivals, [[tick, "main", 2, { team: 1, skin: "ada" }], [tick, "main", 2, { team: 1, skin: "bo" }]]);
  assert.deepEqual([Duel.paramsOf(clients[0]).map, labelsOf(fleet.hostOf("duel.2").world)], ["sand", ["ada", "bo"]]);
});

test("a world that is full, locked, too small or not there refuses, and nobody has left", async () => {
  let isLocked = false, leaveCount = 0;
  const { fleet, move, places, refusals } = await startParty({ isLocked: () => isLocked }, {
    onLeave: () => void leaveCount++,
  });
  const { client: { world: name } } = await fleet.join({ world: Duel.create() });
  for (const to of [name, Duel.join(), Duel.join({ code: "BBBBBB" }), "main", () => (isLocked = true, name)]) {
    const count = refusals.length;
    move(typeof to === "function" ? to() : to);
    await fleet.waitFor(() => refusals.length > count, 0.5);
  }
  await fleet.join({ name: "cy" });
  move("duel.*");
  await fleet.wait(0.5);
  const { Full, NotFound, Refused, Locked } = CloseCode;
  assert.deepEqual(refusals, [...[Full, NotFound, NotFound, Refused, Locked].map((code) => ["ada,bo", code]), [
    "ada,bo,cy",
    Full,
  ]]);
  assert.deepEqual([places(), leaveCount], [["main", "main"], 0]);
  assert.throws(() => move(worldKind("mine.*").create()), /has no world "mine/);
  assert.throws(() => move("duel.*", () => ({ team: 9 })), /joinParams\.team cannot carry 9/);
});

test("seats that are kept for a party go to nobody else, and a lock after that does not stop it", async () => {
  let isLocked = false;
  const { fleet, move, places } = await startParty({ isLocked: () => isLocked });
  const [source] = fleet.holdersOf("main"), { save } = source.registry, slow = Promise.withResolvers();
  source.registry.save = (leaseId, write) =>
    leaseId.world === "main" ? slow.promise.then(() => save(leaseId, write)) : save(leaseId, write);
  move("duel.ours");
  await fleet.wait(0.5);
  assert.equal((await refusalOf(fleet, { world: Duel.join({ name: "duel.ours" }) }))[0], CloseCode.Full);
  isLocked = true;
  slow.resolve();
  await fleet.waitFor(() => `${places()}` === "duel.ours,duel.ours", 1);
});

test("a party whose seats were lost and taken comes back whole, into seats that were kept for it", async () => {
  const { fleet, move, places, refusals, clients } = await startParty({}, {
    worlds: [defineWorld("main", { maxPlayers: 2 })],
  });
  const [source] = fleet.holdersOf("main"), { save } = source.registry, slow = Promise.withResolvers();
  source.registry.save = (leaseId, write) => slow.promise.then(() => save(leaseId, write));
  move("duel.ours");
  await fleet.wait(0.5);
  assert.notEqual(fleet.holdersOf("duel.ours")[0], source);
  fleet.holdersOf("duel.ours")[0].kill();
  await fleet.until(fleet.addSim());
  await fleet.join({ name: "stranger", world: "duel.ours" });
  assert.equal((await refusalOf(fleet, {}))[0], CloseCode.Unavailable);
  slow.resolve();
  await fleet.wait(2);
  assert.deepEqual([refusals, places()], [[["ada,bo", CloseCode.Full]], ["main", "main"]]);
  assert.deepEqual(clients.map(({ confirmed }) => labelsOf(confirmed)), [["ada", "bo"], ["ada", "bo"]]);
  assert.deepEqual(labelsOf(fleet.hostOf("duel.ours").world), ["stranger"]);
});

test("if one of a party leaves before it has seats, the rest stay and are told", async () => {
  const { fleet, move, places, refusals } = await startParty({ maxPlayers: 3 }, {}, 3);
  move("duel.*");
  fleet.hostOf().roster.sessions.get(1).kick();
  await fleet.wait(1);
  assert.deepEqual([refusals, places().slice(1)], [[["bo,cy", CloseCode.Goodbye]], ["main", "main"]]);
});

test("whichever sim dies or stops, and whenever, a party ends in one world, once", async () => {
  const outcomes = new Set();
  for (const fault of ["kill source", "kill target", "drain source", "drain target"]) {
    for (let delayMs = 0; delayMs < 400; delayMs += 20) {
      const { fleet, move, places, clients } = await startParty();
      const [source] = fleet.holdersOf("main"),
        victim = fault.endsWith("source") ? source : fleet.sims.find((sim) => sim !== source);
      move(Duel.create({ private: true, params: { map: "sand" } }));
      await fleet.wait(delayMs / 1000);
      if (fault.startsWith("kill")) victim.kill();
      else void fleet.drain(victim);
      await fleet.wait(6);
      const [place] = places(),
        everyone = fleet.sims.flatMap(({ sim }) => [...sim.worlds.values()]).flatMap(({ world }) => labelsOf(world));
      assert.deepEqual([places(), everyone, clients.map(({ status }) => status)], [[place, place], ["ada", "bo"], [
        "connected",
        "connected",
      ]]);
      // Only a crash of the source can take it back to before it was asked.
      if (place !== "main" || fault !== "kill source") {
        assert.equal(Duel.paramsOf(clients[0]).map, "sand", `${fault} ${delayMs}`);
      }
      outcomes.add(place === "main");
    }
  }
  assert.equal(outcomes.size, 2);
});

test("marked children go along, with theirs, their owner and their references, and a replay has it all", async () => {
  const handlers = [onMessage(Say, (_, player, { text }) => player.moveTo(text === "kind" ? Duel.create() : text))];
  const onJoin = (world, { id }) => {
    const [self, pet, collar, hat, tree] = ["self", "pet", "collar", "hat", "tree"].map((text) => label(world, text));
    world.add(pet, Parent({ entity: self }), MovesWithParent(), Owner({ player: id }));
    world.add(collar, Parent({ entity: pet }));
    world.add(hat, Parent({ entity: self }));
    for (const [entity, friend] of [[self, pet], [pet, self], [collar, tree]]) world.get(entity, Label).friend = friend;
    return self;
  };
  const { harness, replays } = await startRecorded(duelServer({}, { handlers, onJoin }), { sims: 2 });
  const ada = await harness.join();
  for (const [text, others] of [["kind", []], ["main", ["tree"]]]) {
    const from = ada.client.world;
    ada.client.send(Say, { text });
    await harness.until(() => ada.client.world !== from);
    const world = harness.world(ada.client.world), textOf = (entity) => entity && world.get(entity, Label).text;
    const family = Array.from(world.query(Label), (entity) => [
      ...[entity, world.tryGet(entity, Parent)?.entity, world.get(entity, Label).friend].map(textOf),
      world.tryGet(entity, Owner)?.player === ada.player.id,
    ]);
    assert.deepEqual(family.sort(), [
      ["collar", "pet", null, false],
      ["pet", "self", "self", true],
      ["self", undefined, "pet", true],
      ...others.map((text) => [text, undefined, null, false]),
    ]);
  }
  assert.deepEqual(labelsOf((await replays()).main), ["collar", "pet", "self", "tree"]);
});

test("a portal may ask on every tick, and a refusal plays back", async () => {
  const portal = system("portal", (world) => {
    if (world.query(Label).size > 3) return;
    for (const player of world.resource(Players).values()) player.moveTo("duel.*");
  });
  const onMoveRefused = (world, [{ name }]) => void label(world, `${name} was refused`);
  const { harness, replays } = await startRecorded(
    duelServer({ maxPlayers: 1, maxWorlds: 1 }, {
      worlds: [defineWorld("main", { systems: [portal], onMoveRefused })],
    }),
  );
  const [ada, bo] = [await harness.join({ name: "ada" }), await harness.join({ name: "bo" })];
  assert.deepEqual(labelsOf((await replays()).main), ["bo", ...Array(3).fill("bo was refused")]);
  assert.deepEqual([ada.client.world, bo.client.world], ["duel.1", "main"]);
});

test("a frame-sync game has parties, a queue and params, and no client parts from the referee", async () => {
  const Battle = worldKind("battle.*", { params: { speed: t.uint8() }, joinParams: { team: t.uint8() } });
  const Unit = component("Unit", { team: t.uint8(), x: t.uint32() }), Ready = message("Ready");
  const march = Battle.system("march", (world, { speed }) => {
    for (const unit of world.query(Unit)) world.get(unit, Unit).x += speed;
  });
  const war = defineGame({
    ...{ name: "war", components: [Unit], messages: [Ready], systems: [march] },
    frameSync: {
      onJoin: (world, player) => Battle.has(world.name) ? world.spawn(Unit(Battle.joinParamsOf(player))) : null,
    },
  });
  const server = defineServer(war, {
    worlds: [
      defineWorld("main", {
        handlers: [onMessage(Ready, (world) => moveTogether(world, world.resource(Players).values(), "queue"))],
      }),
      defineQueue("queue", {
        teamSize: 2,
        match: () => Battle.create({ params: { speed: 3 } }),
        joinParams: (_, team) => ({ team: team + 1 }),
      }),
      defineWorld(Battle),
    ],
  });
  const { harness, replays } = await startRecorded(server, { sims: 2 }, war), clients = [], desyncs = [];
  for (
    const [world, mode] of [["main", "lockstep"], ["main", "rollback"], ["queue", "rollback"], ["queue", "lockstep"]]
  ) {
    const strategy = new FrameSyncStrategy({ mode, onDesync: (desync) => desyncs.push(desync) });
    clients.push((await harness.join({ world, strategy, network: { roundTripMs: 60 } })).client);
  }
  await harness.tick(40);
  clients[0].send(Ready);
  await harness.until(() => clients.every(({ world }) => Battle.has(world)));
  clients.push(
    (await harness.join({ world: Battle.join({ joinParams: { team: 7 } }), strategy: new FrameSyncStrategy() })).client,
  );
  await replays();
  const units = clients.map(({ view, entity }) => view.read(entity, Unit));
  assert.deepEqual(units.map(({ team }) => team), [2, 2, 1, 1, 7]);
  assert.ok(units.every(({ x }) => x > 100 && x % 3 === 0));
  assert.deepEqual([desyncs, clients.map(({ stats }) => [stats.checks > 1, stats.mismatches])], [
    [],
    Array(5).fill([true, 0]),
  ]);
});
