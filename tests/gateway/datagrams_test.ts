import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, message, Nameplate, system, t, Transform } from "sightline";
import { CloseCode, connect } from "sightline/client";
import { onMessage } from "sightline/server";
import { DatagramAdapter } from "../../client/network/datagram_adapter.ts";
import { DatagramHub } from "../../gateway/datagrams/datagram_hub.ts";
import { encodeSegment } from "../../proto/datagrams/segment.ts";
import { DatagramLink } from "../support/datagram_link.ts";
import { startHarness, Wire } from "../support/harness.ts";

const Count = message("Count", { count: t.uint32() });
const game = defineGame({
  name: "d",
  components: [Transform, Nameplate],
  input: { move: t.int8() },
  messages: [Count],
});
const EMPTY = { number: 0, echo: 0, loss: 0, acknowledged: 0, offset: 0, bytes: new Uint8Array(0) };

/** The real hub and adapter, with a virtual network between. Each `Count` is sent back. */
async function start() {
  const drift = system("drift", (world) => {
    for (const entity of world.query(Nameplate)) world.get(entity, Transform).position.x = world.random() * 9;
  });
  const harness = await startHarness(game, {
    onJoin: (world) => world.spawn(Transform()),
    onStart: (world) => Array.from({ length: 20 }, () => world.spawn(Transform(), Nameplate())),
    systems: [drift],
    handlers: [onMessage(Count, (_world, player, values) => player.send(Count, values))],
  });
  const { clock, gateways: [gateway] } = harness, seen = { tickets: [], sockets: [], ended: 0 };
  const hub = new DatagramHub({
    clock,
    makeSecret: () => `ticket${seen.tickets.length}`,
    offerFor: (ticket) => (seen.tickets.push(ticket), { url: ticket }),
  });
  const front = {
    accept(socket) {
      seen.sockets.push(hub.wrap(socket, "", (socket) => gateway.accept(socket), () => seen.ended++));
      return seen.sockets.at(-1);
    },
  };
  async function join({ conditions = {}, seed = 1, knowsDatagrams = true, isFirstRelease = false } = {}) {
    const wire = Object.assign(new Wire(clock, front, 50), { isFirstRelease });
    const link = Object.assign(new DatagramLink(clock, seed), conditions);
    const one = { wire, link, endSession() {}, counts: [] };
    function openSession({ url }, received) {
      let socket, isOpen = true;
      const peer = {
        send: (bytes) => link.datagram(0, bytes, (bytes) => isOpen && received(bytes)),
        close: () => socket = undefined,
      };
      clock.after(200, () => link.isBlocked.includes(true) || (socket = hub.attach(url, peer)));
      one.endSession = () => (socket.detach(peer), socket = undefined);
      return {
        send: (bytes) => link.datagram(1, bytes, (bytes) => socket?.fromDatagram(bytes)),
        close: () => isOpen = false,
      };
    }
    const adapter = knowsDatagrams ? new DatagramAdapter(wire, openSession, clock) : wire, startMs = clock.now();
    const client = await harness.until(connect(adapter, game, { clock, interpolation: false, random: link.random }));
    client.onMessage(Count, ({ count }) => one.counts.push(count));
    const joinMs = clock.now() - startMs, player = harness.sim.worlds.get("main").roster.sessions.get(client.playerId);
    const uses = (transport) => harness.until(() => client.stats.transport === transport);
    /** Sends a count on each tick, and checks that all come back in order, to an exact view with no resync. */
    async function plays(ticks, during = (_tick) => {}) {
      one.counts.length = 0;
      for (let count = 0; count < ticks; count++) {
        client.send(Count, { count });
        during(count);
        await harness.tick();
      }
      await harness.until(() => one.counts.length >= ticks);
      assert.deepEqual(one.counts, Array.from({ length: ticks }, (_, count) => count));
      const { mismatches, resyncs, resumes, checks } = client.stats;
      assert.deepEqual([mismatches, resyncs, resumes, checks > 0], [0, 0, 0, true]);
    }
    return Object.assign(one, { client, player, joinMs, uses, plays });
  }
  return { ...harness, hub, seen, join };
}

test("play moves to datagrams with no pause, and stays exact when they are lost, repeated, reordered and cut", async () => {
  const { join, hub } = await start();
  for (let seed = 1; seed <= 5; seed++) {
    const conditions = { loss: 0.1, duplicates: 0.1, jitterMs: 40, cuts: 0.05 };
    const { client, wire, plays, uses } = await join({ conditions, seed });
    await plays(300);
    await uses("webtransport");
    assert.ok(wire.downstream.length < 100 && client.stats.loss > 0.03, JSON.stringify(client.stats));
  }
  assert.equal(hub.ticketCount, 0);
});

test("where datagrams are blocked, joining takes no longer, and they are offered again ever more rarely", async () => {
  const { join, seen, tick, hub } = await start();
  const blocked = await join({ conditions: { isBlocked: [true, true] } });
  await blocked.plays(90);
  await tick(30 * 72);
  assert.deepEqual([blocked.client.stats.transport, seen.tickets.length, hub.ticketCount], ["websocket", 4, 1]);
  blocked.link.isBlocked = [false, false];
  await tick(30 * 80);
  assert.equal(blocked.client.stats.transport, "webtransport");
  assert.equal(Math.round(blocked.joinMs), Math.round((await join({ knowsDatagrams: false })).joinMs));
});

