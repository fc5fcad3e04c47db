import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, message, Nameplate, NetworkId, Owner, request, t, Transform } from "sightline";
import { type Client, CloseCode } from "sightline/client";
import { onMessage, onRequest } from "sightline/server";
import {
  applyViewState,
  FrameSyncStrategy,
  SnapshotInterpolationStrategy,
  StateCompressionStrategy,
  type StateSource,
  type SyncStrategy,
  type ViewState,
} from "sightline/sync";
import { concatenate } from "../../../base/arrays.ts";
import { encodeControl } from "../../../proto/control.ts";
import { deflate, inflate } from "../../../proto/deflate.ts";
import { pack, type Packable, unpack } from "../../../proto/msgpack.ts";
import { startHarness, Wire } from "../../support/harness.ts";
import { at, Health, names, Secret, spawnNamed, startSmallGame, watch } from "../../support/small_game.ts";

test("state compression obeys visibility, ownership and overrides, and tells of deaths", async () => {
  const { world, join, tick } = await startSmallGame();
  const seen: ViewState[] = [];
  const strategy = new StateCompressionStrategy({ onReceiveState: (state) => void seen.push(state) });
  const { client, player, replica } = await join({ strategy });
  const news = watch(client);
  const [near, spy, hidden] = ["near", "spy", "hidden"].map((name) => spawnNamed(world, name, 5));
  spawnNamed(world, "far", 500);
  world.add(near, Secret({ text: "classified" }), Health({ ammo: 7 }));
  player.viewer.hide(hidden);
  await tick();
  player.viewer.queueUpdate(spy, Nameplate({ text: "tourist" }));
  await tick();
  assert.deepEqual(names(client), ["near", "tourist"]);
  assert.doesNotMatch(JSON.stringify(seen), /classified|hidden|far|"ammo":7/);

  world.add(near, Owner({ player: player.id }));
  await tick();
  assert.deepEqual([client.view.get(replica(near)!, Secret).text, client.owns(replica(near)!)], ["classified", true]);
  world.remove(near, Owner);
  world.get(near, Health).hp = 3;
  await tick();
  assert.deepEqual([client.view.has(replica(near)!, Secret), client.view.read(replica(near)!, Health)], [false, {
    hp: 3,
    ammo: 0,
  }]);

  world.get(near, Health).hp = 4;
  await tick();
  assert.deepEqual(seen.at(-1)!.entities, [{ id: world.get(near, NetworkId).id, components: { Health: { hp: 4 } } }]);
  world.despawn(near);
  world.add(spy, at(400));
  await tick();
  assert.deepEqual(news.slice(2).sort(), ["near died", "tourist left"]);
});

test("a client switches while connected, keeps its handles, and recovers from a lost packet in either", async () => {
  const { world, join, tick, until, bus } = await startSmallGame();
  const walker = spawnNamed(world, "walker", 0);
  const { client, replica } = await join({ delayMs: 20 });
  const [handle, news] = [replica(walker)!, watch(client)];
  assert.deepEqual(client.sync.offered, ["snapshot-interpolation", "state-compression"]);
  const overtaken = client.sync.setStrategy(new StateCompressionStrategy());
  for (
    const strategy of [
      new StateCompressionStrategy(),
      new SnapshotInterpolationStrategy(),
      new StateCompressionStrategy(),
    ]
  ) {
    assert.equal(await until(client.sync.setStrategy(strategy)), true);
    bus.copies = () => 0;
    world.get(walker, Transform).position.x++;
    await tick();
    bus.copies = () => 1;
    await tick(20);
    assert.deepEqual([client.sync.strategy, client.view.read(handle, Transform)], [
      strategy,
      world.read(walker, Transform),
    ]);
  }
  assert.deepEqual([await overtaken, news], [false, []]);
  assert.throws(() => client.sync.setStrategy(new FrameSyncStrategy()), /does not offer frame-sync; it offers: snap/);
  await assert.rejects(join({ strategy: new FrameSyncStrategy() }), { code: CloseCode.UnknownStrategy });
});

