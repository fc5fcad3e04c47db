import assert from "node:assert/strict";
import { test } from "node:test";
import { Transform } from "sightline";
import { CloseCode } from "sightline/client";
import { playReplay } from "sightline/server";
import { StateCompressionStrategy } from "sightline/sync";
import { startHarness } from "sightline/testing";
import { concatenate } from "../../../base/arrays.ts";
import { ClientKind, decodeInputMessage, encodeInputMessage } from "../../../proto/client_message.ts";
import { pack } from "../../../proto/msgpack.ts";
import { PlainClient } from "../../../sim/players/messages/plain_client.ts";
import { cavesServer, Count, game, Purse } from "../../support/caves.ts";
import { Fleet } from "../../support/fleet.ts";

const DUELS = { "cave.*": { maxPlayers: 1 } };

/** Joins and leaves until it is refused. */
async function repeat(fleet: Fleet<typeof game.input.fields>, how: "drop" | "goodbye", options: (i: number) => object) {
  for (let count = 0; count < 300; count++) {
    try {
      const { client, wire } = await fleet.join({ reconnectSeconds: 0, delayMs: 0, ...options(count) });
      if (how === "drop") wire.cut();
      else void client.close();
      await fleet.wait(0.01);
    } catch (error) {
      return { count, reason: (error as { reason: string }).reason };
    }
  }
  assert.fail("it was never refused");
}

test("one user who joins and drops holds only a few seats, and can take each up again", async () => {
  const fleet = await Fleet.start(game, cavesServer({ worlds: DUELS }), 1, 1);
  assert.deepEqual(await repeat(fleet, "drop", (i) => ({ auth: "eve", world: `cave.${i}` })), {
    count: 5,
    reason: "this user has reached its limit of 5 seats held for lost connections",
  });
  await fleet.join({ auth: "ada", world: "cave.*" });
  await fleet.join({ auth: "eve", world: "cave.0" });
});

test("so does one address, in proportion to the connections that it may have", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  fleet.address = { key: "a", maxConnections: 16 };
  assert.equal((await repeat(fleet, "drop", () => ({}))).count, 8);
  fleet.address = { key: "b", maxConnections: 16 };
  await fleet.join();
});

test("new worlds and joins are limited by user and by address, and allowed again in time", async () => {
  const cases = [
    [{ auth: "eve" }, true, /user .* 20 new worlds a minute/],
    [{}, true, /address .* 20 new worlds a minute/],
    [{ auth: "eve" }, false, /user .* 60 joins a minute/],
    [{}, false, /address .* 80 joins a minute/],
  ] as const;
  for (const [who, makesWorlds, expected] of cases) {
    const fleet = await Fleet.start(game, cavesServer(), 1, 1);
    if (!("auth" in who)) fleet.address = { key: "a", maxConnections: 10 };
    const options = (i: number) => ({ ...who, world: makesWorlds ? `cave.${i}` : "main" });
    const { count, reason } = await repeat(fleet, "goodbye", options);
    assert.match(reason, expected);
    await fleet.wait(4);
    await fleet.join(options(count));
  }
});

test("a MessagePack client's messages are counted, and put in their place, before any is read", () => {
  const read = (message: object) =>
    new PlainClient(game).read(concatenate(Uint8Array.of(ClientKind.Plain), pack(message as never)), 5);
  assert.throws(() => read({ firstMessage: 1e6, messages: Array(2000).fill("x") }), /2000 messages; the limit is 256/);
  assert.equal(read({ firstMessage: 1e6, messages: ["no such"] }).envelopes.length, 0);
  assert.equal(read({ firstMessage: 4, messages: ["no such", "Count"] }).envelopes.length, 1);
});

