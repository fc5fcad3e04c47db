import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, resource, system, t, Transform, worldKind } from "sightline";
import { CloseCode } from "sightline/client";
import { defineServer, defineWorld, JoinRefused, onMessage } from "sightline/server";
import { startHarness } from "sightline/testing";
import {
  Duel,
  duelServer,
  game,
  label,
  labelsOf,
  refusalOf,
  Say,
  startDuels,
  startRecorded,
} from "../../support/duel.ts";

test("params reach onStart, beforeJoin, onJoin and the client, and survive a crash and a replay", async () => {
  const asked = [];
  const { harness, replays } = await startRecorded(duelServer({
    onStart: (world, { map }) => void label(world, `start ${map}`),
    beforeJoin: ({ joinParams }, _, params) => (asked.push([joinParams, params]), "loaded"),
    onJoin: (world, { joinParams }, loaded, { skill }) => label(world, `${joinParams.skin} ${loaded} ${skill}`),
    handlers: [
      onMessage(Say, (world, player) => label(world, `${Duel.paramsOf(world).map} ${Duel.joinParamsOf(player).team}`)),
    ],
  }));
  const params = { map: "sand", skill: 7, title: "" };
  const ada = await harness.join({
    world: Duel.create({ params: { map: "sand", skill: 7 }, joinParams: { team: 2, skin: "a" } }),
  });
  const name = ada.client.world;
  await harness.join({ world: Duel.join({ name, joinParams: { skin: "b" } }) });
  assert.deepEqual(asked, [[{ team: 2, skin: "a" }, params], [{ team: 0, skin: "b" }, params]]);
  await harness.tick(40);
  await harness.crash(name);
  ada.client.send(Say);
  await harness.tick(3);
  const labels = ["a loaded 7", "b loaded 7", "sand 2", "start sand"];
  assert.deepEqual([Duel.paramsOf(ada.client), labelsOf(harness.world(name))], [params, labels]);
  assert.deepEqual(labelsOf((await replays())[name]), labels);
  assert.throws(() => Duel.paramsOf(harness.world()), /World main is not of the kind duel\.\*/);
});

test("a stored world's beforeJoin is told that world's params, and not those of the search", async () => {
  const maps = [];
  const fleet = await startDuels({
    persistent: true,
    idleSeconds: 1,
    beforeJoin: (_, __, { map }) => void maps.push(map),
  });
  for (const map of ["sand", "ice"]) {
    const { client } = await fleet.join({ world: Duel.joinOrCreate({ name: "duel.ours", params: { map } }) });
    await fleet.until(client.close());
    await fleet.waitFor(() => fleet.holdersOf("duel.ours").length === 0);
  }
  assert.deepEqual(maps, ["sand", "sand"]);
});

test("if another makes the world while beforeJoin waits, the game is asked again about that one", async () => {
  const asked = [];
  const fleet = await startDuels({
    async beforeJoin({ name }, _, { map }) {
      asked.push(`${name} ${map}`);
      await new Promise((resolve) => fleet.clock.after(name === "slow" ? 500 : 0, resolve));
    },
  });
  const ask = (name, map) =>
    fleet.dial({ name, world: Duel.joinOrCreate({ name: "duel.ours", params: { map } }) }).connecting;
  const slow = ask("slow", "ice");
  await fleet.wait(0.1);
  await fleet.until(Promise.all([slow, ask("quick", "sand")]));
  assert.deepEqual(asked, ["slow ice", "quick sand", "slow sand"]);
});

test("a later version drops params that are gone, and gives new ones their defaults", async () => {
  const harness = await startHarness(game, duelServer());
  const { client } = await harness.join({
    world: Duel.create({ params: { map: "sand", skill: 7 }, joinParams: { skin: "a" } }),
  });
  const Next = worldKind("duel.*", { params: { map: t.enum(["sand", "lava"]), laps: t.uint8({ default: 3 }) } });
  await harness.upgrade(defineServer(game, { version: 1, worlds: ["main", defineWorld(Next)], onJoin: () => null }));
  assert.deepEqual([client.status, Next.paramsOf(client)], ["connected", { map: "sand", laps: 3 }]);
});

