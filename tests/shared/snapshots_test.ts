import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as fc from "fast-check";
import {
  component,
  type ComponentType,
  type Entity,
  type Fields,
  Nameplate,
  NetworkId,
  Owner,
  resource,
  ServerOnly,
  system,
  t,
  Transform,
  type World,
} from "sightline";
import {
  applyIncrementalStateSnapshot,
  checksumOf,
  createIncrementalStateSnapshot,
  createStateSnapshot,
  createWorld,
  decodeIncrementalSnapshot,
  decodeSnapshot,
  encodeSnapshot,
  findDifference,
  updateStateFromSnapshot,
} from "sightline/snapshots";
import { pack, type Packable, unpack } from "../../proto/msgpack.ts";
import { seededRandom } from "../../shared/random.ts";
import { fieldsOf, specimenMaker } from "../support/random_schema.ts";
import { at, game, names, spawnNamed, startSmallGame } from "../support/small_game.ts";
import { Census, COMPONENTS, Ill, Point, SYSTEMS, village, Villager } from "../support/village.ts";

/** All that a game can read of a world, in the order in which it iterates. */
function contents(world: World, components: readonly ComponentType[] = COMPONENTS) {
  return Array.from(world.query(), (entity) => [
    entity,
    [NetworkId, ServerOnly, ...components].map((type) => world.has(entity, type) && world.read<Fields>(entity, type)),
  ]);
}

function future(world: ReturnType<typeof village>) {
  for (let tick = 0; tick < 25; tick++) world.step();
  return [contents(world), world.tick, structuredClone(world.resource(Census)), world.random(), world.spawn()];
}

const stored = (world: World, components = COMPONENTS as readonly ComponentType[]) =>
  decodeSnapshot(encodeSnapshot(createStateSnapshot(world)), { components });

test("a restored world goes on as the first did: ids, tick, random numbers, order, resources and events", () => {
  const world = village(40);
  const snapshots = [createStateSnapshot(world), stored(world)];
  const expected = future(world);
  for (const snapshot of snapshots) {
    for (const target of [world, world, village(), village(90, 2)]) {
      updateStateFromSnapshot(target, snapshot);
      assert.deepEqual(future(target), expected);
    }
  }
});

test("when only one of two peers rolls back across spawns, their checksums still match", () => {
  const [steady, rolling] = [village(), village()];
  let saved = createStateSnapshot(rolling);
  const seen = new Set<number>();
  for (let tick = 0; tick < 60; tick++) {
    saved = createStateSnapshot(rolling, saved);
    rolling.spawn(Villager(), Transform(), Owner());
    for (let ahead = 0; ahead < tick % 5; ahead++) rolling.step();
    updateStateFromSnapshot(rolling, saved);
    rolling.step();
    steady.step();
    assert.equal(checksumOf(rolling), checksumOf(steady));
    seen.add(checksumOf(steady));
  }
  rolling.get(rolling.query(Transform).first()!, Transform).roll += Number.MIN_VALUE;
  assert.deepEqual([seen.size, checksumOf(rolling) === checksumOf(steady)], [60, false]);
});

test("an increment has a despawn, a removed component and a new untouched one, and keeps what did not change", () => {
  const [world, copy] = [createWorld(), createWorld()];
  const [gone, cured, marked] = [0, 1, 2].map((x) => world.spawn(at(x), Ill()));
  for (let i = 0; i < 500; i++) spawnNamed(world, `bystander ${i}`, i);
  const base = createStateSnapshot(world);
  world.despawn(gone);
  world.remove(cured, Ill);
  world.add(marked, Villager());
  const bytes = encodeSnapshot(createIncrementalStateSnapshot(world, base.version));
  const increment = decodeIncrementalSnapshot(bytes, { components: COMPONENTS });
  assert.throws(
    () => applyIncrementalStateSnapshot(copy, increment),
    /from version 1 to 2: the world holds no snapshot/,
  );
  updateStateFromSnapshot(copy, base);
  applyIncrementalStateSnapshot(copy, increment);
  assert.deepEqual(contents(copy), contents(world));
  assert.deepEqual([copy.isAlive(gone), copy.has(cured, Ill), copy.has(marked, Villager), copy.query().size], [
    false,
    false,
    true,
    502,
  ]);
  assert.ok(bytes.length < encodeSnapshot(base).length / 20);

  const skipped = createIncrementalStateSnapshot(world, increment.version);
  assert.throws(
    () => applyIncrementalStateSnapshot(copy, createIncrementalStateSnapshot(world, skipped.version)),
    /holds version 2/,
  );
  assert.throws(() => createIncrementalStateSnapshot(world, 99), /no snapshot with the version 99/);
});

