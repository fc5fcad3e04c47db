import assert from "node:assert/strict";
import { test } from "node:test";
import { Audio, component, defineGame, message, Owner, system, t, Transform } from "sightline";
import { defineServer, onMessage } from "sightline/server";
import { FrameSyncStrategy } from "sightline/sync";
import { ClientKind } from "../../proto/client_message.ts";
import { seededRandom } from "../../shared/random.ts";
import { Fleet } from "../support/fleet.ts";
import { startHarness } from "../support/harness.ts";
import { drawFrames, Drift, Gun, shooterGame, startShooter, xOf } from "../support/shooter.ts";

const RATES = { tickRate: 60, sendRate: 20 };

test("a sendRate that cannot be kept is refused, with those that can", () => {
  const define = (rates) => defineGame({ name: "rates", components: [], ...rates });
  assert.deepEqual([{}, { tickRate: 4 }, RATES].map((rates) => define(rates).sendRate), [30, 4, 20]);
  for (const sendRate of [25, 5, 120, 0, -20, NaN, "20", null]) {
    assert.throws(() => define({ tickRate: 60, sendRate }), /sendRate must be 10 or 12 or 15 or 20 or 30 or 60, not/);
  }
});

test("at 60 and 20, each end writes 20 times a second, and no tick, press or one-shot is lost or late", async () => {
  const { client, wire, bus, clock, world, avatar, errors, join, tick } = await startShooter(RATES);
  const watcher = await join({ interpolation: true, delayMs: 20 });
  world.get(avatar, Gun).ammo = 250;
  await tick(60);
  const ticks = [];
  let bangs = 0, entries = 0, presses = 0;
  watcher.client.onTick((tick) => {
    ticks.push(tick);
    bangs += watcher.client.view.tryGet(watcher.replica(avatar), Audio)?.sounds.length ?? 0;
  });
  drawFrames(clock, client);
  drawFrames(clock, watcher.client);
  bus.copies = (stream) => (entries += Number(stream.startsWith("gateway:")), 1);
  const random = seededRandom(1), sentBefore = wire.sent.length, errorsBefore = errors.length;
  for (let frame = 0, isDown = false; frame < 300; frame++) {
    const fire = random() < 0.5;
    if (fire && !isDown) presses++;
    client.input.set({ fire: isDown = fire, aim: { x: frame / 64, y: 0 } });
    await tick();
  }
  const inputs = wire.sent.slice(sentBefore).filter(([kind]) => kind === ClientKind.Input).length;
  assert.ok(Math.abs(inputs - 100) <= 1, `${inputs} inputs`);
  assert.equal(entries, 100);

  await tick(60);
  assert.deepEqual([world.get(avatar, Gun).fired, bangs], [presses, presses]);
  assert.ok(ticks.length > 300);
  assert.deepEqual(ticks, ticks.map((_, i) => ticks[0] + i));
  assert.deepEqual([client.stats.lateInputs, client.stats.mismatches, errors.length], [0, 0, errorsBefore]);
});

test("what others do is drawn evenly, from ticks that have come, and the link's figures leave the wait out", async () => {
  const { client, clock, world, replica, tick } = await startShooter({ ...RATES, maxExtrapolationMs: 0 });
  const drifter = world.spawn(Transform(), Drift({ speed: 6 }));
  await tick(120);
  const xs = [];
  drawFrames(clock, client, () => xs.push(xOf(client, replica(drifter))), 120);
  await tick(120);
  const steps = xs.slice(1).map((x, i) => x - xs[i]);
  assert.ok(steps.every((step) => Math.abs(step - 0.05) < 0.02), `${Math.min(...steps)} to ${Math.max(...steps)}`);
  const { roundTripMs, jitterMs } = client.network;
  assert.ok(Math.abs(roundTripMs - 150) < 8 && jitterMs < 1, `${roundTripMs} ms, ${jitterMs} ms`);
});