test("a mistake in a request throws where it is made, and names the field", () => {
  for (
    const [make, message] of [
      [() => Duel.create({ params: { map: "lava" } }), /params\.map must be one of ice, sand, not "lava"/],
      [() => Duel.create({ params: { skill: -1 } }), /params\.skill cannot carry -1/],
      [() => Duel.create({ params: { title: "x".repeat(41) } }), /params\.title cannot carry/],
      [() => Duel.create({ params: { size: 1 } }), /params has no field size/],
      [() => Duel.join({ joinParams: { team: 4 } }), /joinParams\.team cannot carry 4/],
      [() => Duel.join({ params: { map: "ice" } }), /join has no option params/],
      [() => Duel.join({ code: undefined }), /code must be text, not undefined/],
      [() => Duel.join({ name: "main" }), /not the name of a world of the kind duel/],
      [() => Duel.join({ code: "B", where: {} }), /only one of/],
      [() => Duel.join({ where: { size: 1 } }), /Cannot filter by "size"/],
      [() => Duel.join({ where: { map: { min: 1 } } }), /Cannot filter params\.map by a range/],
      [() => Duel.join({ where: { skill: { least: 1 } } }), /a range with min and max/],
      [() => Duel.join({ order: "best" }), /order must be one of fullest/],
      [() => Duel.joinOrCreate({ where: { skill: { min: 5 } } }), /would not fit where\.skill/],
      [() => worldKind("main").create(), /for a name, use joinOrCreate/],
      [() => worldKind("a b"), /A world's name must be/],
      [() => worldKind("a", { params: { who: t.list(t.entity()) } }), /params\.who: its values must fit in JSON/],
      [
        () => worldKind("a", { params: { n: t.uint8() }, listing: { n: t.uint8() } }),
        /in both its params and its listing/,
      ],
      [() => worldKind("a.*", { params: { n: t.float64() } }).create({ params: { n: Infinity } }), /params\.n/],
      [
        () =>
          worldKind("a.*", { params: { s: t.string({ maxBytes: 2000 }) } }).create({ params: { s: "x".repeat(1100) } }),
        /over 1024 bytes/,
      ],
      [() => duelServer({ onStrat() {} }), /duel\.\* has no option onStrat/],
      [() => duelServer({}, { worlds: ["duel.*"] }), /lists duel\.\* twice/],
      [() => duelServer({}, { onJoin: undefined }), /needs onJoin/],
    ]
  ) assert.throws(make, message);
});

test("a client that skips those checks is refused with the cause, and no world is made", async () => {
  const fleet = await startDuels();
  for (
    const [changes, reason] of [
      [{ params: { map: "lava" } }, /params\.map must be one of/],
      [{ params: JSON.parse('{"__proto__":1}') }, /has no field __proto__/],
      [{ joinParams: { skin: 7 } }, /joinParams\.skin/],
      [{ where: { size: 1 } }, /Cannot filter by "size"/],
      [{ where: { map: "sand" } }, /would not fit where\.map/],
      [{ where: { map: [] } }, /must be a value, or a range/],
      [{ action: "steal" }, /action must be one of/],
    ]
  ) {
    const [code, text] = await refusalOf(fleet, { world: { ...Duel.joinOrCreate(), ...changes } });
    assert.equal(code, CloseCode.BadParams, text);
    assert.match(text, reason);
  }
  assert.deepEqual([fleet.sims.flatMap(({ sim }) => [...sim.worlds.keys()]), fleet.log.lines], [["main"], []]);
});

test("params of other types than numbers and text arrive whole, and rounded as in a message", async () => {
  const Rich = worldKind("rich.*", {
    params: {
      at: t.vec2({ step: 0.5 }),
      rules: t.flags(["a", "b"]),
      bans: t.list(t.string()),
      cap: t.optional(t.float32()),
    },
  });
  const harness = await startHarness(game, duelServer({}, { worlds: [defineWorld(Rich)] }));
  const params = { at: { x: 1.4, y: 2 }, rules: { a: true, b: false }, bans: ["<b>", '"'], cap: 0.1 };
  const { client } = await harness.join({ world: Rich.joinOrCreate({ params }) });
  assert.deepEqual(Rich.paramsOf(client), { ...params, at: { x: 1.5, y: 2 }, cap: Math.fround(0.1) });
  assert.equal((await harness.join({ world: Rich.join({ where: { cap: 0.1 } }) })).client.world, client.world);
});

test("each kind has its own systems, hooks and handlers, and the server's beforeJoin still runs first", async () => {
  const seen = new Set();
  const note = (what) => system(what, (world) => void seen.add(`${what} in ${world.name}`));
  const harness = await startHarness(
    game,
    duelServer({
      systems: [note("duel")],
      beforeJoin: () => "duel's",
      onJoin: (world, _, loaded) => label(world, loaded),
      handlers: [onMessage(Say, (world) => label(world, "heard"))],
    }, {
      systems: [note("all")],
      beforeJoin({ name }) {
        if (name === "banned") throw new JoinRefused("No.");
        return "server's";
      },
      onStart: (world, suffix = "!") => void label(world, `start${suffix}`),
      onJoin: (world, _, loaded) => label(world, loaded),
    }),
  );
  for (const world of ["main", "duel.*"]) (await harness.join({ world })).client.send(Say);
  await harness.tick(3);
  assert.deepEqual([...seen].sort(), ["all in duel.1", "all in main", "duel in duel.1"]);
  assert.deepEqual(labelsOf(harness.world()), ["server's", "start!"]);
  assert.deepEqual(labelsOf(harness.world("duel.1")), ["duel's", "heard", "start!"]);
  await assert.rejects(harness.join({ name: "banned", world: Duel.join() }), { code: CloseCode.Refused });
});

test("a kind's shared system is predicted with its params, and only in that kind", async () => {
  const Race = worldKind("race.*", { params: { speed: t.uint8() } });
  const run = Race.system("run", (world, { speed }) => {
    for (const entity of world.query(Transform, racing.input)) world.get(entity, Transform).position.x += speed / 64;
  });
  const racing = defineGame({ name: "racing", components: [Transform], input: { go: t.bool() }, systems: [run] });
  const server = defineServer(racing, {
    worlds: ["main", defineWorld(Race)],
    onJoin: (world) => world.spawn(Transform()),
  });
  const harness = await startHarness(racing, server), network = { roundTripMs: 100 };
  const players = [
    await harness.join({ network }),
    await harness.join({ network, world: Race.create({ params: { speed: 8 } }) }),
  ];
  await harness.tick(60);
  const [still, racer] = players.map((
    { client: { view, confirmed, entity, stats } },
  ) => [view.get(entity, Transform).position.x > confirmed.get(entity, Transform).position.x, stats.corrections]);
  assert.deepEqual([still, racer], [[false, 0], [true, 0]]);
});

test("a hook that only describes a world leaves its replay as it was", async () => {
  const Round = resource("Round", () => ({ number: 3 }));
  const read = (world) => world.resource(Round).number;
  const { harness, replays } = await startRecorded(
    duelServer({ listing: (world) => ({ round: read(world) }), isLocked: (world) => read(world) > 3 }),
  );
  await harness.join({ world: Duel.create() });
  assert.ok(Object.keys(await replays()).length === 2);
  assert.equal((await harness.until(harness.backend.listWorlds(Duel))).worlds[0].listing.round, 3);
});
