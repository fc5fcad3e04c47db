import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { component, defineGame, grid, message, system, t, Transform } from "sightline";
import { defineServer } from "sightline/server";
import {
  createStateSnapshot,
  createWorld,
  decodeSnapshot,
  encodeSnapshot,
  updateStateFromSnapshot,
} from "sightline/snapshots";
import { startHarness } from "sightline/testing";

const Chunk = component("Chunk", { blocks: grid([32, 32, 32], { max: 4095 }) });
const Paste = message("Paste", { tiles: grid([4, 4]) });
const dig = system("dig", (world) => {
  for (const player of world.query(game.input)) {
    const { x, dig } = world.get(player, game.input);
    for (const chunk of dig.presses > 0 ? world.query(Chunk) : []) world.get(chunk, Chunk).blocks.set(x, 3, 4, 7);
  }
});
const input = { x: t.uint8(), dig: t.press() };
const game = defineGame({ name: "grids", components: [Transform, Chunk], input, messages: [Paste], systems: [dig] });

async function start(serverOptions = {}, joinOptions = {}) {
  const server = defineServer(game, { onJoin: (world) => world.spawn(Transform()), ...serverOptions });
  const harness = await startHarness(game, server), joined = await harness.join(joinOptions);
  await harness.tick(40);
  /** What the tick after `change` costs, over an idle one. */
  const bytesOf = async (change) => {
    const before = joined.client.stats.bytesReceived;
    change();
    await harness.tick();
    return joined.client.stats.bytesReceived - before;
  };
  return { ...joined, harness, world: harness.world(), bytesOf };
}

test("a uniform chunk costs tens of bytes, terrain a few thousand, and an edit of either a few", async () => {
  const { client, world, replica, bytesOf } = await start(), idle = await bytesOf(() => {});
  let chunk;
  const blocks = () => world.get(chunk, Chunk).blocks;
  const uniform = await bytesOf(() => world.get(chunk = world.spawn(Transform(), Chunk()), Chunk).blocks.fill(900));
  const edit = await bytesOf(() => blocks().set(31, 30, 29, 4095));
  const height = (x, z) => 14 + 5 * Math.sin(x / 6) * Math.cos(z / 9);
  const hills = Array.from({ length: 32 ** 3 }, (_, i) => Number((i >> 5) % 32 < height(i % 32, i >> 10)));
  const terrain = await bytesOf(() => blocks().fill(hills));
  const dug = await bytesOf(() => blocks().set(16, 2, 16, 0));
  const costs = [uniform, edit, terrain, dug].map((bytes) => bytes - idle);
  assert.ok(costs[0] < 30 && costs[1] < 10 && costs[2] < 1500 && costs[3] < 10, `${costs}`);
  assert.deepEqual([...client.view.get(replica(chunk), Chunk).blocks.cells], hills.with(16 + 2 * 32 + 16 * 1024, 0));
});

test("any cells come back from their bytes, and any change from its delta", async () => {
  const size = fc.tuple(fc.integer({ min: 1, max: 6 }), fc.integer({ min: 1, max: 6 }), fc.integer({ min: 1, max: 6 }));
  const edits = fc.array(fc.array(fc.tuple(fc.nat(), fc.nat(), fc.nat(30)), { maxLength: 60 }), { maxLength: 5 });
  const property = fc.asyncProperty(size, fc.constantFrom(1, 5, 255, 256, 65535), edits, async (size, max, edits) => {
    const Map = component("Map", { cells: grid(size, { max }) });
    const game = defineGame({ name: "any", components: [Transform, Map] });
    const harness = await startHarness(game, defineServer(game, { onJoin: (world) => world.spawn(Transform()) }));
    const world = harness.world(), { client, replica } = await harness.join(), entity = world.spawn(Transform(), Map());
    const expected = Array(size[0] * size[1] * size[2]).fill(0);
    for (const tick of edits) {
      for (const [start, value, length] of tick) {
        for (let i = start % expected.length, end = Math.min(i + length, expected.length); i < end; i++) {
          const at = [i % size[0], Math.floor(i / size[0]) % size[1], Math.floor(i / size[0] / size[1])];
          world.get(entity, Map).cells.set(...at, expected[i] = value % (max + 1));
        }
      }
      await harness.tick();
      assert.deepEqual([...client.view.get(replica(entity), Map).cells.cells], expected);
    }
    assert.equal(client.stats.mismatches, 0);
  });
  await fc.assert(property, { seed: 18, numRuns: 60 });
});

test("bytes that are not a grid's are refused, and never give a cell out of range", async () => {
  const { type } = grid([4, 4], { max: 5 }), header = type.toBytes(type.default).subarray(0, 1);
  const property = fc.property(fc.uint8Array({ maxLength: 12 }), (rest) => {
    let cells = [0];
    try {
      cells = [...type.fromBytes(Uint8Array.of(...header, 0x15, ...rest)).cells];
    } catch (error) {
      assert.equal(error.name, "MalformedError");
    }
    assert.ok(cells.every((cell) => cell <= 5));
  });
  await fc.assert(property, { seed: 18, numRuns: 2000 });
});