test("the four hooks replace what is sent and how it is compressed", async () => {
  const calls = new Set<string>();
  const reverse = (hook: string) => (bytes: Uint8Array) => (calls.add(hook), bytes.toReversed());
  const strategy = new StateCompressionStrategy({
    onSendState: (state, playerId) => (calls.add(`send ${playerId}`), { ...state, own: 0 }),
    onCompressState: reverse("compress"),
    onDecompressState: reverse("decompress"),
    onReceiveState: ({ own }) => void calls.add(`receive ${own}`),
  });
  const { join } = await startSmallGame({ strategies: [strategy] });
  const { client } = await join({ strategy });
  assert.deepEqual([[...calls], client.view.query().size], [["send 1", "compress", "decompress", "receive 0"], 1]);
});

test("a state that inflates past the cap ends the connection, and inflating stops there", async () => {
  const { world, join, until } = await startSmallGame();
  const { client } = await join({ strategy: new StateCompressionStrategy({ maxInflatedBytes: 1000 }) });
  for (let i = 0; i < 50; i++) spawnNamed(world, "crowd", 1);
  const { code, reason } = await until(client.closed);
  assert.deepEqual([code, /inflates to over 1000 bytes/.test(reason)], [CloseCode.Malformed, true]);
  // What follows the first megabytes is corrupt, and is never reached.
  assert.throws(() => inflate(deflate(new Uint8Array(8 << 20)).fill(255, 4096), 1000), /inflates to over/);
  assert.throws(() => inflate(deflate(new Uint8Array(99)).subarray(0, 5), 1000), /not valid deflate/);
});

test("a game's own strategy can skip ticks, and one that throws ends only its own client", async () => {
  let broken = false;
  const json: SyncStrategy<ViewState> = {
    name: "json",
    sendState(source) {
      if (broken) throw new Error("oops");
      if (source.tick % 5 === 0) source.send(new TextEncoder().encode(JSON.stringify(source.takeViewState())));
    },
    receiveState: (bytes) => JSON.parse(new TextDecoder().decode(bytes)),
    handleStateUpdate: applyViewState,
  };
  const harness = await startSmallGame({ strategies: [json] });
  const { world, join, tick, until } = harness;
  const [{ client }, other] = [await join({ strategy: json }), await join()];
  await tick(5 - world.tick % 5);
  const [brief] = [spawnNamed(world, "brief", 1), spawnNamed(world, "lasting", 1)];
  await tick();
  world.despawn(brief);
  assert.deepEqual(names(client), []);
  await tick(4);
  assert.deepEqual(names(client), ["lasting"]);
  broken = harness.expectsLog = true;
  assert.equal((await until(client.closed)).code, CloseCode.ServerError);
  await tick();
  assert.deepEqual([harness.log.lines.map(({ message }) => message), other.client.view.tick], [[
    "a sync strategy failed",
  ], world.tick]);
});

const Odd = component("Odd", {
  big: t.int64(),
  wide: t.dvec2(),
  tags: t.map(t.string(), t.optional(t.float64())),
  friend: t.entity(),
  friends: t.list(t.struct({ who: t.entity(), since: t.tick() })),
  blob: t.bytes(),
});
const Say = message("Say", { text: t.string(), about: t.entity() });
const Double = request("Double", { n: t.uint8() }, { twice: t.uint16() });
const oddGame = defineGame({
  name: "odd",
  components: [Transform, Odd],
  input: { move: t.int8(), fire: t.press(), orders: t.oneShots(t.uint8()) },
  messages: [Say, Double],
});

function startOdd() {
  return startHarness(oddGame, {
    onJoin: (world) => world.spawn(Transform()),
    handlers: [
      onMessage(Say, (_, player, values) => player.send(Say, values)),
      onRequest(Double, (_, __, { n }) => ({ twice: 2 * n })),
    ],
  });
}

test("values that MessagePack lacks arrive whole, references follow their targets, and messages flow", async () => {
  const { world, join, tick, until } = await startOdd();
  const { client, replica } = await join({ strategy: new StateCompressionStrategy() });
  const friend = world.spawn(at(500));
  const values = {
    big: -(2n ** 62n),
    wide: { x: 2 ** 40, y: -1e300 },
    tags: { ["__proto__"]: 1e21, no: null },
    blob: Uint8Array.of(1),
  };
  const holder = world.spawn(at(0), Odd({ ...values, friend, friends: [{ who: friend, since: 2 ** 35 }] }));
  const expected = (who: Client["entity"] | null) => ({
    ...world.read(holder, Odd),
    friend: who,
    friends: [{ who, since: 2 ** 35 }],
  });
  await tick();
  assert.deepEqual(client.view.read(replica(holder)!, Odd), expected(null));
  world.add(friend, at(1));
  await tick();
  assert.deepEqual(client.view.read(replica(holder)!, Odd), expected(replica(friend)));
  assert.deepEqual(await until(client.request(Double, { n: 200 })), { twice: 400 });
});

