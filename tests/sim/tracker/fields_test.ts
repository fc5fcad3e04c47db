import assert from "node:assert/strict";
import { test } from "node:test";
import {
  component,
  defineGame,
  type Entity,
  type Fields,
  fieldType,
  type GameOptions,
  Nameplate,
  Owner,
  ServerOnly,
  t,
  Transform,
  variant,
} from "sightline";
import type { ServerOptions } from "sightline/server";
import { startHarness } from "../../support/harness.ts";
import { at } from "../../support/small_game.ts";

const Link = component("Link", { target: t.entity(), others: t.list(t.struct({ who: t.entity() })) });
const Bag = component("Bag", { items: t.list(t.string(), { maxLength: 3 }), counts: t.map(t.string(), t.uint8()) });
const Hand = component("Hand", {
  card: t.string({ sendTo: "owner" }),
  tell: t.string({ sendTo: "others" }),
  plan: t.string({ sendTo: "none" }),
});

function start<Input extends Fields>(options: Partial<GameOptions<Input>> = {}, server: Partial<ServerOptions> = {}) {
  const game = defineGame({ name: "fields", components: [Transform, Link, Bag, Hand], ...options });
  return startHarness(game, { viewRadius: 32, onJoin: (world) => world.spawn(Transform()), ...server });
}

test("a game with 300 components, one of them with 33 fields, replicates them all", async () => {
  const Wide = component("Wide", Object.fromEntries(Array.from({ length: 33 }, (_, i) => [`f${i}`, t.bool()])));
  const many = Array.from({ length: 298 }, (_, i) => component(`C${i}`, { value: t.uint16() }));
  const { world, join, tick } = await start({ components: [Transform, ...many, Wide] });
  const entity = world.spawn(at(1), Wide(), ...many.map((type, value) => type({ value })));
  const { client: { view }, replica } = await join();
  world.get(entity, Wide).f32 = true;
  world.get(entity, many[297]).value = 9;
  world.remove(entity, many[200]);
  await tick();
  for (const type of [Wide, ...many]) {
    const read = (from: typeof view, one: Entity) => from.has(one, type) && from.read<Fields>(one, type);
    assert.deepEqual(read(view, replica(entity)!), read(world, entity));
  }
});

test("two entities that refer to each other both resolve, from the first callback on", async () => {
  const { world, join, tick } = await start();
  const { client, replica } = await join();
  const seen: (Entity | null)[] = [];
  client.onEnter((entity) => client.view.has(entity, Link) && seen.push(client.view.get(entity, Link).target));
  const a = world.spawn(at(1), Link());
  const b = world.spawn(at(2), Link({ target: a }));
  world.get(a, Link).target = b;
  await tick();
  assert.deepEqual(seen, [replica(b), replica(a)]);
});

test("a reference reads as absent while its target is out of view, resolves when it is in, and never names another", async () => {
  const { world, join, tick } = await start();
  const target = world.spawn(at(100));
  const holder = world.spawn(at(1), Link({ target, others: [{ who: target }] }));
  const { client, replica } = await join();
  let changes = 0;
  client.onChange(Link, () => changes++);
  const expect = async (resolved: boolean, changesSoFar: number) => {
    await tick();
    const who = resolved ? replica(target)! : null;
    assert.deepEqual([client.view.read(replica(holder)!, Link), changes], [
      { target: who, others: [{ who }] },
      changesSoFar,
    ]);
  };
  await expect(false, 0);
  world.add(target, at(2));
  await expect(true, 1);
  world.add(target, at(100));
  // It takes the slot that the target had on the client.
  world.spawn(at(3));
  await expect(false, 2);
  world.add(target, at(2));
  await expect(true, 3);
  world.add(target, ServerOnly());
  await expect(false, 4);
  world.remove(target, ServerOnly);
  await expect(true, 5);
  world.despawn(target);
  world.spawn(at(2));
  await expect(false, 6);
  world.get(holder, Link).target = target;
  await expect(false, 6);
});

test("after despawnAll, the player's own entity refers to nothing that is gone", async () => {
  const { world, join, tick } = await start();
  const { client, player, wire } = await join();
  world.add(player.entity!, Link({ target: world.spawn(at(1)), others: [{ who: player.entity! }] }));
  await tick();
  wire.down = (bytes) => bytes[0] === 2 ? undefined : bytes;
  player.viewer.despawnAll();
  await tick();
  assert.deepEqual(client.view.read(client.entity!, Link), { target: null, others: [{ who: client.entity }] });
});