test("an edit is predicted, told once, and undone if the sim did not make it", async () => {
  const { client, harness, world, replica } = await start({ predict: [Chunk] }, { network: { roundTripMs: 200 } });
  const chunk = world.spawn(Transform(), Chunk()), seen = [];
  await harness.tick(30);
  client.onChange(Chunk, (_, { blocks }) => seen.push([blocks.get(1, 3, 4), blocks.get(2, 3, 4)]));
  client.input.set({ x: 1, dig: true });
  await harness.tick(2);
  assert.deepEqual([seen, world.get(chunk, Chunk).blocks.get(1, 3, 4)], [[[7, 0]], 0]);
  assert.equal(client.confirmed.get(replica(chunk), Chunk).blocks.get(1, 3, 4), 0);
  await harness.tick(30);
  assert.deepEqual([seen, client.stats.corrections], [[[7, 0]], 0]);

  client.input.set({ x: 2, dig: false });
  client.input.set({ dig: true });
  for (let i = 0; i < 30; i++) await harness.tick().then(() => world.get(chunk, Chunk).blocks.set(2, 3, 4, 0));
  assert.deepEqual([seen[1], seen.at(-1)], [[7, 7], [7, 0]]);
});

test("no two holders share a change: entities, clones, copies, snapshots and the default", () => {
  const world = createWorld(), first = world.spawn(Chunk()), second = world.spawn(Chunk());
  const blocksOf = (entity) => world.get(entity, Chunk).blocks;
  blocksOf(first).set(0, 0, 0, 1);
  const [clone, kept, snapshot] = [world.clone(first), world.read(first, Chunk).blocks, createStateSnapshot(world)];
  blocksOf(first).set(0, 0, 0, 2);
  const grids = [blocksOf(first), blocksOf(second), blocksOf(clone), kept, Chunk.fields.blocks.default];
  assert.deepEqual(grids.map((one) => one.get(0, 0, 0)), [2, 0, 1, 1, 0]);
  updateStateFromSnapshot(world, snapshot);
  assert.equal(blocksOf(first).get(0, 0, 0), 1);
});

test("a stored grid opens after its max has changed, and says so if its size has", () => {
  const declare = (size, max) => component("Level", { tiles: grid(size, { max }) });
  const [world, Old] = [createWorld(), declare([8, 4], 9)], entity = world.spawn(Old());
  world.get(entity, Old).tiles.set(7, 3, 9);
  const bytes = encodeSnapshot(createStateSnapshot(world));
  const open = (Level) => {
    const world = createWorld();
    updateStateFromSnapshot(world, decodeSnapshot(bytes, { components: [Level] }));
    return world.get(entity, Level).tiles.get(7, 3);
  };
  assert.equal(open(declare([8, 4], 1000)), 9);
  assert.throws(() => open(declare([8, 4], 3)), /a cell holds 9; the most is 3/);
  assert.throws(() => open(declare([8, 8], 9)), /it is 8 × 4 × 1, not 8 × 8 × 1/);
});

test("the stored bytes of a grid stay as they are", () => {
  const { type } = grid([4, 2, 2], { max: 9 }), value = type.default.copy();
  value.fill([1, 1, 1, 1, 2, 9, 2, 9, 1, 1, 1, 1, 2, 9, 2, 9]);
  assert.equal(type.toBytes(value).toHex(), "cc9e222592c83a");
});

test("a message carries a grid", async () => {
  const { client, harness, player } = await start(), got = [], tiles = Paste.fields.tiles.default.copy();
  client.onMessage(Paste, ({ tiles }) => got.push(tiles.get(3, 1)));
  tiles.set(3, 1, 200);
  player.send(Paste, { tiles });
  await harness.tick(2);
  assert.deepEqual(got, [200]);
});

test("a mistake with a grid is named", () => {
  const world = createWorld(), chunk = world.get(world.spawn(Chunk()), Chunk);
  assert.throws(() => chunk.blocks.get(32, 0, 0), /A grid of 32 × 32 × 32 has no cell 32, 0, 0/);
  assert.throws(() => chunk.blocks.set(0.5, 0, 0, 1), /has no cell 0.5, 0, 0/);
  assert.throws(() => chunk.blocks.set(0, 0, 1), /from 0 to 4095, not undefined/);
  assert.throws(() => chunk.blocks.fill([1, 2]), /has 32768 cells, and cannot be filled from a list of 2/);
  assert.throws(() => chunk.blocks = Paste.fields.tiles.default, /Chunk.blocks must be a grid of 32 × 32 × 32/);
  assert.throws(() => grid([32]), /two or three whole numbers/);
  assert.throws(() => grid([64, 64, 64]), /could take 262160 bytes, and the limit is 65535/);
  assert.throws(() => component("Odd", { cells: grid([2, 2], { mux: 1 }) }), /has no option mux/);
});
