// This is never run. Each @ts-expect-error is a mistake that must not compile, and all else must.
import {
  CombatText,
  component,
  defineGame,
  type Entity,
  EntityStats,
  fieldType,
  message,
  type ReadonlyWorld,
  request,
  t,
  Transform,
  variant,
  type World,
} from "sightline";
import type { Client } from "sightline/client";
import { broadcast, defineServer, onMessage, onRequest } from "sightline/server";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const is = <Expected>() => <Actual>(_value: Actual, ..._same: Same<Actual, Expected> extends true ? [] : [never]) => {};

const tile = fieldType({ name: "tile", default: { column: 0, row: 0 }, lanes: { column: {}, row: {} } });
const Unit = component("Unit", {
  hp: t.uint8(),
  gold: t.uint64(),
  order: t.enum(["idle", "move"]),
  marks: t.flags(["wet", "lit"]),
  target: t.entity(),
  goal: t.optional(t.vec2()),
  cargo: t.list(t.struct({ item: t.string(), count: t.uint8() })),
  scores: t.map(t.enum(["red", "blue"]), t.int32()),
  at: tile(),
});
const Say = message("Say", { text: t.string() });
const Ready = message("Ready");
const Buy = request("Buy", { item: t.string() }, { price: t.uint8() });
const Leave = request("Leave", {});
const game = defineGame({ name: "types", components: [Unit], input: { fire: t.bool() }, messages: [Say, Buy] });

export function declarations() {
  // @ts-expect-error: a default of the wrong type
  t.uint8({ default: "1" });
  // @ts-expect-error: a default that is not among the names
  t.enum(["idle"], { default: "move" });
  // @ts-expect-error: an option of another type
  t.string({ step: 1 });
  // @ts-expect-error: no such audience
  t.bool({ sendTo: "friends" });
  // @ts-expect-error: no such axis
  t.vec2({ axes: ["z"] });
  // @ts-expect-error: a type that was not called
  component("A", { hp: t.uint8 });
  // @ts-expect-error: a custom type's default, with a key missing
  tile({ default: { column: 1 } });
  // @ts-expect-error: no such key in a custom type's own code
  fieldType({ name: "a", default: { x: 0 }, lanes: { x: {} }, distanceSquared: (a, b) => a.y - b.x });
  variant(Transform, { position: t.int3() });
  // @ts-expect-error: a variant of no such field
  variant(Transform, { size: t.uint8() });
  // @ts-expect-error: a variant that holds another kind of value
  variant(Transform, { position: t.vec2() });
  // @ts-expect-error: an encoding that holds another kind of value
  defineGame({ name: "a", components: [], encodings: { bool: () => t.uint8() } });
  defineServer(game, { onJoin: () => null, position: { component: Unit, field: "at" } });
  // @ts-expect-error: no such field to be the position
  defineServer(game, { onJoin: () => null, position: { component: Unit, field: "place" } });
}

export function systems(world: World, entity: Entity) {
  const unit = world.get(entity, Unit);
  is<bigint>()(unit.gold);
  is<"idle" | "move">()(unit.order);
  is<Entity | null>()(unit.target);
  is<number>()(unit.at.column);
  is<number | undefined>()(unit.scores.red);
  is<ReadonlyWorld>()<ReadonlyWorld>(world);
  unit.cargo = [...unit.cargo, { item: "rope", count: 1 }];
  unit.marks.wet = true;
  // @ts-expect-error: no such field
  Unit({ health: 1 });
  // @ts-expect-error: a number for a bigint
  Unit({ gold: 1 });
  // @ts-expect-error: not among the names
  unit.order = "attack";
  // @ts-expect-error: no such flag
  unit.marks.dry = true;
  // @ts-expect-error: a number is not an entity
  unit.target = 5;
  // @ts-expect-error: it may be null
  unit.goal.x;
  // @ts-expect-error: a change in place
  unit.cargo.push({ item: "rope", count: 1 });
  // @ts-expect-error: a change in place, deeper down
  unit.cargo[0].count = 2;
  // @ts-expect-error: no such key
  unit.scores = { green: 1 };
  // @ts-expect-error: a component, not its value
  world.spawn(Unit);
  // @ts-expect-error: no such part of a stat
  EntityStats.set(world, entity, "health", { maximum: 1 });
  world.query(Unit).eachBlock((block) => {
    block.write(Unit).at.row[0] = 1;
    // @ts-expect-error: these columns are for reading
    block.read(Unit).hp[0] = 1;
  });
}

export function messages(world: World) {
  broadcast(world, Ready);
  // @ts-expect-error: it has no fields
  broadcast(world, Ready, { now: true });
  // @ts-expect-error: a value of the wrong type
  broadcast(world, Say, { text: 1 });
  // @ts-expect-error: a request is not a message
  broadcast(world, Buy, { item: "rope" });
  onMessage(Say, (_, player, said) => (is<{ text: string }>()(said), player.send(Say, said)));
  onRequest(Leave, () => {});
  onRequest(Buy, () => Promise.resolve({ price: 1 }));
  // @ts-expect-error: a reply of the wrong type
  onRequest(Buy, () => ({ price: "free" }));
  // @ts-expect-error: no reply
  onRequest(Buy, () => {});
}

export async function page(client: Client<typeof game.input.fields>, entity: Entity) {
  is<{ price: number }>()(await client.request(Buy, { item: "rope" }));
  client.onOneShot(CombatText, "popups", (_, { amount }) => is<number>()(amount));
  // @ts-expect-error: not a list
  client.onOneShot(Unit, "hp", () => {});
  // @ts-expect-error: no such control
  client.input.set({ jump: true });
  // @ts-expect-error: no such field
  client.send(Say, { words: "hi" });
  // @ts-expect-error: the view is for reading
  client.view.get(entity, Unit).at.row = 1;
}
