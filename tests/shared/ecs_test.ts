import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import {
  component,
  type Entity,
  event,
  NetworkId,
  resource,
  type System,
  system,
  systemGroup,
  t,
  Transform,
} from "sightline";
import { IntList } from "../../base/arrays.ts";
import { AuthoritativeEcs } from "../../shared/ecs/authoritative_ecs.ts";
import { schedule } from "../../shared/ecs/schedule.ts";

const Count = component("Count", { value: t.int32(), on: t.bool({ default: true }), label: t.string() });
const Tag = component("Tag");

function createWorld(systems: System[] = [], seed = 1) {
  const onError = (error: unknown) => {
    throw error;
  };
  return new AuthoritativeEcs({ name: "test", tickRate: 20, seed, systems: schedule(systems), onError });
}

test("a component holds exact values, and starts from its defaults", () => {
  const world = createWorld();
  const entity = world.spawn(Transform({ yaw: 0.123456789 }), Count({ label: "a" }));
  world.get(entity, Transform).position.x += 1e-9;
  world.get(entity, Count).on = false;
  assert.deepEqual(world.read(entity, Transform), {
    position: { x: 1e-9, y: 0, z: 0 },
    yaw: 0.123456789,
    pitch: 0,
    roll: 0,
  });
  assert.equal(JSON.stringify(world.get(entity, Count)), '{"value":0,"on":false,"label":"a"}');
  assert.equal(inspect(world.get(entity, Transform).position), "{ x: 1e-9, y: 0, z: 0 }");
});

test("a live component can be the source of another's values", () => {
  const world = createWorld();
  const source = world.get(world.spawn(Transform({ position: { x: 1, y: 2, z: 3 }, yaw: 1 })), Transform);
  const copy = world.spawn(Transform(source));
  const moved = world.spawn(Transform());
  world.get(moved, Transform).position = source.position;
  source.position.x = 9;
  assert.throws(() => Transform({ ...source, yaw: 2 }), /cannot be spread: take a copy with world.read/);
  assert.throws(
    () => Transform({ position: { ...source.position, y: 1 } }),
    /A live Transform.position cannot be spread/,
  );
  assert.deepEqual([world.get(copy, Transform).yaw, world.get(copy, Transform).position.x], [1, 1]);
  assert.deepEqual(world.read(moved, Transform).position, { x: 1, y: 2, z: 3 });
});

test("a mistake is named, and changes nothing", () => {
  const world = createWorld();
  const entity = world.spawn(Transform());
  assert.throws(() => Count({ valeu: 1 } as never), /Count has no field valeu; it has: value, on, label/);
  assert.throws(() => Count({ label: 5 as never }), /Count.label must be of type string, not 5/);
  assert.throws(() => world.spawn(Tag(), Count as never), /write Count\(\), not Count/);
  assert.throws(() => world.get(entity, Count), /Cannot get Count of entity \d+: it has none/);
  assert.throws(() => world.query(undefined as never), /Expected a component, not undefined/);
  assert.throws(() => world.get(entity, Transform).position = { x: 1, y: 2 } as never, /position.z must be a number/);
  assert.throws(() => world.get(entity, NetworkId).id = 5, /the engine manages it/);
  assert.throws(() => world.remove(entity, NetworkId), /the engine manages it/);
  assert.deepEqual([world.query().size, world.get(entity, Transform).position.x], [1, 0]);
});

test("a handle never names a later entity in its slot", () => {
  const world = createWorld();
  const handles = new Set<Entity>();
  for (let i = 0; i < 5000; i++) {
    const entity = world.spawn(Tag());
    handles.add(entity);
    world.despawn(entity);
  }
  const last = world.spawn(Tag());
  assert.equal(handles.size, 5000);
  assert.ok([...handles].every((old) => !world.isAlive(old) && !world.has(old, Tag) && !world.despawn(old)));
  assert.deepEqual([...world.query(Tag)], [last]);
});

test("queries are cached, follow changes, and go in slot order", () => {
  const world = createWorld();
  const entities = Array.from({ length: 100 }, (_, value) => world.spawn(Count({ value })));
  const query = world.query(Count).without(Tag);
  assert.equal(query, world.query(Count).without(Tag));
  for (const entity of entities.slice(3, 98)) world.add(entity, Tag());
  world.despawn(entities[1]);
  world.spawn(Count({ value: -1 }));
  assert.deepEqual([...query].map((entity) => world.get(entity, Count).value), [0, -1, 2, 98, 99]);
  assert.deepEqual([query.size, query.first(), world.query(Transform).first()], [5, entities[0], undefined]);
});

