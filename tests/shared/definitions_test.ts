import assert from "node:assert/strict";
import { test } from "node:test";
import {
  component,
  defineGame,
  fieldType,
  message,
  NetworkId,
  request,
  system,
  t,
  Transform,
  variant,
} from "sightline";
import {
  defineServer,
  FindVisibleEntities,
  onMessage,
  onRequest,
  QueueUpdate,
  type ServerOptions,
} from "sightline/server";

const Ping = message("Ping");
const game = defineGame({ name: "game", components: [Transform], messages: [Ping] });
const onJoin: ServerOptions["onJoin"] = (world) => world.spawn();
const byte = { min: 0, max: 255 };

const mistakes: [() => unknown, RegExp][] = [
  [() => component("A", { hp: t.uint8 as never }), /A.hp: call its type/],
  [() => component("A", { hp: 5 as never }), /A.hp: expected a field such as t.uint8\(\), not 5/],
  [() => component("A", { hp: t.uint8({ default: 300 }) }), /A.hp: its default, 300, is outside/],
  [() => component("A", { hp: t.uint8({ sendTo: "me" as never }) }), /A.hp: sendTo must be one of/],
  [() => component("A", { $slot: t.uint8() }), /A.\$slot: that name is reserved/],
  [() => component("A", { x: t.float32({ step: 0 }) }), /A.x: its step must be a positive number/],
  [() => component("A", { x: t.float32({ step: 1e-9, min: 0, max: 100 }) }), /does not fit in 32 bits/],
  [() => component("A", { x: t.angle({ bits: 2.5 }) }), /bits must be a whole number from 1 to 30/],
  [
    () => component("A", { x: fieldType({ name: "a", default: 0, lanes: { value: { ...byte, wraps: true } } })() }),
    /power of two/,
  ],
  [
    () =>
      component("A", {
        x: fieldType({ name: "a", default: 0, lanes: { value: byte }, interpolation() {} } as never)(),
      }),
    /type a has interpolation, which is none of/,
  ],
  [() => component("A", { x: t.string({ maxBytes: 1e9 }) }), /maxBytes must be a whole number from 1 to 65535/],
  [
    () => component("A", { x: fieldType({ name: "pair", default: { a: 0, b: 0 }, lanes: { a: byte } })() }),
    /type pair needs the lanes a, b/,
  ],
  [() => component("A", { x: t.uint8({ step: 2 } as never) }), /A.x: type uint8 has no option step/],
  [() => component("A", { x: t.uint8({ max: 999 }) }), /within the type's own 0 to 255/],
  [() => component("A", { x: t.string({ smoothing: "interpolate" }) }), /type string cannot interpolate/],
  [() => component("A", { x: t.vec3({ snapDistance: -1 }) }), /A.x: snapDistance must be a positive number/],
  [() => component("A", { x: t.struct({ y: t.bool as never }) }), /A.x.y: call its type/],
  [() => component("A", { x: t.struct({ y: t.oneShots(t.bool()) }) }), /one-shot field cannot be part of another/],
  [() => component("A", { x: t.enum(["a"], { default: "b" as never }) }), /A.x must be one of a, not "b"/],
  [() => t.enum(["a", "a"]), /t.enum lists "a" twice/],
  [() => t.list(t.bool(), { maxLength: 5000 }), /maxLength must be from 1 to 4096/],
  [() => t.list(t.bool({ sendTo: "owner" })), /sendTo is for a component's fields/],
  [() => t.map(t.float32(), t.bool()), /A map's key must be a string, an enum or an integer/],
  [() => t.vec2({ axes: ["z" as never] }), /axes of a vec2 must be a list of some of x, y/],
  [
    () => component("A", { x: fieldType({ name: "odd", default: 0, lanes: { value: byte }, write() {} })() }),
    /type odd needs both write and read/,
  ],
  [
    () => component("A", { x: fieldType({ name: "odd", default: "", lanes: { value: byte } })() }),
    /type odd is not made of plain numbers, so it needs toLanes and fromLanes/,
  ],
  [() => variant(Transform, { size: t.uint8() } as never), /Transform has no field size to vary/],
  [() => variant(Transform, { position: t.vec2() as never }), /Transform.position: vec3 cannot be sent as vec2/],
  [() => defineGame({ name: "g", components: [], encodings: { list: t.bool } as never }), /cannot replace list/],
  [() => defineGame({ name: "g", components: [], encodings: { bool: t.bool() as never } }), /do not call it/],
  [
    () => defineGame({ name: "g", components: [], messages: [message("M", { x: t.oneShots(t.bool()) })] }),
    /a message cannot have a one-shot/,
  ],
  [() => message("Say", { text: t.string({ sendTo: "owner" }) }), /Say.text: sendTo is for a component's fields/],
  [() => request("Buy", {}, { ok: 1 as never }), /Buy reply.ok: expected a field/],
  [() => defineGame({ name: "g", components: [], messages: [Transform as never] }), /Expected a message from/],
  [() => defineGame({ name: "g", components: [Transform], messages: [message("Transform")] }), /called Transform/],
  [() => defineServer(game, { onJoin, handlers: [onMessage(message("Hi"), () => {})] }), /Hi is not among the game's/],
  [
    () => defineServer(game, { onJoin, handlers: [onMessage(Ping, () => {}), onMessage(Ping, () => {})] }),
    /two handlers/,
  ],
  [
    () => defineServer(game, { onJoin, handlers: [onRequest(Ping as never, () => ({}))] }),
    /Expected a request, not the message Ping/,
  ],
  [
    () => defineServer(game, { onJoin, position: { component: Transform, field: "yaw" } }),
    /Transform.yaw cannot be the position/,
  ],
  [
    () => defineServer(game, { onJoin, position: { component: Transform, field: "at" as never } }),
    /Transform has no field "at"/,
  ],
  [() => defineGame({ name: "my game", components: [] }), /game's name must be 1 to 64 letters/],
  [() => defineGame({ name: "g", tickRate: 0, components: [] }), /tickRate must be a whole number from 1 to 240/],
  [() => defineGame({ name: "g", components: [Transform, component("Transform")] }), /Two .* are called Transform/],
  [() => defineGame({ name: "g", components: [NetworkId] }), /Leave NetworkId out/],
  [() => defineServer(game, {} as never), /needs onJoin/],
  [() => defineServer({} as never, { onJoin }), /Expected a game from defineGame/],
  [() => defineServer(game, { onJoin, worlds: ["a:b"] }), /world's name must be/],
  [() => defineServer(game, { onJoin, viewRadius: 200, maxViewRadius: 100 }), /must be at least viewRadius/],
  [() => defineServer(game, { onJoin, systems: [(() => {}) as never] }), /Expected a system from system\(\)/],
  [() => defineServer(game, { onJoin, systems: [system("late", () => {}, { after: [QueueUpdate] })] }), /cycle/],
];

test("a mistake in a definition is reported when the game loads, in its author's terms", () => {
  for (const [define, message] of mistakes) assert.throws(define, message);
});

test("the tracker's steps run in order, with a game's systems inside either group", () => {
  const systems = [
    system("disguise", () => {}, { group: QueueUpdate }),
    system("fog", () => {}, { group: FindVisibleEntities }),
    system("move", () => {}),
  ];
  assert.deepEqual(defineServer(game, { onJoin, systems }).systems.map(({ name }) => name), [
    "ExpireEffects",
    "HandleMessages",
    "move",
    "DespawnOrphans",
    "ClearEntityViewers",
    "CollectVisible",
    "fog",
    "ClearPreviouslyVisible",
    "EnsureVisibleComponent",
    "AddToVisible",
    "RemoveEmptyVisibleComponent",
    "disguise",
    "QueueEntityUpdates",
    "QueueMessages",
    "SendPackets",
    "RecordHistory",
  ]);
});