test("over random schemas, a snapshot plus its increments equals the world, in memory or stored", async () => {
  const property = fc.property(fc.noBias(fc.noShrink(fc.integer())), (seed) => {
    const random = seededRandom(seed);
    const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
    const [world, copy] = [createWorld(), createWorld()];
    const any = () => pick([...world.query()]) ?? world.spawn();
    const make = specimenMaker(random, { pick: any, matches: Object.is });
    const kinds = [0, 1, 2].map((index) => {
      const specimens = { a: make(2), b: make(2) };
      return { specimens, type: component(`Kind${index}`, fieldsOf(specimens)) };
    });
    const components = kinds.map(({ type }) => type);
    const earlier = [createStateSnapshot(world)];
    const write = (entity = any(), { type, specimens } = pick(kinds), key = pick(["a", "b"] as const)) => {
      if (!world.has(entity, type)) world.add(entity, type());
      world.get(entity, type)[key] = specimens[key].next(world.read(entity, type)[key]);
    };
    const actions = [
      write,
      write,
      write,
      () => world.spawn(pick(components)()),
      () => world.clone(any()),
      () => world.despawn(any()),
      () => world.remove(any(), pick([ServerOnly, ...components])),
      () => world.add(any(), ServerOnly()),
      world.random,
      () => world.step(),
      () => random() < 0.3 && earlier.push(createStateSnapshot(world)),
      () => random() < 0.3 && updateStateFromSnapshot(world, pick(earlier)),
    ];
    for (let i = 0; i < 20; i++) pick(actions)();
    const first = random() < 0.5 ? createStateSnapshot(world) : stored(world, components);
    updateStateFromSnapshot(copy, first);
    const versions = [first.version];
    for (let round = 0; round < 8; round++) {
      for (let i = random() * 15; i > 1; i--) pick(actions)();
      const increment = createIncrementalStateSnapshot(world, random() < 0.7 ? versions.at(-1)! : pick(versions));
      versions.push(increment.version);
      applyIncrementalStateSnapshot(
        copy,
        random() < 0.5 ? increment : decodeIncrementalSnapshot(encodeSnapshot(increment), { components }),
      );
      assert.deepEqual(contents(copy, components), contents(world, components));
      assert.equal(checksumOf(copy), checksumOf(world));
    }
  });
  await fc.assert(property, { seed: 7, numRuns: Number(Deno.env.get("PROPERTY_RUNS") ?? 100) });
});

test("a snapshot is not reached by later changes, and what opts out is left alone", () => {
  const Sprite = component("Sprite", { frame: t.uint8() }, { shouldSerialize: false });
  const Cache = resource("Cache", () => new Point(1), { shouldSerialize: false });
  const world = village(3);
  const entity = world.spawn(Sprite(), Villager({ notes: Uint8Array.of(1) }));
  const [cache, villager, sum] = [world.resource(Cache), world.get(entity, Villager), checksumOf(world)];
  for (const snapshot of [createStateSnapshot(world), stored(world, [...COMPONENTS, Sprite])]) {
    for (let frame = 1; frame <= 2; frame++) {
      (villager.notes as Uint8Array).fill(9);
      world.resource(Census).byJob.clear();
      world.get(entity, Sprite).frame = frame;
      const later = world.get(world.spawn(Sprite()), Sprite);
      updateStateFromSnapshot(world, snapshot);
      assert.deepEqual([checksumOf(world), villager.notes[0], world.get(entity, Sprite).frame], [sum, 1, frame]);
      assert.deepEqual([world.query(Sprite).size, world.resource(Cache) === cache], [1, true]);
      assert.throws(() => later.frame, /its entity or component is gone/);
    }
  }
  world.resource(resource("Socket", () => ({ peer: new Point(1) })));
  assert.throws(() => createStateSnapshot(world), /resource Socket: it holds a Point.*shouldSerialize: false/);
});

test("a stored snapshot loads after fields and components are added, dropped or reordered, and migrate does the rest", () => {
  const Old = component("Unit", {
    hp: t.uint8(),
    job: t.enum(["idle", "smith"]),
    at: t.vec2(),
    bag: t.list(t.struct({ item: t.string(), worn: t.bool() })),
    luck: t.int8(),
    level: t.string(),
  });
  const New = component("Unit", {
    bag: t.list(t.struct({ count: t.uint8({ default: 1 }), item: t.string() })),
    job: t.enum(["farmer", "smith", "idle"]),
    mana: t.uint8({ default: 5 }),
    at: t.vec3({ step: 1, default: { x: 0, y: 0, z: 64 } }),
    health: t.float32(),
    level: t.uint8(),
  });
  const [old, world] = [createWorld(), createWorld()];
  const unit = old.spawn(
    Old({ hp: 7, job: "smith", at: { x: 1.25, y: 2 }, bag: [{ item: "rope", worn: true }], level: "3" }),
    Ill(),
  );
  const bytes = encodeSnapshot(createStateSnapshot(old), { gameVersion: 4 });
  assert.throws(() => decodeSnapshot(bytes, { components: [New] }), {
    name: "SnapshotError",
    message: /Unit.level must be a number, not "3". Convert it in migrate/,
  });
  const snapshot = decodeSnapshot(bytes, {
    components: [Nameplate, New],
    migrate({ gameVersion, entities }) {
      for (const held of entities.values()) {
        const { hp, level, ...rest } = held.get("Unit")!;
        held.set("Unit", { ...rest, health: hp, level: Number(level) }).set("Nameplate", {
          text: `from ${gameVersion}`,
        });
      }
    },
  });
  updateStateFromSnapshot(world, snapshot);
  assert.deepEqual(world.read(unit, New), {
    bag: [{ count: 1, item: "rope" }],
    job: "smith",
    mana: 5,
    at: { x: 1.25, y: 2, z: 64 },
    health: 7,
    level: 3,
  });
  assert.deepEqual([world.get(unit, Nameplate).text, snapshot.dropped], ["from 4", ["Ill", "Unit.luck"]]);
});