test("a client whose messages take too much of the sim's time is closed and logged, but not for one long pause", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  const [{ client }, other] = [await fleet.join({ auth: "eve" }), await fleet.join()];
  const { messages } = fleet.hostOf().roster.ofUser("eve")!, receive = messages.receive.bind(messages);
  let costMs = 300, n = 0;
  messages.receive = (...args) => (fleet.clock.stall(costMs), receive(...args));
  client.send(Count, { n: ++n });
  await fleet.wait(3);
  assert.equal(client.status, "connected");
  const closed = client.closed.then(({ code }) => code);
  for (costMs = 10; client.status === "connected" && n < 100; await fleet.wait(0.04)) client.send(Count, { n: ++n });
  assert.equal(await fleet.until(closed), CloseCode.TooFast);
  assert.deepEqual([fleet.log.lines.map(({ message, user }) => [message, user]), other.client.status], [[[
    "closed a costly client",
    "eve",
  ]], "connected"]);
});

for (const [clientCount, mostShare] of [[1, 0.06], [20, 0.6]]) {
  test(`${clientCount} costly takers of view states get a bounded share of the sim's time, and exact views`, async () => {
    let spentMs = 0, costMs = 0;
    const strategy = new StateCompressionStrategy({
      onSendState({ entities }) {
        if (entities.length === 0) return;
        spentMs += costMs;
        fleet.clock.stall(costMs);
      },
    });
    const fleet: Fleet<typeof game.input.fields> = await Fleet.start(
      game,
      cavesServer({ strategies: [strategy] }),
      1,
      1,
    );
    const clients = [];
    for (let i = 0; i < clientCount; i++) {
      clients.push((await fleet.join({ strategy: new StateCompressionStrategy() })).client);
    }
    const play = async (seconds: number) => {
      for (let i = 0; i < seconds; i++) await (clients[0].input.set({ move: i % 2 ? 1 : -1 }), fleet.wait(1));
    };
    costMs = 10;
    await play(6);
    const startMs = fleet.clock.now();
    spentMs = 0;
    await play(10);
    assert.ok(spentMs > 0 && spentMs / (fleet.clock.now() - startMs) < mostShare, `${spentMs} ms`);
    clients[0].input.set({ move: 0 });
    await fleet.wait(3);
    const { world, roster } = fleet.hostOf();
    const { x } = world.get(roster.sessions.get(1)!.entity!, Transform).position;
    assert.equal(clients[0].confirmed.get(clients[0].entity!, Transform).position.x, x);
    assert.match(fleet.log.lines.map(({ message }) => message).join(), /told of changes less often/);
  });
}

test("a costly client cannot take more by asking for full states", async () => {
  let fullCount = 0;
  const strategy = new StateCompressionStrategy({
    onSendState: ({ full }) => void (full && (fullCount++, fleet.clock.stall(100))),
  });
  const fleet: Fleet<typeof game.input.fields> = await Fleet.start(game, cavesServer({ strategies: [strategy] }), 1, 1);
  const { wire } = await fleet.join({ strategy: new StateCompressionStrategy() });
  wire.up = (bytes) =>
    bytes[0] === ClientKind.Input ? encodeInputMessage({ ...decodeInputMessage(bytes), wantsResync: true }) : bytes;
  await fleet.wait(10);
  assert.ok(fullCount > 3 && fullCount < 10, `${fullCount}`);
});

test("a player has the claims of its latest login, in the game and in its replay", async () => {
  const parts: Uint8Array[] = [];
  const server = cavesServer({
    onDrop: (world, { entity, claims }) => void (world.get(entity!, Purse).owner = `${claims.role}`),
  });
  const harness = await startHarness(game, server, { record: () => (bytes) => parts.push(bytes) });
  await harness.join({ auth: "ada", claims: { role: "admin" } });
  const guest = await harness.join({ auth: "ada", claims: { role: "guest" } });
  assert.deepEqual(guest.player.claims, { sub: "ada", role: "guest" });
  const { player, network } = await harness.join({
    auth: "ada",
    claims: { role: "mod" },
    resume: guest.client.resumeToken,
  });
  network.disconnect();
  await harness.tick(60);
  assert.equal(harness.world().get(player.entity!, Purse).owner, "mod");
  const { checks, desync } = await playReplay(server, concatenate(...parts));
  assert.deepEqual([checks > 0, desync], [true, undefined]);
});
