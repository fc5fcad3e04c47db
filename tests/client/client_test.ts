import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, type Fields, Nameplate, Owner, t, Transform } from "sightline";
import { CloseCode, connect } from "sightline/client";
import { socketUrl } from "../../client/network/web_socket_adapter.ts";
import { startHarness } from "../support/harness.ts";
import { at, game, Health, Marked, Secret, spawnNamed, startSmallGame } from "../support/small_game.ts";

test("callbacks tell of each enter, change, removal and leave once, with the view whole", async () => {
  const { world, join, tick } = await startSmallGame();
  const { client, player } = await join();
  const news: unknown[] = [];
  client.onEnter((entity) => news.push(["enter", client.view.get(entity, Transform).position.x]));
  client.onLeave((entity, reason) => news.push([reason, client.view.get(entity, Transform).position.x]));
  client.onRemove(Health, (entity) => news.push(["remove", client.view.has(entity, Health)]));
  const stop = client.onChange(Health, (_entity, { hp, ammo }) => news.push(["change", hp, ammo]));
  const after = async (action: () => unknown) => (action(), await tick(), news.splice(0));

  assert.deepEqual(news.splice(0), [["enter", 0]], "what is already in view is announced at once");
  const entity = world.spawn(at(5), Health(), Owner({ player: player.id }));
  assert.deepEqual(await after(() => {}), [["enter", 5]]);
  assert.deepEqual(await after(() => Object.assign(world.get(entity, Health), { hp: 1, ammo: 2 })), [["change", 1, 2]]);
  assert.deepEqual(await after(() => world.get(entity, Health).hp = 1), []);
  assert.deepEqual(await after(() => world.add(entity, Marked())), []);
  assert.deepEqual(await after(() => player.viewer.clear()), []);
  assert.deepEqual(await after(() => (player.viewer.clear(), world.get(entity, Health).hp = 3)), [["change", 3, 2]]);
  assert.deepEqual(await after(() => world.remove(entity, Health)), [["remove", false]]);
  assert.deepEqual(await after(() => world.add(entity, Health())), [["change", 100, 0]]);
  stop();
  assert.deepEqual(await after(() => world.get(entity, Health).hp = 4), []);
  assert.deepEqual(await after(() => world.despawn(entity)), [["died", 5]]);
});

test("a callback added inside another hears of each entity once", async () => {
  const { world, join, tick } = await startSmallGame();
  const { client } = await join();
  const heard: number[] = [];
  let added = false;
  client.onEnter((entity) => {
    if (added || entity === client.entity) return;
    added = true;
    client.onEnter((entity) => heard.push(client.view.get(entity, Transform).position.x));
  });
  for (const x of [1, 2, 3]) spawnNamed(world, "", x);
  await tick();
  assert.deepEqual(heard, [0, 1, 2, 3]);
});

test("asking the view for a component that does not replicate says so", async () => {
  const { client } = await (await startSmallGame()).join();
  assert.throws(() => client.view.query(Owner), /Owner does not replicate: list it in the game's components/);
});

test("an input that its field cannot carry is refused, and changes nothing", async () => {
  const { client } = await (await startSmallGame()).join();
  assert.throws(() => client.input.set({ fire: true, move: 200 }), /Input.move cannot carry 200/);
  assert.throws(() => client.input.set({ move: NaN }), /Input.move cannot carry NaN/);
  assert.throws(() => client.input.set({ jump: true } as never), /Input has no field jump/);
  assert.deepEqual(client.input.controls, { move: 0, fire: false });
});

test("a client that declares the game differently is refused with the name of what differs", async () => {
  const { dial, until } = await startSmallGame();
  const Wider = component("Health", { hp: t.uint16({ default: 100 }), ammo: t.uint8({ sendTo: "owner" }) });
  const input = game.input.fields;
  for (
    const [changes, reason] of [
      [
        { components: [Transform, Nameplate, Wider, Secret, Marked] },
        /Health.hp is uint8.* on the server but uint16.* here/,
      ],
      [
        { components: [Transform, Nameplate, Health, Secret] },
        /Marked is declared on the server but not on this client/,
      ],
      [{ components: [Nameplate, Transform, Health, Secret, Marked] }, /Nameplate is declared in another order/],
      [{ input: { ...input, jump: t.bool() } }, /Input.jump is declared on this client but not on the server/],
      [{ tickRate: 60 }, /tickRate is 30 on the server but 60 here/],
    ] as const
  ) {
    const { connecting } = dial(
      {},
      defineGame<Fields>({ name: game.name, components: game.components, input, ...changes }),
    );
    await assert.rejects(until(connecting), { name: "ConnectError", code: CloseCode.WrongSchema, reason });
  }
});

test("a world that nobody hosts, and bad options, are named", async () => {
  const { join } = await startSmallGame();
  await assert.rejects(join({ world: "moon" }), { code: CloseCode.UnknownWorld, reason: /no sim hosts world moon/ });
  await assert.rejects(join({ world: "a b" }), /world's name must be/);
  await assert.rejects(join({ name: "x".repeat(65) }), /at most 64 bytes/);
  await assert.rejects(join({ viewRadius: -1 }), /positive number/);
  await assert.rejects(connect("localhost:8080", game), /looks like ws:\/\/localhost:8080/);
});

test("a malformed packet, or a gateway that falls silent, ends the connection with the cause", async () => {
  const { join, until } = await startSmallGame();
  const [garbled, silenced] = [await join(), await join()];
  garbled.wire.down = (bytes) => bytes.subarray(0, 3);
  assert.match((await until(garbled.client.closed)).reason, /malformed message: the message is truncated/);
  silenced.wire.down = () => undefined;
  assert.deepEqual(await until(silenced.client.closed), {
    code: CloseCode.TimedOut,
    reason: "nothing came from the gateway for 5 s",
  });
});

test("a game with 300 components replicates them all", async () => {
  const many = Array.from({ length: 300 }, (_, i) => component(`C${i}`, { value: t.uint16() }));
  const { world, join, tick } = await startHarness(defineGame({ name: "many", components: many }), {
    onJoin: (world) => world.spawn(...many.slice(0, 299).map((type, value) => type({ value }))),
  });
  const { client, player } = await join();
  world.add(player.entity!, many[299]({ value: 299 }));
  for (const type of many) world.get(player.entity!, type).value++;
  await tick(31);
  assert.ok(many.every((type, i) => client.view.get(client.entity!, type).value === i + 1));
  assert.deepEqual([client.stats.checks, client.stats.mismatches], [1, 0]);
});

test("a gateway's address may be given in any usual way", () => {
  const addresses = ["http://a:1", "ws://a:1/", "https://a/?x=1#y", "wss://a/game/ws"];
  assert.deepEqual(addresses.map((address) => socketUrl(address).href), [
    "ws://a:1/ws",
    "ws://a:1/ws",
    "wss://a/ws?x=1",
    "wss://a/game/ws",
  ]);
});