test("worlds that start at any moment, or are handed over, send together, after ticks that 3 divides", async () => {
  const game = shooterGame(60, 20), ticks = new Map();
  const server = defineServer(game, {
    worlds: { "room.*": {} },
    onJoin: (world) => world.spawn(Transform(), Gun()),
    systems: [system("note", (world) => void ticks.set(world.name, world.tick))],
  });
  const fleet = await Fleet.start(game, server, 2, 1, 1);
  const seats = [];
  for (let room = 1; room <= 6; room++) {
    seats.push(await fleet.join({ world: `room.${room}` }));
    await fleet.wait(1 / 60);
  }
  await fleet.until(fleet.sims[0].sim.stop());
  await fleet.wait(3);
  assert.equal(new Set(Array.from(ticks.values(), (tick) => tick % 3)).size, 1);
  for (const { client } of seats) assert.deepEqual([client.status, client.confirmed.tick % 3], ["connected", 0]);
});

test("a message does not overtake the input that spawns what it names, however late that is", async () => {
  const Unit = component("Unit"), Salute = message("Salute", { unit: t.entity() }), named = [];
  const build = system("build", (world) => {
    for (const player of world.query(game.input)) {
      if (world.get(player, game.input).build.presses) {
        world.spawn(Transform(), Unit(), Owner(world.read(player, Owner)));
      }
    }
  });
  const input = { build: t.press(), aim: t.uint8() };
  const game = defineGame({
    name: "units",
    ...RATES,
    components: [Transform, Unit],
    input,
    messages: [Salute],
    systems: [build],
  });
  const { clock, join, tick } = await startHarness(game, {
    onJoin: (world) => world.spawn(Transform()),
    handlers: [onMessage(Salute, (_world, _player, { unit }) => void named.push(unit !== null))],
  });
  const { client, wire } = await join({ interpolation: true, delayMs: 30 });
  let aim = 0;
  drawFrames(clock, client, () => client.input.set({ aim: aim++ & 255 }));
  client.onEnter((entity) => client.view.has(entity, Unit) && client.send(Salute, { unit: entity }));
  for (let i = 0; i < 6; i++) {
    await tick(301);
    wire.delayMs = 180;
    await tick(2);
    for (const build of [true, false]) client.input.set({ build });
    await tick(10);
    for (; wire.delayMs > 30; wire.delayMs -= 5) await tick();
  }
  await tick(60);
  assert.deepEqual(named, Array(6).fill(true));
});

test("when a lease runs out for a moment, every tick that ran still arrives", async () => {
  for (let phase = 0; phase < 4; phase++) {
    const game = shooterGame(60, 10);
    const fleet = await Fleet.start(game, defineServer(game, { onJoin: (world) => world.spawn(Transform()) }), 1, 1);
    const { client } = await fleet.join(), [sim] = fleet.sims, { renew } = sim.registry;
    await fleet.wait(1);
    // It moves the renewals against the sends.
    sim.freeze();
    await fleet.wait(0.5 + phase * 0.026);
    sim.wake();
    await fleet.wait(1);
    const { world } = fleet.hostOf(), startTick = world.tick;
    sim.registry.renew = (...args) => {
      sim.registry.renew = renew;
      return renew(...args).then((epoch) => new Promise((resolve) => fleet.clock.after(1700, () => resolve(epoch))));
    };
    await fleet.wait(5);
    assert.ok(world.tick - startTick < 298, "the world stood still");
    assert.equal(client.stats.resyncs, 0);
  }
});

test("jitter is that of the link, in state sync and in lockstep", async () => {
  const { client } = await startShooter({ tickRate: 60, sendRate: 10, network: { roundTripMs: 150, jitterMs: 40 } });
  assert.ok(client.network.jitterMs > 10, `${client.network.jitterMs} ms`);

  const frameSync = { onJoin: (world) => world.spawn(Transform()) };
  const { join, tick } = await startHarness(
    defineGame({ name: "steps", ...RATES, components: [Transform], frameSync }),
    {},
  );
  const steady = await join({
    interpolation: true,
    delayMs: 30,
    strategy: new FrameSyncStrategy({ mode: "lockstep" }),
  });
  await tick(180);
  assert.ok(steady.client.network.jitterMs < 1, `${steady.client.network.jitterMs} ms`);
});

test("lag compensation reaches back further by the time that a tick and an input wait", () => {
  const reachOf = (sendRate) =>
    defineServer(shooterGame(60, sendRate), { onJoin: (world) => world.spawn() }).maxRewindMs;
  assert.deepEqual([60, 20, 10].map(reachOf), [400, 467, 567]);
});
