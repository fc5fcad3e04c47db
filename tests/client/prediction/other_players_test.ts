import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, randomFor, resource, system, t, Transform } from "sightline";
import { defineServer } from "sightline/server";
import { startHarness } from "sightline/testing";

const Hero = component("Hero", { jumps: t.uint8(), luck: t.float64() });
const Crate = component("Crate");
const at = (x) => Transform({ position: { x, y: 0, z: 0 } });
const network = { roundTripMs: 200 };

function gameWith(options = {}) {
  const walk = system("walk", (world) => {
    for (const entity of world.query(Hero, game.input)) {
      const [{ move, jump }, hero] = [world.get(entity, game.input), world.get(entity, Hero)];
      world.get(entity, Transform).position.x += move / 8;
      hero.jumps += jump.presses;
      if (jump.presses > 0) hero.luck = randomFor(world, entity, "luck")();
    }
  });
  const input = { move: t.int8(), jump: t.press(), aim: t.int8() };
  const game = defineGame({
    name: "together",
    components: [Transform, Hero, Crate],
    input,
    systems: [walk],
    ...options,
  });
  return game;
}

async function start(gameOptions = {}, serverOptions = {}, joinOptions = {}) {
  const game = gameWith(gameOptions);
  const harness = await startHarness(
    game,
    defineServer(game, { onJoin: (world) => world.spawn(at(0), Hero()), ...serverOptions }),
  );
  const [ada, bo] = [await harness.join({ network, ...joinOptions }), await harness.join({ network })];
  const play = async (ticks) => {
    for (let i = 0; i < ticks; i++) await harness.tick().then(() => [ada, bo].forEach(({ client }) => client.update()));
  };
  await play(30);
  return { game, harness, world: harness.world(), ada, bo, play, other: ada.replica(bo.player.entity) };
}

test("with shared input, another player who holds a key costs one correction, and a press counts once", async () => {
  const corrections = {};
  for (const sharedInput of [false, true]) {
    const { ada, bo, other, play } = await start({ sharedInput }, { predict: [Hero] }), { view, stats } = ada.client;
    bo.client.input.set({ move: 1, jump: true });
    let mostJumps = 0;
    for (let i = 0; i < 60; i++) await play(1).then(() => mostJumps = Math.max(mostJumps, view.get(other, Hero).jumps));
    corrections[sharedInput] = ada.client.stats.corrections - stats.corrections;
    const gap = bo.client.view.get(bo.client.entity, Transform).position.x - view.get(other, Transform).position.x;
    assert.deepEqual([mostJumps, Math.abs(gap) < 0.2, ada.client.stats.mismatches], [1, sharedInput, 0]);
  }
  assert.ok(corrections.true === 1 && corrections.false > 40, JSON.stringify(corrections));
});

test("only the listed controls are shared, and only with those who see the player", async () => {
  const { game, ada, bo, other, play } = await start({ sharedInput: ["move"] });
  bo.client.input.set({ move: -1, aim: 7 });
  await play(20);
  const { move, aim } = ada.client.view.get(other, game.input);
  assert.deepEqual([move, aim], [-1, 0]);
  ada.player.viewer.hide(bo.player.entity);
  await play(20);
  assert.equal(ada.client.confirmed.query(game.input).size, 0);
});

test("a player who is not predicted is not moved by its shared input", async () => {
  const seen = [], spy = system("spy", (world) => void (world.predicted && seen.push(world.query(game.input).size)));
  const game = gameWith({ sharedInput: true, systems: [spy] });
  const harness = await startHarness(game, defineServer(game, { onJoin: (world) => world.spawn(at(0), Hero()) }));
  for (const _ of "ab") await harness.join({ network });
  await harness.tick(30);
  assert.deepEqual(new Set(seen), new Set([1]));
});

test("a rule predicts any number of entities, by component and by distance, and a page may decline one", async () => {
  const { world, ada, play } = await start({}, { predict: [Crate, { component: Hero, within: 10 }] });
  const crates = Array.from({ length: 100 }, () => world.spawn(at(50), Crate())), hero = world.spawn(at(30), Hero());
  const predicts = (entity) => ada.client.predicts(ada.replica(entity));
  await play(20);
  assert.deepEqual([crates.every(predicts), predicts(hero)], [true, false]);
  for (const [x, isPredicted] of [[10.5, false], [10, true], [10.9, true], [11.5, false]]) {
    world.get(hero, Transform).position.x = x;
    await play(12);
    assert.deepEqual([x, predicts(hero)], [x, isPredicted]);
  }
  world.remove(crates[0], Crate);
  ada.client.predict(ada.replica(crates[1]), false);
  await play(12);
  assert.deepEqual([crates.slice(0, 3).map(predicts), ada.client.stats.mismatches], [[false, false, true], 0]);
});

test("a client that predicts nothing is sent no exact values for a rule", async () => {
  const bytes = [];
  for (const predict of [[], [Hero]]) {
    const { ada, bo, play } = await start({}, { predict }, { prediction: false });
    bo.client.input.set({ move: 1 });
    await play(60);
    bytes.push(ada.client.stats.bytesReceived);
  }
  assert.equal(bytes[0], bytes[1]);
});

test("randomFor is predicted, and differs from tick to tick and from entity to entity", async () => {
  const { world, ada, bo, play } = await start(), drawn = new Set();
  for (let i = 0; i < 3; i++) {
    for (const { client } of [ada, bo]) client.input.set({ jump: true });
    await play(2);
    const predicted = ada.client.view.get(ada.client.entity, Hero).luck;
    for (const { client } of [ada, bo]) client.input.set({ jump: false });
    await play(15);
    assert.equal(predicted, world.get(ada.player.entity, Hero).luck);
    for (const { player } of [ada, bo]) drawn.add(world.get(player.entity, Hero).luck);
  }
  assert.deepEqual([drawn.size, ada.client.stats.corrections], [6, 0]);
});