test("a corrupt, truncated or newer snapshot gives a clear error, and leaves the world as it was", () => {
  const world = village(10);
  const [bytes, sum] = [encodeSnapshot(createStateSnapshot(village(20))), checksumOf(world)];
  const cases: [Uint8Array, RegExp][] = [
    [bytes.with(500, bytes[500] ^ 1), /corrupt: its checksum is wrong/],
    [bytes.subarray(0, -1), /truncated/],
    [new Uint8Array(), /truncated/],
    [pack({ hello: 1 }), /it is not a snapshot/],
    [
      pack({ ...unpack(bytes) as Record<string, Packable>, formatVersion: 2 }),
      /in format 2, .* reads up to 1: upgrade/,
    ],
    [encodeSnapshot(createIncrementalStateSnapshot(world, createStateSnapshot(world).version)), /it is not whole/],
  ];
  for (const [bad, message] of cases) {
    assert.throws(() => updateStateFromSnapshot(world, decodeSnapshot(bad, { components: COMPONENTS })), {
      name: "SnapshotError",
      message,
    });
  }
  assert.throws(() => updateStateFromSnapshot(world, bytes as never), /call decodeSnapshot first/);
  assert.equal(checksumOf(world), sum);
});

test("a sim's world can start from a snapshot, and is not restored under its players or inside a system", async () => {
  const first = await startSmallGame();
  const { player } = await first.join();
  const tree = spawnNamed(first.world, "tree", 1);
  first.world.add(tree, Owner({ player: player.id }));
  const snapshot = stored(first.world, game.components);
  assert.throws(() => updateStateFromSnapshot(first.world, snapshot), /it has players. Do it in onStart/);

  const second = await startSmallGame({ onStart: (world) => updateStateFromSnapshot(world, snapshot) });
  const { client, replica } = await second.join();
  assert.deepEqual([names(client), client.playerId, client.owns(replica(tree as Entity)!)], [["tree"], 2, false]);
  const inside = createWorld({ systems: [system("load", (world) => updateStateFromSnapshot(world, snapshot))] });
  assert.throws(() => inside.step(), /a system is running/);
});

test("where two worlds differ is named by entity, component and field", () => {
  const entity = village(30).query(Transform).without(Ill).first()!;
  const cases: [(world: World) => unknown, unknown][] = [
    [() => {}, undefined],
    [(world) => world.get(entity, Transform).position.y = 2, {
      entity,
      path: "Transform.position.y",
      first: 0,
      second: 2,
    }],
    [(world) => world.add(entity, Ill()), { entity, path: "Ill", first: false, second: true }],
    [(world) => world.despawn(entity), { entity, path: "alive", first: true, second: false }],
  ];
  for (const [change, expected] of cases) {
    const changed = village(30);
    change(changed);
    assert.deepEqual(findDifference(village(30), changed), expected);
  }
  for (
    const [change, path] of [[(world: World) => world.resource(Census).births++, "resource Census"], [
      (world: World) => world.random(),
      "random",
    ]] as const
  ) {
    const changed = village(30);
    change(changed);
    assert.equal(findDifference(village(30), changed)?.path, path);
  }
});

test("a sync test passes a deterministic game unchanged, and names a system with Math.random or with state of its own", () => {
  const tested = createWorld({ systems: SYSTEMS, syncTest: true });
  for (let tick = 0; tick < 40; tick++) tested.step();
  assert.equal(checksumOf(tested), checksumOf(village(40)));

  let calls = 0;
  for (const source of [Math.random, () => ++calls]) {
    const cheat = system("cheat", (world) => world.tick === 5 && world.commands.spawn(Transform({ roll: source() })));
    const world = createWorld({ systems: [SYSTEMS[0], cheat, SYSTEMS[1]], syncTest: true });
    for (let tick = 1; tick < 5; tick++) world.step();
    assert.throws(
      () => world.step(),
      /System cheat is not deterministic: on tick 5, it left Transform.roll of entity \d+ as/,
    );
  }
});

test("the stored snapshot of format 1 opens whole, and its world goes on as it did", () => {
  const snapshot = decodeSnapshot(readFileSync(new URL("../fixtures/village.v1.snapshot", import.meta.url)), {
    components: COMPONENTS,
  });
  const world = village();
  updateStateFromSnapshot(world, snapshot);
  assert.deepEqual([snapshot.dropped, contents(world)], [[], contents(village(100))]);
  assert.deepEqual(future(world), future(village(100)));
});
