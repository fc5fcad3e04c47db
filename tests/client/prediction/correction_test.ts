import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { component, defineGame, system, t, Transform, type World } from "sightline";
import { startHarness } from "../../support/harness.ts";
import { drawFrames, xOf } from "../../support/shooter.ts";

const Big = component("Big", {
  mask: t.uint32(),
  when: t.tick(),
  wide: t.int64(),
  gold: t.float64(),
  fine: t.float64({ step: 2 ** -20 }),
  cell: t.int3(),
  list: t.list(t.uint32()),
});
const Trap = component("Trap", { at: t.tick() });
const spring = system("spring", (world: World): void => {
  for (const entity of world.query(Trap)) {
    if (world.get(entity, Trap).at !== world.tick) continue;
    world.get(entity, Transform).position.x += 5;
    world.snap(entity);
  }
});
const game = defineGame({ name: "traps", components: [Transform, Big, Trap], systems: [spring] });

async function start() {
  const harness = await startHarness(game, { onJoin: (world) => world.spawn(Transform(), Big(), Trap()) });
  const { client, player } = await harness.join({ interpolation: true, delayMs: 100 });
  const drawn = new Set<number>();
  drawFrames(harness.clock, client, () => drawn.add(xOf(client, client.entity)));
  await harness.tick(60);
  return { ...harness, client, avatar: player.entity!, drawn };
}

test("the least change to a number of any size reaches a predicted entity's view and onChange", async () => {
  const { world, client, avatar, tick } = await start();
  const big = world.get(avatar, Big);
  const least = {
    mask: (size: number) => [Math.min(size, 2 ** 32 - 2), Math.min(size, 2 ** 32 - 2) + 1],
    when: (size: number) => [size, size + 1],
    wide: (size: number) => [BigInt(size) << 10n, (BigInt(size) << 10n) + 1n],
    gold: (size: number) => [size, size * (1 + Number.EPSILON)],
    fine: (size: number) => [size % 2 ** 31, size % 2 ** 31 + 2 ** -20],
    cell: (size: number) => [0, 1].map((more) => ({ x: 0, y: -(size % 2 ** 31) + more, z: 0 })),
    list: (size: number) => [[size % 2 ** 31], [size % 2 ** 31 + 1]],
  };
  let changes = 0;
  client.onChange(Big, () => changes++);
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...Object.keys(least) as (keyof typeof least)[]),
      fc.nat(50),
      async (key, bits) => {
        for (const value of least[key](2 ** bits)) {
          Object.assign(big, { [key]: value });
          changes = 0;
          await tick(10);
        }
        assert.deepEqual([client.view.read(client.entity!, Big), changes > 0], [world.read(avatar, Big), true]);
      },
    ),
    { seed: 20261225, numRuns: 60 },
  );
});

test("a whole number that is off by one is reported, and a double's last bit is taken with no report", async () => {
  const { world, client, avatar, tick } = await start();
  Object.assign(world.get(avatar, Big), { when: 2 ** 50, gold: 1 });
  await tick(10);
  const reports: unknown[] = [];
  client.onPredictionError(({ errors }) => reports.push(errors));
  world.get(avatar, Big).gold += Number.EPSILON;
  await tick(10);
  world.get(avatar, Big).when++;
  await tick(10);
  assert.deepEqual(reports, [{ "Big.when": 1 }]);
});

test("a snap that the client first runs in a replay is drawn as a jump, on whichever tick it falls", async () => {
  for (let ahead = 1; ahead < 12; ahead++) {
    const { world, avatar, tick, drawn } = await start();
    world.get(avatar, Trap).at = world.tick + ahead;
    await tick(30);
    assert.deepEqual([...drawn], [0, 5], `${ahead} ticks ahead`);
  }
});

test("a snap that was predicted and never happens is undone by a jump", async () => {
  for (let warning = 1; warning < 4; warning++) {
    const { world, avatar, tick, drawn } = await start();
    world.get(avatar, Trap).at = world.tick + 15;
    await tick(15 - warning);
    world.get(avatar, Trap).at = 0;
    await tick(30);
    assert.deepEqual([...drawn], [0, 5]);
  }
});

test("a snap that was predicted rightly leaves a later correction to fade", async () => {
  const { world, avatar, tick, drawn } = await start();
  world.get(avatar, Trap).at = world.tick + 15;
  await tick(60);
  world.get(avatar, Transform).position.x = 6;
  await tick(15);
  assert.ok([...drawn].filter((x) => x > 5 && x < 6).length >= 3, `${[...drawn]}`);
});