test("a loop visits what matched at its start and still does", () => {
  const world = createWorld();
  const [a, b, c, d] = [0, 1, 2, 3].map(() => world.spawn(Tag()));
  const visited = [];
  for (const entity of world.query(Tag)) {
    visited.push(entity);
    world.despawn(b);
    world.remove(c, Tag);
    world.spawn(Tag());
  }
  assert.deepEqual(visited, [a, d]);
});

test("a block loop writes columns, marks just its entities, and changes structure through commands", () => {
  const double = system("double", (world) => {
    world.query(Count, Tag).eachBlock((block) => {
      const { value } = block.write(Count);
      for (const slot of block.slots) if ((value[slot] *= 2) > 1500) world.commands.despawn(block.entity(slot));
      assert.throws(() => world.spawn(), /inside eachBlock: use world.commands.spawn/);
      assert.throws(() => block.read(Transform), /add it to the query/);
    });
  });
  const world = createWorld([double]);
  const entities = Array.from(
    { length: 1000 },
    (_, value) => world.spawn(Count({ value }), ...value % 2 ? [Tag()] : []),
  );
  const [watcher, written] = [world.storage.storeOf(Count).watch(), new IntList()];
  watcher.drainInto(new IntList());
  world.step();
  watcher.drainInto(written);
  assert.deepEqual(written.toArray(), Array.from({ length: 500 }, (_, i) => 2 * i + 1));
  assert.deepEqual([world.get(entities[700], Count).value, world.get(entities[701], Count).value], [700, 1402]);
  assert.equal(world.query().size, 875);
});

test("systems run in listed order, except where a constraint or a group says otherwise", () => {
  const nothing = () => {};
  const physics = systemGroup("physics");
  const draw = system("draw", nothing, { after: [physics] });
  const collide = system("collide", nothing, { group: physics });
  const move = system("move", nothing, { group: physics, before: [collide] });
  const think = system("think", nothing, { before: [move] });
  const order = schedule([system("first", nothing), draw, collide, move, think, system("last", nothing)]);
  assert.deepEqual(order.map(({ name }) => name), ["first", "think", "move", "collide", "draw", "last"]);
});

test("a cycle, a missing system and an async one are errors that name them", () => {
  const a = system("a", () => {});
  const b = system("b", () => {}, { after: [a] });
  const c = system("c", () => {}, { after: [b], before: [a] });
  assert.throws(() => schedule([a, b, c]), /cycle: a → b → c → a/);
  assert.throws(() => schedule([b]), /b is ordered against a, which is not among/);
  assert.throws(() => schedule([a, a]), /a is listed twice/);
  assert.throws(() => system("load", async () => await null), /load cannot be async/);
});

test("each system sees each event once, whether it runs before or after the sender", () => {
  const Ping = event<string>("Ping");
  const seen: Record<string, string[]> = { early: [], sender: [], late: [] };
  const reader = (name: string) =>
    system(name, (world) => {
      if (name === "sender" && world.tick <= 2) world.emit(Ping, `tick ${world.tick}`);
      seen[name].push(...world.events(Ping));
    });
  const world = createWorld(Object.keys(seen).map(reader));
  world.emit(Ping, "outside");
  for (let i = 0; i < 5; i++) world.step();
  for (const events of Object.values(seen)) assert.deepEqual(events, ["outside", "tick 1", "tick 2"]);
});

test("each world has its own resources, and random numbers that follow from its seed", () => {
  const Score = resource("Score", () => ({ points: 0 }));
  const worlds = [createWorld([], 1), createWorld([], 1), createWorld([], 2)];
  worlds[0].resource(Score).points++;
  assert.deepEqual(worlds.map((world) => world.resource(Score).points), [1, 0, 0]);
  const [a, b, c] = worlds.map((world) => Array.from({ length: 4000 }, () => world.random()));
  assert.deepEqual(a, b);
  assert.ok(c.every((value) => !a.includes(value)));
  assert.ok(Math.abs(a.filter((value) => value < 0.25).length - 1000) < 100);
});

test("to spread or list a live value throws, and never gives undefined", () => {
  const world = createWorld();
  const live = world.get(world.spawn(Transform()), Transform);
  const uses = [
    (value: object) => ({ ...value }),
    Object.entries,
    Object.values,
  ];
  for (const use of uses) {
    assert.throws(() => use(live), /A live Transform cannot be spread: take a copy with world.read/);
    assert.throws(() => use(live.position), /A live Transform.position cannot be spread/);
  }
});
