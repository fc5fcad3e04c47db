import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, type Entity, system, t, Transform, type World } from "sightline";
import { asSeenBy } from "sightline/server";
import { checksumOf, createStateSnapshot, createWorld, updateStateFromSnapshot } from "sightline/snapshots";
import { startHarness } from "../../support/harness.ts";

const Grid = component("Grid", {
  cells: t.bytes({ default: new Uint8Array(2) }),
  inner: t.struct({ cells: t.bytes({ default: new Uint8Array(2) }) }),
  layers: t.list(t.bytes(), { default: [new Uint8Array(2)] }),
});

function arraysOf(world: Pick<World, "get">, entity: Entity) {
  const { cells, inner, layers } = world.get(entity, Grid);
  return [cells, inner.cells, layers[0]] as Uint8Array[];
}

const firstsOf = (world: unknown, entity: Entity) => arraysOf(world as World, entity).map((cells) => cells[0]);

const dig = system("dig", (world: World): void => {
  for (const player of world.query(Grid, game.input)) {
    if (world.get(player, game.input).dig.presses) { for (const cells of arraysOf(world, player)) cells[0]++; }
  }
});
const game = defineGame({ name: "grids", components: [Transform, Grid], input: { dig: t.press() }, systems: [dig] });
const onJoin = (world: World) => world.spawn(Transform(), Grid());

test("bytes that are changed in place replicate on that tick, or within a second if they were kept from before", async () => {
  const { world, join, tick } = await startHarness(game, { onJoin });
  const grids = Array.from({ length: 1000 }, () => onJoin(world));
  const { client, replica } = await join();
  const [grid, shown] = [grids[700], replica(grids[700])!];
  let changes = 0;
  client.onChange(Grid, () => changes++);
  const kept = arraysOf(world, grid);
  for (const cells of kept) cells[0] = 7;
  await tick();
  assert.deepEqual([firstsOf(client.view, shown), firstsOf(client.view, replica(grids[0])!)], [[7, 7, 7], [0, 0, 0]]);
  await tick(30);
  for (const cells of kept) cells[0] = 8;
  await tick(30);
  assert.deepEqual([firstsOf(client.view, shown), changes, client.stats.mismatches], [[8, 8, 8], 2, 0]);
});

test("a shared system that changes bytes in place is predicted rightly, and the past keeps its own", async () => {
  let past: number[] | undefined;
  const look = system("look", (world) => void (past = watcher && firstsOf(asSeenBy(world, watcher), player.entity!)));
  let watcher: typeof player | undefined = undefined;
  const { join, tick, until, world } = await startHarness(game, { onJoin, systems: [look] });
  const { client, player } = await join({ delayMs: 100 });
  const other = await join({ delayMs: 100 });
  await tick(60);
  watcher = other.player;
  client.input.set({ dig: true });
  await tick(2);
  assert.deepEqual([firstsOf(client.view, client.entity!), firstsOf(client.confirmed, client.entity!)], [[1, 1, 1], [
    0,
    0,
    0,
  ]]);
  await until(() => firstsOf(world, player.entity!)[0] === 1);
  await tick(2);
  assert.deepEqual(past, [0, 0, 0]);
  await tick(20);
  assert.deepEqual([firstsOf(client.view, client.entity!), past, client.stats.corrections], [[1, 1, 1], [1, 1, 1], 0]);
});

test("no copy, clone or snapshot shares bytes with the world", () => {
  const world = createWorld();
  const grid = world.spawn(Grid());
  const [copy, clone] = [world.read(grid, Grid), world.clone(grid)];
  const [snapshot, checksum] = [createStateSnapshot(world), checksumOf(world)];
  for (const cells of arraysOf(world, grid)) cells[0] = 7;
  assert.deepEqual([copy, world.read(clone, Grid)], [Grid().values, Grid().values]);
  updateStateFromSnapshot(world, snapshot);
  assert.equal(checksumOf(world), checksum);
});