for (const roundTripMs of [0, 200]) {
  test(`an input delay shows input that many ticks later, with no correction, at ${roundTripMs} ms`, async () => {
    const waits = [];
    for (const inputDelayTicks of [0, 3]) {
      const { world, ada, play } = await start({}, {}, { inputDelayTicks, network: { roundTripMs } }), { client } = ada;
      const shown = () => client.view.read(client.entity, Hero).jumps;
      client.input.set({ jump: true, move: 1 });
      let ticks = 0;
      for (; shown() === 0; ticks++) await play(1);
      waits.push(ticks);
      client.input.set({ move: 0 });
      await play(30);
      assert.deepEqual([
        shown(),
        client.stats.corrections,
        client.view.get(client.entity, Transform).position.x.toFixed(6),
      ], [1, 0, world.get(ada.player.entity, Transform).position.x.toFixed(6)]);
    }
    // It never waits longer than the sim's own answer takes.
    assert.ok(roundTripMs > 0 ? waits[1] === waits[0] + 3 : waits[1] <= waits[0] + 3, `${waits}`);
  });
}

test("a mistake in sharedInput or predict is named", () => {
  const server = (game, options) => () => defineServer(game, { onJoin: () => null, ...options });
  assert.throws(() => gameWith({ sharedInput: ["fire"] }), /some of the input's fields: move, jump, aim/);
  assert.throws(server(gameWith(), { predict: Hero }), /must be a list/);
  assert.throws(server(gameWith(), { predict: [{}] }), /must be a component, or have/);
  assert.throws(server(gameWith(), { predict: [{ within: -1 }] }), /within must be from 0/);
  assert.throws(server(gameWith(), { predict: [Hero], predictOthers: false }), /does not go with predictOthers: false/);
  assert.throws(server(gameWith({ systems: [] }), { predict: [Hero] }), /no shared systems/);
});

test("an error says how far the entity was seen to jump, which grows from the tick that was wrong", async () => {
  const { ada, bo, other, play } = await start({ sharedInput: true }, { predict: [Hero] }, { correctionMs: 0 });
  const reports = [], xs = [];
  ada.client.onPredictionError((report) => reports.push(report));
  bo.client.input.set({ move: 1 });
  for (let i = 0; i < 30; i++) await play(1).then(() => xs.push(ada.client.view.get(other, Transform).position.x));
  const [{ errors, jumps }] = reports, seen = xs.find((x) => x > 0);
  assert.deepEqual([reports.length, errors["Transform.position.x"], seen > 0.6], [1, 1 / 8, true]);
  assert.ok(Math.abs(jumps["Transform.position"] - seen) <= 1 / 8, `${jumps["Transform.position"]} and ${seen}`);
});

test("an entity that was right is reported too, if the replay moves it", async () => {
  // Once a hero has got to 0.25, the crate is pushed along.
  const push = system("push", (world) => {
    const far = [...world.query(Hero)].some((hero) => world.get(hero, Transform).position.x > 0.25);
    for (const crate of far ? world.query(Crate) : []) world.get(crate, Transform).position.z += 0.1;
  });
  const walk = system("walk", (world) => {
    for (const hero of world.query(game.input)) {
      world.get(hero, Transform).position.x += world.get(hero, game.input).move / 8;
    }
  });
  const game = gameWith({ sharedInput: true, systems: [walk, push] });
  const onJoin = (world) => world.spawn(at(0), Hero());
  const harness = await startHarness(game, defineServer(game, { predict: [Transform], onJoin }));
  const [ada, bo] = [await harness.join({ network }), await harness.join({ network })];
  const crate = harness.world().spawn(at(0), Crate()), reports = [];
  await harness.tick(30);
  ada.client.onPredictionError((report) => report.entity === ada.replica(crate) && reports.push(report));
  bo.client.input.set({ move: 1 });
  await harness.tick(30);
  assert.deepEqual(reports.map(({ errors, jumps }) => [errors, jumps["Transform.position"] > 0.1]), [[{}, true]]);
});

test("a resource that rolls back counts each press once, however often its tick is replayed", async () => {
  const counts = {};
  for (const rollsBack of [false, true]) {
    const Shots = resource("Shots", () => ({ count: 0 }), { rollsBack }), draws = new Map();
    const shoot = system("shoot", (world) => {
      for (const hero of world.query(Hero, game.input)) {
        if (world.get(hero, game.input).jump.presses === 0) continue;
        counts[rollsBack] = Math.max(counts[rollsBack] ?? 0, ++world.resource(Shots).count);
        if (world.predicted) draws.set(world.random(), world.tick);
      }
    });
    const nudge = system("nudge", (world) => world.query(Hero).eachBlock((block) => block.write(Hero).luck[0]++));
    const game = gameWith({ systems: [shoot] });
    const onJoin = (world) => world.spawn(at(0), Hero());
    const harness = await startHarness(game, defineServer(game, { systems: [nudge], onJoin }));
    const { client } = await harness.join({ network });
    await harness.tick(30);
    for (let i = 0; i < 6; i++) {
      client.input.set({ jump: i % 2 === 0 });
      await harness.tick(10);
    }
    assert.ok(client.stats.rollbacks > 50);
    assert.equal(draws.size, 3, "and a replay draws the same random numbers again");
  }
  assert.ok(counts.true === 3 && counts.false > 10, JSON.stringify(counts));
});