test("a client that knows no datagrams plays as before, and one of the first release is offered none", async () => {
  const { join, seen } = await start();
  await (await join({ knowsDatagrams: false, isFirstRelease: true })).plays(70);
  assert.deepEqual(seen.tickets, []);
  const { wire, plays } = await join({ knowsDatagrams: false });
  await plays(70);
  assert.ok(seen.tickets.length === 1 && wire.downstream.every(([kind]) => kind < 10));
});

test("when datagrams stop, play goes on over the WebSocket, and a new session brings them back", async () => {
  const { join } = await start(), one = await join();
  await one.uses("webtransport");
  await one.plays(90, (tick) => tick === 20 && one.endSession());
  assert.equal(one.client.stats.transport, "websocket");
  await one.plays(330);
  assert.equal(one.client.stats.transport, "webtransport");
});

test("when the WebSocket breaks, play goes on in datagrams, large packets too, until they stop as well", async () => {
  const { join, seen, world, until } = await start(), { client, wire, link, plays, uses } = await join();
  await uses("webtransport");
  link.loss = 0.05;
  await plays(150, (tick) => {
    if (tick === 20) wire.cut();
    if (tick !== 20 && tick !== 60) return;
    for (let i = 0; i < 1000; i++) world.spawn(Transform(), Nameplate({ text: `${world.random()}` }));
  });
  assert.deepEqual([client.view.query(Nameplate).size, seen.sockets.length, seen.ended], [2020, 1, 0]);
  link.isBlocked = [true, true];
  await until(() => client.stats.resumes === 1, 60);
  assert.deepEqual([client.stats.transport, seen.ended], ["websocket", 1]);
});

for (const hasSocket of [true, false]) {
  test(`${hasSocket ? "with" : "without"} the WebSocket, a close gives its reason after the last message`, async () => {
    const { join, until, tick, seen } = await start(), [kicked, leaver] = [await join(), await join()];
    for (const { uses, wire, link } of [kicked, leaver]) {
      await uses("webtransport");
      await tick(5);
      if (!hasSocket) wire.cut();
      link.loss = 0.2;
    }
    await tick(5);
    kicked.player.send(Count, { count: 7 });
    kicked.player.kick("für immer");
    assert.deepEqual([await until(kicked.client.closed), kicked.counts], [{
      code: CloseCode.Kicked,
      reason: "für immer",
    }, [7]]);
    assert.equal((await until(leaver.client.close(), 25)).code, CloseCode.Goodbye);
    await until(() => seen.ended === 2, 40);
  });
}

test("a ticket is good once, and not after its connection has ended", async () => {
  const { join, hub, seen, until } = await start(), peer = { send: assert.fail, close() {} };
  await (await join()).uses("webtransport");
  await until((await join({ knowsDatagrams: false })).client.close());
  assert.deepEqual(
    [...seen.tickets, "", "ticket9"].map((ticket) => hub.attach(ticket, peer)),
    Array(4).fill(undefined),
  );
});

test("the limits on a client's messages hold in datagrams, and a client that breaks one harms no other", async () => {
  const { join, seen, until } = await start(), bystander = await join();
  const breaches = [
    [CloseCode.TooLarge, /at most 4096 bytes/, ({ client }) => client.network.adapter.send(new Uint8Array(4097))],
    [CloseCode.Malformed, /malformed message/, ({ client }) => client.network.adapter.send(Uint8Array.of(1))],
    [CloseCode.Malformed, /no segment/, ({ wire }) => wire.inject(Uint8Array.of(1))],
    [CloseCode.Malformed, /never sent/, (_, socket) => socket.fromDatagram(encodeSegment({ ...EMPTY, echo: 9999 }))],
    [CloseCode.TooFast, /400 messages/, ({ client, wire }) => {
      for (let i = 0; i < 1100; i++) client.network.adapter.send(wire.sent.find(([kind]) => kind === 1));
    }],
    [CloseCode.TooFast, /2000 segments/, (_, socket) => {
      for (let i = 0; i < 5001; i++) socket.fromDatagram(new Uint8Array(0));
    }],
  ];
  for (const [code, reason, breach] of breaches) {
    const one = await join();
    await one.uses("webtransport");
    await one.plays(60);
    breach(one, seen.sockets.at(-1));
    const closure = await until(one.client.closed);
    assert.equal(closure.code, code, closure.reason);
    assert.match(closure.reason, reason);
  }
  await bystander.plays(30);
});

test("a client that reads but never acknowledges is dropped at 4 MiB beyond its longest message", async () => {
  const { join, seen, tick } = await start(), { uses } = await join();
  await uses("webtransport");
  const [socket] = seen.sockets,
    send = (mebibytes, wholeBytes) => {
      for (let i = 0; i < 256 * mebibytes; i++) socket.send(new Uint8Array(4094).fill(7), wholeBytes);
      socket.flush(0);
    };
  send(6, 6 << 20);
  send(3.9, 100);
  assert.equal(seen.ended, 0);
  send(0.2, 100);
  assert.equal(seen.ended, 1);
  await tick();
});
