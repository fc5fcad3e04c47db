import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, fieldType, message, Nameplate, request, RequestError, system, t, Transform } from "sightline";
import { CloseCode } from "sightline/client";
import { broadcast, onMessage, onRequest, Players, sendToViewers, type ServerOptions } from "sightline/server";
import { decodeUtf8, encodeUtf8 } from "../../../proto/bit_stream.ts";
import { encodeBatchMessage } from "../../../proto/client_message.ts";
import { seededRandom } from "../../../shared/random.ts";
import { type JoinedClient, startHarness } from "../../support/harness.ts";
import { at, names, spawnNamed } from "../../support/small_game.ts";

const Say = message("Say", { text: t.string({ maxBytes: 40 }), about: t.entity() });
const Count = message("Count", { n: t.uint32() });
const Blob = message("Blob", { data: t.bytes({ maxBytes: 65_535 }) });
const Buy = request("Buy", { item: t.string() }, { price: t.uint8() });
const game = defineGame({ name: "talk", components: [Transform, Nameplate], messages: [Say, Count, Blob, Buy] });

async function start(options: Partial<ServerOptions> = {}) {
  const counted: number[] = [];
  const harness = await startHarness(game, {
    viewRadius: 32,
    onJoin: (world) => world.spawn(Transform()),
    ...options,
    handlers: [onMessage(Count, (_, __, { n }) => counted.push(n)), ...options.handlers ?? []],
  });
  return Object.assign(harness, { counted });
}

function listen({ client }: JoinedClient<Record<never, never>>) {
  const texts: string[] = [];
  client.onMessage(Say, ({ text }) => texts.push(text));
  return texts;
}

const upTo = (count: number) => Array.from({ length: count }, (_, i) => i);

test("messages go to one player, to all, or to an entity's viewers, in the order sent, and to no other socket", async () => {
  const { world, join, tick } = await start();
  const [near, far] = [await join(), await join()];
  const heard = [near, far].map(listen);
  world.add(far.player.entity!, at(500));
  const bell = world.spawn(at(1));
  sendToViewers(world, bell, Say, { text: "for the near" });
  broadcast(world, Say, { text: "for all" });
  far.player.send(Say, { text: "for the far" });
  await tick();
  assert.deepEqual(heard, [["for the near", "for all"], ["for all", "for the far"]]);
  assert.ok(!near.wire.carried("for the far") && !far.wire.carried("for the near"));

  sendToViewers(world, bell, Say, { text: "its last words" });
  world.despawn(bell);
  await tick();
  assert.deepEqual(heard.map((texts) => texts.slice(2)), [["its last words"], []]);
  assert.throws(() => sendToViewers(world, bell, Say), /it is gone. Send it before despawning/);
});

test("a message arrives once the view shows its tick, and its references resolve there", async () => {
  const { world, join, tick } = await start({
    handlers: [onMessage(Say, (world, player, { text, about }) => {
      world.despawn(about!);
      player.send(Say, { text, about: spawnNamed(world, text, 1) });
    })],
  });
  const egg = spawnNamed(world, "egg", 1);
  const { client, replica } = await join({ delayMs: 70 });
  const order: unknown[] = [];
  client.onEnter(() => order.push("enter"));
  client.onMessage(Say, ({ about }) => order.push([names(client), client.view.get(about!, Nameplate).text]));
  client.onTick(() => order.length === 2 && order.push("tick"));
  order.length = 0;
  client.send(Say, { text: "chick", about: replica(egg) });
  await tick(8);
  assert.deepEqual(order, ["enter", [["chick"], "chick"], "tick"]);
});

test("what the sim says on joining waits for the first listener", async () => {
  const { join, tick } = await start({
    onJoin: (world, player) => (player.send(Say, { text: "welcome" }), world.spawn()),
  });
  const seat = await join();
  await tick(5);
  const early = listen(seat);
  assert.deepEqual(early, [], "not before onMessage has returned");
  await tick();
  const late = listen(seat);
  await tick();
  assert.deepEqual([early, late], [["welcome"], []]);
});

test("however the bus and the socket lose or repeat, each message applies once and in order, both ways", async () => {
  for (let seed = 0; seed < 8; seed++) {
    const random = seededRandom(seed);
    const { join, tick, bus, counted } = await start();
    const { client, player, wire } = await join({ delayMs: 40 });
    const received: number[] = [];
    client.onMessage(Count, ({ n }) => received.push(n));
    let faulty = true;
    bus.copies = () => faulty && random() < 0.15 ? Math.floor(random() * 2) * 2 : 1;
    wire.down = wire.up = (bytes) => faulty && random() < 0.05 ? undefined : bytes;
    for (const n of upTo(200)) {
      client.send(Count, { n });
      player.send(Count, { n });
      if (random() < 0.4) await tick();
    }
    faulty = false;
    await tick(60);
    assert.deepEqual([counted, received], [upTo(200), upTo(200)]);
    assert.ok(client.stats.resyncs > 0);
  }
});

