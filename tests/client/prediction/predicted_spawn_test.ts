import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { component, defineGame, type Entity, message, Owner, system, t, Transform, type World } from "sightline";
import { onMessage, type ServerOptions } from "sightline/server";
import { seededRandom } from "../../../shared/random.ts";
import { type DialOptions, startHarness } from "../../support/harness.ts";
import { drawFrames, stall } from "../../support/shooter.ts";

const Unit = component("Unit", {
  kind: t.enum(["built", "reward"]),
  number: t.uint16(),
  orders: t.uint8(),
  /** The number that an order or a message said it had, if that was wrong. */
  mistakenFor: t.uint16(),
});
const Builder = component("Builder", { built: t.uint16(), isRewarded: t.bool(), barredNumber: t.uint16() });
const Fuse = component("Fuse");
const Salute = message("Salute", { unit: t.entity(), number: t.uint16() });

const act = system("act", (world: World): void => {
  for (const player of world.query(Builder, game.input)) {
    const [{ build, orders }, builder] = [world.get(player, game.input), world.get(player, Builder)];
    const owner = Owner(world.read(player, Owner));
    if (builder.isRewarded) world.spawn(Transform(), Unit({ kind: "reward" }), owner);
    builder.isRewarded = false;
    for (let i = 0; i < build.presses; i++) {
      if (++builder.built !== builder.barredNumber) world.spawn(Transform(), Unit({ number: builder.built }), owner);
    }
    for (const { unit, number } of orders) if (unit !== null) obey(world, unit, number);
  }
});

function obey(world: World, unit: Entity, number: number) {
  world.get(unit, Unit).orders++;
  if (world.get(unit, Unit).number !== number) world.get(unit, Unit).mistakenFor = number;
}

const game = defineGame({
  name: "builders",
  components: [Transform, Unit, Builder, Fuse],
  input: {
    build: t.press(),
    orders: t.oneShots(t.struct({ unit: t.entity(), number: t.uint16() })),
    selected: t.entity(),
  },
  messages: [Salute],
  systems: [act],
});

async function start(dial: DialOptions = {}, options: Partial<ServerOptions> = {}) {
  const salutes: unknown[] = [];
  const harness = await startHarness(game, {
    onJoin: (world) => world.spawn(Transform(), Builder()),
    handlers: [
      onMessage(Salute, (world, _, { unit, number }) => salutes.push(unit && world.get(unit, Unit).number === number)),
    ],
    ...options,
  });
  const seat = await harness.join({ interpolation: true, delayMs: 100, ...dial });
  const { client, client: { view } } = seat;
  const [entered, left, lent] = [new Map<Entity, string>(), [] as string[], new Set<string>()];
  drawFrames(harness.clock, client, () => {
    for (const [unit, was] of entered) {
      if (view.isAlive(unit) && describe(unit) !== was) lent.add(`${was} as ${describe(unit)}`);
    }
  });
  await harness.tick(60);
  const describe = (unit: Entity) =>
    `${view.get(unit, Unit).kind} ${view.get(unit, Unit).number}${view.has(unit, Fuse) ? " with a fuse" : ""}`;

  client.onEnter((entity) => view.has(entity, Unit) && entered.set(entity, describe(entity)));
  client.onLeave((entity) => view.has(entity, Unit) && left.push(describe(entity)));
  return {
    ...{ ...harness, ...seat, salutes, left },
    /** Taps the button, and resolves to the unit as soon as that is drawn. */
    async build(presses = 1) {
      const count = entered.size;
      for (let i = 0; i < 2 * presses; i++) client.input.set({ build: i % 2 === 0 });
      await harness.until(() => entered.size > count, 3);
      return [...entered.keys()].at(-1)!;
    },
    /** Those in view, and any that was ever drawn as another than it was announced as. */
    units: () => [...Array.from(view.query(Unit), describe), ...lent].sort(),
  };
}

test("a predicted spawn lends its handle to nothing else that the player is given just before it", async () => {
  const gifts: [string, (world: World, avatar: Entity) => unknown][] = [
    ["built 9", (world) => world.spawn(Transform(), Unit({ number: 9 }), Owner({ player: 1 }))],
    ["built 1 with a fuse", (world) => world.spawn(Transform(), Unit({ number: 1 }), Fuse(), Owner({ player: 1 }))],
    ["reward 0", (world, avatar) => world.get(avatar, Builder).isRewarded = true],
  ];
  for (const [gift, give] of gifts) {
    for (let ticks = 0; ticks < 5; ticks++) {
      const { world, player, build, tick, units, left } = await start();
      await build();
      await tick(ticks);
      give(world, player.entity!);
      await tick(30);
      assert.deepEqual([units(), left], [["built 1", gift].sort(), []], `${gift} after ${ticks} ticks`);
    }
  }
});