test("an input can name an entity that its player sees, and no other", async () => {
  const { game, world, join, tick } = await start({ input: { aim: t.entity() } });
  const target = world.spawn(at(1));
  const seats = [await join({ delayMs: 200 }), await join({ delayMs: 200 })];
  // Its client has yet to hear of this, as a cheat would pretend.
  seats[1].player.viewer.hide(target);
  for (const { client, replica } of seats) client.input.set({ aim: replica(target)! });
  await tick(15);
  assert.ok(seats.every(({ client }) => client.input.appliedFrame > 0));
  assert.deepEqual(seats.map(({ player }) => world.get(player.entity!, game.input).aim), [target, null]);
});

test("when ownership changes, each gets the fields that are now theirs, loses the rest, and never has other bytes", async () => {
  const { world, join, tick } = await start();
  const [first, second, third] = [await join(), await join(), await join()];
  const entity = world.spawn(at(1), Owner({ player: first.player.id }));
  await tick();
  world.add(entity, Hand({ card: "ace of spades", tell: "is sweating", plan: "fold early" }));
  const hands = () => [first, second, third].map(({ client, replica }) => client.view.read(replica(entity)!, Hand));
  const [owners, others] = [{ card: "ace of spades", tell: "", plan: "" }, { card: "", tell: "is sweating", plan: "" }];
  await tick();
  assert.deepEqual(hands(), [owners, others, others]);
  assert.equal(first.wire.carried("is sweating"), false);
  assert.equal(second.wire.carried("ace of spades"), false);

  world.get(entity, Owner).player = second.player.id;
  await tick(31);
  assert.deepEqual(hands(), [others, owners, others]);
  assert.equal(third.wire.carried("ace of spades"), false);
  for (const { wire, client } of [first, second, third]) {
    assert.deepEqual([wire.carried("fold early"), client.stats.mismatches], [false, 0]);
  }
});

test("an item appended to a hidden entity's list appears once when the entity is shown", async () => {
  const { world, join, tick } = await start();
  const entity = world.spawn(at(1), Bag({ items: ["rope"] }));
  const [{ client, player, replica }] = [await join(), await join()];
  player.viewer.hide(entity);
  await tick();
  const bag = world.get(entity, Bag);
  bag.items = [...bag.items, "lamp"];
  player.viewer.show(entity);
  await tick(2);
  assert.deepEqual(client.view.get(replica(entity)!, Bag).items, ["rope", "lamp"]);
});

test("a map key that is deleted and set again in one tick holds the new value", async () => {
  const { world, join, tick } = await start();
  const entity = world.spawn(at(1), Bag({ counts: { arrows: 3, coins: 1 } }));
  const { client, replica } = await join();
  const bag = world.get(entity, Bag);
  bag.counts = { ...bag.counts, arrows: undefined };
  assert.equal("arrows" in bag.counts, false);
  bag.counts = { ...bag.counts, arrows: 9, ["__proto__"]: 2 };
  await tick();
  assert.deepEqual(Object.entries(client.view.get(replica(entity)!, Bag).counts), [["__proto__", 2], ["arrows", 9], [
    "coins",
    1,
  ]]);
});

test("a change in place, which would not replicate, throws; and so does a value past its bound, changing nothing", async () => {
  const { world } = await start();
  const items = ["rope"];
  const bag = world.get(world.spawn(Bag({ items })), Bag);
  items.push("not shared");
  assert.throws(() => (bag.items as string[]).push("lamp"), TypeError);
  assert.throws(() => (bag.counts as Record<string, number>).coins = 1, TypeError);
  assert.throws(() => bag.items = ["a", "b", "c", "d"], /Bag.items holds at most 3 items, not 4/);
  assert.throws(() => bag.items = [1 as never], /In Bag.items, item must be of type string, not 1/);
  assert.throws(() => bag.counts = { ["k".repeat(256)]: 1 }, /Bag.counts cannot have the key/);
  assert.deepEqual(bag.items, ["rope"]);
});

test("a variant changes how a component travels, and nothing of how it is used", async () => {
  const Flat = variant(Transform, {
    position: t.vec3({ step: 1 / 4, axes: ["x", "z"] }),
    roll: t.angle({ sendTo: "none" }),
  });
  const harness = await start({ components: [Flat] });
  const entity = harness.world.spawn(Transform({ position: { x: 1.1, y: 5, z: -2.4 }, yaw: Math.PI / 2, roll: 1 }));
  const { client, replica } = await harness.join();
  assert.deepEqual(client.view.read(replica(entity)!, Transform), {
    position: { x: 1, y: 0, z: -2.5 },
    yaw: Math.PI / 2,
    pitch: 0,
    roll: 0,
  });
  assert.equal(harness.world.get(entity, Transform).position.y, 5);

  const plain = defineGame({ name: "fields", components: [Transform] });
  await assert.rejects(harness.until(harness.dial({}, plain).connecting), /Transform.position is vec3.* on the server/);
});