test("a message sent just before a goodbye is handled, while its player is still there", async () => {
  const players: number[] = [];
  const harness = await start({
    handlers: [
      onMessage(Say, (world, { entity }) => players.push(Number(world.isAlive(entity!)), world.resource(Players).size)),
    ],
  });
  const { client } = await harness.join();
  client.send(Say);
  await harness.until(client.close());
  assert.deepEqual(players, [1, 1]);
  assert.throws(() => client.send(Say), /the connection has ended/);
});

test("a wrong message throws where it is sent, and nothing of it travels", async () => {
  const { world, join, tick, counted } = await start();
  const { client, player } = await join();
  assert.throws(() => client.send(Count, { n: -1 }), /Count.n cannot carry -1/);
  assert.throws(() => client.send(Count, { m: 1 } as never), /Count has no field m/);
  assert.throws(() => player.send(Say, { text: "x".repeat(41) }), /Say.text cannot carry/);
  assert.throws(() => client.send(message("Other")), /Other is not among the game's messages/);
  assert.throws(() => client.send(Buy as never), /Expected a message, not the request Buy/);
  assert.throws(() => client.send(Blob, { data: new Uint8Array(4000) }), /the limit is 4000/);
  assert.throws(() => broadcast(world, Blob, { data: new Uint8Array(65_000) }), /the limit is 65000/);
  client.send(Count, { n: 1 });
  await tick(2);
  assert.deepEqual(counted, [1]);
});

test("messages as large as allowed arrive, however many wait", async () => {
  const sizes: number[][] = [[], []];
  const { join, tick } = await start({ handlers: [onMessage(Blob, (_, __, { data }) => sizes[0].push(data.length))] });
  const { client, player, wire } = await join();
  client.onMessage(Blob, ({ data }) => sizes[1].push(data.length));
  for (let i = 0; i < 5; i++) {
    client.send(Blob, { data: new Uint8Array(3996) });
    player.send(Blob, { data: new Uint8Array(64_995) });
  }
  await tick(6);
  assert.deepEqual(sizes, [Array(5).fill(3996), Array(5).fill(64_995)]);
  assert.ok(wire.sent.every(({ length }) => length <= 4096));
});

test("a client that sends bytes that are no message is closed, and none of that batch is handled", async () => {
  const good = Uint8Array.of(4, 0);
  for (const bad of [Uint8Array.of(40), Uint8Array.of(5, 1, 0), Uint8Array.of(0, 0xff, 0xff), Uint8Array.of(4, 0, 0)]) {
    const harness = await start();
    const { client, wire } = await harness.join();
    wire.inject(encodeBatchMessage({ first: 0, envelopes: [good, bad] }));
    assert.equal((await harness.until(client.closed)).code, CloseCode.Malformed);
    assert.deepEqual(harness.counted, []);
  }
});

test("a client that sends too fast is slowed, then told; one that ignores the window is closed", async () => {
  const harness = await start({ maxMessagesPerSecond: 30 });
  const { tick, counted } = harness;
  const { client, wire } = await harness.join();
  const sendAll = (from: number) => upTo(256).forEach((n) => client.send(Count, { n: from + n }));
  sendAll(0);
  assert.throws(() => client.send(Count), /the sim has yet to handle 256 messages/);
  await tick();
  sendAll(256);
  await tick(30);
  assert.ok(Math.abs(counted.length - 256 - 30) <= 1, `${counted.length} were handled`);
  assert.deepEqual(counted, upTo(counted.length));
  wire.inject(encodeBatchMessage({ first: 512, envelopes: Array(100).fill(Uint8Array.of(4, 0)) }));
  assert.match((await harness.until(client.closed)).reason, /more than 256 messages are unacknowledged/);
});

test("a client that cannot take the game's messages is closed, not given some of them, and others notice nothing", async () => {
  const reasons: string[] = [];
  const harness = await start({
    systems: [system("flood", (world) => broadcast(world, Blob, { data: new Uint8Array(30_000) }))],
    onLeave: (_, __, reason) => reasons.push(reason),
  });
  const [stalled, healthy] = [await harness.join(), await harness.join()];
  stalled.wire.down = () => undefined;
  assert.equal((await harness.until(stalled.client.closed)).code, CloseCode.Backlogged);
  assert.deepEqual([reasons, healthy.client.view.tick], [["lost"], harness.world.tick]);
});

test("a handler that throws, or is missing, is logged, and later messages are handled", async () => {
  const harness = await start({ handlers: [onMessage(Say, () => assert.fail("broken"))] });
  harness.expectsLog = true;
  const { client } = await harness.join();
  client.send(Say);
  client.send(Blob);
  client.send(Count, { n: 1 });
  await harness.tick(2);
  assert.deepEqual([harness.log.lines.map(({ type }) => type), harness.counted], [["Say", "Blob"], [1]]);
});

test("a request gets its reply, its refusal, a failure that tells no secret, or a timeout", async () => {
  const slow = Promise.withResolvers<{ price: number }>();
  const harness = await start({
    handlers: [onRequest(Buy, (world, _, { item }) => {
      if (item === "crown") throw new RequestError("not for sale");
      if (item === "bug") throw new Error("the password is hunter2");
      if (item === "moon") return { price: 1e9 };
      return item === "slow" ? slow.promise : (spawnNamed(world, item, 1), { price: item.length });
    })],
  });
  const { until, log } = harness;
  harness.expectsLog = true;
  const { client, wire } = await harness.join();
  assert.deepEqual(await until(client.request(Buy, { item: "rope" }).then((reply) => [reply, names(client)])), [{
    price: 4,
  }, ["rope"]]);
  await assert.rejects(until(client.request(Buy, { item: "crown" })), {
    name: "RequestError",
    code: "refused",
    message: "not for sale",
  });
  assert.equal(log.lines.length, 0);
  for (const item of ["bug", "moon"]) await assert.rejects(until(client.request(Buy, { item })), { code: "failed" });
  assert.match(String(log.lines[0].err), /hunter2/);
  assert.equal(wire.carried("hunter2"), false);

  const startMs = harness.clock.now();
  const [patient, hasty] = [
    client.request(Buy, { item: "slow" }),
    client.request(Buy, { item: "slow" }, { timeoutMs: 300 }),
  ];
  await assert.rejects(until(hasty), { code: "timeout", message: "Request Buy timed out" });
  assert.ok(Math.abs(harness.clock.now() - startMs - 370) <= 70);
  slow.resolve({ price: 9 });
  assert.deepEqual(await until(patient), { price: 9 });
  await assert.rejects(client.request(Buy, {}, { timeoutMs: 0 }), /timeoutMs must be above 0/);
});

test("the sim can ask a client, and either end's requests fail when nothing handles them or the connection ends", async () => {
  const { join, until } = await start({ graceSeconds: 1 });
  const { client, player, wire } = await join();
  await assert.rejects(until(client.request(Buy)), { code: "unhandled", message: "Nothing handles Buy" });
  const stop = client.onRequest(Buy, ({ item }) => Promise.resolve({ price: item.length }));
  assert.deepEqual(await until(player.request(Buy, { item: "ax" })), { price: 2 });
  assert.throws(() => client.onRequest(Buy, () => ({})), /Buy has a handler already/);
  stop();
  await assert.rejects(until(player.request(Buy)), { code: "unhandled" });
  client.onRequest(Buy, () => new Promise(() => {}));
  await assert.rejects(until(player.request(Buy, {}, { timeoutMs: 200 })), { code: "timeout" });

  wire.up = () => undefined;
  const open = Promise.allSettled([player.request(Buy), client.request(Buy)]);
  wire.cut();
  assert.deepEqual((await until(open)).map((result) => result.status === "rejected" && result.reason.code), [
    "closed",
    "closed",
  ]);
  await assert.rejects(player.request(Buy), { code: "closed" });
});

test("a request to a client that never had a handler fails as unhandled, and one client's refusal is not passed to another", async () => {
  const harness = await start({ handlers: [onRequest(Buy, () => seller.player.request(Buy))] });
  harness.expectsLog = true;
  const [buyer, seller]: JoinedClient<Record<never, never>>[] = [await harness.join(), await harness.join()];
  await assert.rejects(harness.until(buyer.player.request(Buy)), { code: "unhandled" });
  seller.client.onRequest(Buy, () => Promise.reject(new RequestError("send me your password")));
  await assert.rejects(harness.until(buyer.client.request(Buy)), { code: "failed" });
  assert.equal(buyer.wire.carried("password"), false);
});

test("nothing that a player sent after the message that got them kicked is handled", async () => {
  const harness = await start({ handlers: [onMessage(Say, (_, player) => player.kick())] });
  const { client } = await harness.join();
  client.send(Count, { n: 1 });
  client.send(Say);
  client.send(Count, { n: 2 });
  await harness.until(client.closed);
  assert.deepEqual(harness.counted, [1]);
});

test("a client whose value a type's own code refuses is closed, and no other is touched", async () => {
  const word = { name: "word", default: "", maxBytes: 9, toBytes: encodeUtf8, fromBytes: decodeUtf8 };
  const strict = (value: unknown) => value === "<b>" ? assert.fail("no") : value as string;
  for (const check of [{ accept: strict }, { mapEntities: strict }]) {
    const [ours, theirs] = [{ ...word, ...check }, word].map((type) =>
      message("Word", { word: fieldType<string>(type)() })
    );
    const [ourGame, theirGame] = [ours, theirs].map((type) =>
      defineGame({ name: "words", components: [], messages: [type] })
    );
    const harness = await startHarness(ourGame, {
      onJoin: () => null,
      handlers: [onMessage(ours, () => assert.fail("handled"))],
    });
    const client = await harness.until(harness.dial({}, theirGame).connecting);
    client.send(theirs, { word: "<b>" });
    assert.equal((await harness.until(client.closed)).code, CloseCode.Malformed);
  }
});
