import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, fieldType, NetworkId, system, t, Transform } from "sightline";
import { defineServer, FindVisibleEntities, QueueUpdate, type ServerOptions } from "sightline/server";

const game = defineGame({ name: "game", components: [Transform] });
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
  [() => component("A", { x: t.angle({ bits: 2.5 }) }), /power of two/],
  [() => component("A", { x: t.string({ maxBytes: 1e9 }) }), /maxBytes must be a whole number from 1 to 65535/],
  [
    () => component("A", { x: fieldType({ name: "pair", default: { a: 0, b: 0 }, lanes: { a: byte } })() }),
    /type pair needs the lanes a, b/,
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
  ]);
});