test("a game's own encoding replaces a built-in's everywhere: in components, lists and input", async () => {
  const shouted = fieldType<string>({
    name: "shouted",
    default: "",
    maxBytes: 64,
    ownOptions: ["maxBytes"],
    toBytes: (text) => new TextEncoder().encode(text.toUpperCase()),
    fromBytes: (bytes) => new TextDecoder().decode(bytes),
  });
  const harness = await start({
    components: [Transform, Nameplate, Bag, Hand],
    input: { say: t.string() },
    encodings: { string: shouted },
  });
  const entity = harness.world.spawn(
    at(1),
    Nameplate({ text: "bo" }),
    Bag({ items: ["rope"] }),
    Hand({ card: "ace", tell: "hm" }),
  );
  const { client, player, replica } = await harness.join();
  client.input.set({ say: "hi" });
  await harness.tick(3);
  const [name, bag, hand] = [Nameplate, Bag, Hand].map((type) => client.view.read<Fields>(replica(entity)!, type));
  assert.deepEqual([name.text, bag.items, hand], ["BO", ["ROPE"], { card: "", tell: "HM", plan: "" }]);
  assert.equal(harness.world.get(player.entity!, harness.game.input).say, "HI");
});

test("any vector field can be the position: a built-in, a custom record, or a custom type with lanes of its own", async () => {
  const tile = fieldType({ name: "tile", default: { column: 0, row: 0 }, lanes: { column: {}, row: {} } });
  const tuple = fieldType({
    name: "tuple",
    default: [0, 0, 0] as readonly number[],
    lanes: { east: {}, up: {}, north: {} },
    toLanes: (value, lanes) => lanes.set(value),
    fromLanes: (lanes) => [...lanes],
  });
  const cases = [
    [t.vec2(), { x: 24, y: 18 }, { x: 24, y: 24 }],
    [t.int3(), { x: 0, y: 32, z: 0 }, { x: 0, y: 33, z: 0 }],
    [tile(), { column: -24, row: 18 }, { column: 0, row: -33 }],
    [tuple(), [0, 18, 24], [1, 40, 1]],
  ] as const;
  for (const [field, near, far] of cases) {
    const Place = component<Fields>("Place", { spot: field });
    const { world, join } = await start({ components: [Place] }, {
      position: { component: Place, field: "spot" },
      onJoin: (world) => world.spawn(Place()),
    });
    const entities = [near, far].map((spot) => world.spawn(Place({ spot })));
    const { replica } = await join();
    assert.deepEqual(entities.map((entity) => replica(entity) !== undefined), [true, false], field.type.name);
  }
});

test("a variant keeps what its component declared: each part's audience, and the default of an axis that is not sent", async () => {
  const Seat = component("Seat", {
    hand: t.struct({ size: t.uint8(), card: t.string({ sendTo: "owner" }) }),
    spot: t.vec3({ default: { x: 0, y: 7, z: 0 } }),
  });
  const hand = t.struct({ size: t.uint8({ max: 7 }), card: t.string({ maxBytes: 16 }) });
  const { world, join } = await start({ components: [variant(Seat, { hand, spot: t.vec3({ axes: ["x", "z"] }) })] });
  const entity = world.spawn(at(1), Seat({ hand: { size: 2, card: "ace of spades" }, spot: { x: 1, y: 2, z: 3 } }));
  const { client, replica, wire } = await join();
  assert.deepEqual(client.view.read(replica(entity)!, Seat), {
    hand: { size: 2, card: "" },
    spot: { x: 1, y: 7, z: 3 },
  });
  assert.equal(wire.carried("ace of spades"), false);
});

test("no two entities share bytes, and a value that a type cannot turn into lanes is refused where it is assigned", async () => {
  const letter = fieldType({
    name: "letter",
    default: "a",
    lanes: { value: { min: 0, max: 127 } },
    toLanes: (text, lanes, report) => text.length === 1 ? lanes[0] = text.charCodeAt(0) : report(),
    fromLanes: (lanes) => String.fromCharCode(lanes[0]),
  });
  const Save = component("Save", { data: t.bytes({ default: new Uint8Array(2) }), grade: letter() });
  const { world } = await start();
  const [one, other] = [world.spawn(Save()), world.spawn(Save())].map((entity) => world.get(entity, Save));
  one.data = (one.data as Uint8Array).fill(9);
  assert.deepEqual([...other.data, ...world.get(world.spawn(Save()), Save).data], [0, 0, 0, 0]);
  assert.throws(() => one.grade = "zzz", /Save.grade cannot carry "zzz"/);
});