async function joinPlain({ clock, gateways, tick }: Awaited<ReturnType<typeof startOdd>>) {
  const wire = new Wire(clock, gateways[0], 0);
  const closures: [number, string][] = [];
  wire.onClose((code, reason) => closures.push([code, reason]));
  wire.open();
  wire.send(
    encodeControl({ type: "hello", protocol: 1, game: "odd", world: "main", name: "", strategy: "state-compression" }),
  );
  await tick(2);
  return {
    closures,
    send: (message: Packable) => wire.send(concatenate(Uint8Array.of(3), pack(message))),
    messages: () =>
      wire.downstream.filter(([kind]) => kind >= 5)
        .flatMap((bytes) => (unpack(inflate(bytes.subarray(4), 1e6)) as { messages: unknown[] }).messages),
  };
}

test("a client with no schema gives input, messages and requests as MessagePack", async () => {
  const harness = await startOdd();
  const { world, tick } = harness;
  const plain = await joinPlain(harness);
  const controls = () => world.read(world.query(oddGame.input).first()!, oddGame.input);
  plain.send({ input: { move: -3, fire: true, orders: [1] } });
  plain.send({ input: { orders: [2] }, messages: [{ type: "Say", values: { text: "hi", about: 1 } }] });
  plain.send({ messages: [{ type: "Double", kind: "request", id: 9, values: { n: 4 } }] });
  await tick();
  assert.deepEqual([controls().move, controls().fire], [-3, { down: true, presses: 1, releases: 0 }]);
  await tick(2);
  assert.deepEqual(controls().fire, { down: true, presses: 0, releases: 0 });
  assert.deepEqual(plain.messages(), [
    { type: "Say", kind: "message", values: { text: "hi", about: 1 } },
    { type: "Double", kind: "reply", id: 9, values: { twice: 8 } },
  ]);
});

test("what is wrong in such a client's message is named", async () => {
  const harness = await startOdd();
  const cases: [Packable, RegExp][] = [
    [{ input: { move: 999 } }, /Input.move cannot carry 999/],
    [{ input: { jump: 1 } }, /Input has no field jump/],
    [{ input: { move: "far" } }, /Input.move/],
    [{ ack: -1 }, /ack must be a whole number/],
    [{ messages: [{ type: "Nope" }] }, /no message "Nope"/],
    [{ messages: [{ type: "Double" }] }, /must be one of: request/],
    [7, /must be a map/],
  ];
  for (const [message, cause] of cases) {
    const plain = await joinPlain(harness);
    plain.send(message);
    await harness.tick(2);
    assert.equal(plain.closures[0][0], CloseCode.Malformed);
    assert.match(plain.closures[0][1], cause);
  }
});

test("a one-shot fires once though ticks are skipped, and a jump is not drawn in between", async () => {
  const Bell = component("Bell", { rings: t.oneShots(t.uint8()) });
  const sometimes = new (class extends StateCompressionStrategy {
    override sendState(source: StateSource) {
      if (source.tick % 5 === 0) super.sendState(source);
    }
  })();
  const { world, join, tick, clock } = await startHarness(
    defineGame({ name: "bells", components: [Transform, Bell] }),
    {
      strategies: [sometimes],
      onJoin: (world) => world.spawn(Transform(), Bell()),
    },
  );
  const { client, player } = await join({ strategy: sometimes, interpolation: true });
  await tick(34 - world.tick);
  const [rings, drawn] = [[] as number[], new Set<number>()];
  client.onOneShot(Bell, "rings", (_, ring) => rings.push(ring));
  world.add(player.entity!, Bell({ rings: [1] }), at(3));
  world.snap(player.entity!);
  for (let frame = 0; frame < 60; frame++) {
    await clock.advance(7);
    client.update();
    drawn.add(client.view.get(client.entity!, Transform).position.x);
  }
  assert.deepEqual([rings, [...drawn]], [[1], [0, 3]]);
});