test("a predicted spawn is one entity throughout, whenever its owner changes", async () => {
  for (let age = 0; age < 4; age++) {
    let ticks = 0;
    const grab = system("grab", (world) => {
      for (const unit of world.query(Unit)) if (ticks++ === age) world.get(unit, Owner).player = 2;
    });
    const { client, build, tick, units, left } = await start({}, { systems: [grab] });
    const unit = await build();
    await tick(30);
    assert.deepEqual([units(), left, client.owns(unit), client.predicts(unit)], [["built 1"], [], false, false]);
  }
});

test("an input and a message can name a spawn at once, and both sides carry the order out", async () => {
  const { world, client, player, build, tick, salutes } = await start();
  const unit = await build();
  client.input.emit("orders", { unit, number: 1 });
  client.input.set({ selected: unit });
  client.send(Salute, { unit, number: 1 });
  await tick(2);
  assert.equal(client.view.get(unit, Unit).orders, 1);
  // Long after the sim has forgotten what the client first called it.
  await tick(200);
  const real = world.query(Unit).first()!;
  assert.deepEqual(
    [world.get(real, Unit).orders, world.get(player.entity!, game.input).selected, salutes, client.stats.corrections],
    [1, real, [true], 0],
  );
});

test("spawns and orders that are held up, and so come to the sim together, each find their own", async () => {
  const { world, client, wire, build, tick, salutes, units, left } = await start();
  const release = stall(wire, "up");
  const built = [await build(), await build(), await build()];
  built.forEach((unit, i) => {
    client.input.emit("orders", { unit, number: i + 1 });
    client.send(Salute, { unit, number: i + 1 });
  });
  await tick(6);
  release();
  await tick(40);
  assert.deepEqual(
    Array.from(world.query(Unit), (unit) => [world.get(unit, Unit).orders, world.get(unit, Unit).mistakenFor]),
    [[1, 0], [1, 0], [1, 0]],
  );
  assert.deepEqual([salutes, units(), left], [[true, true, true], ["built 1", "built 2", "built 3"], []]);
});

test("a spawn that the sim refuses dies, and its name is null, though the next is in its frame or comes with it", async () => {
  for (const isOneFrame of [true, false]) {
    const { world, client, wire, player, build, tick, salutes, units, left } = await start();
    const release = stall(wire, "up");
    if (isOneFrame) await build(2);
    else for (let i = 0; i < 2; i++) await build();
    for (const unit of client.view.query(Unit)) {
      client.send(Salute, { unit, number: client.view.get(unit, Unit).number });
    }
    await tick(isOneFrame ? 0 : 4);
    release();
    world.get(player.entity!, Builder).barredNumber = 1;
    await tick(30);
    assert.deepEqual([salutes, units(), left], [[null, true], ["built 2"], ["built 1"]]);
  }
});

test("through jitter and lost segments, every spawn keeps its handle and gets its own orders", async () => {
  await fc.assert(
    fc.asyncProperty(fc.noBias(fc.noShrink(fc.integer())), async (seed) => {
      const random = seededRandom(seed);
      const network = { roundTripMs: 40 + random() * 200, jitterMs: random() * 40, loss: 0.02 };
      const { world, client, build, tick, salutes, units, left } = await start({ delayMs: 0, network });
      for (let number = 1; number <= 12; number++) {
        const unit = await build();
        await tick(random() * 2);
        client.input.emit("orders", { unit, number });
        client.send(Salute, { unit, number });
        await tick(random() * 3);
      }
      await tick(60);
      const results = Array.from(
        world.query(Unit),
        (unit) => [world.get(unit, Unit).orders, world.get(unit, Unit).mistakenFor],
      );
      assert.deepEqual([results, salutes], [Array(12).fill([1, 0]), Array(12).fill(true)]);
      assert.deepEqual([units().length, left], [12, []]);
    }),
    { seed: 20261225, numRuns: Number(Deno.env.get("PROPERTY_RUNS") ?? 15) },
  );
});
