import assert from "node:assert/strict";
import { test } from "node:test";
import { DatagramChannel, MAX_DATAGRAM_BYTES, POLL_MS } from "../../proto/datagrams/datagram_channel.ts";
import { ReceiveBuffer, TooLargeError } from "../../proto/datagrams/receive_buffer.ts";
import { decodeSegment, encodeSegment } from "../../proto/datagrams/segment.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { every } from "../../shared/clock.ts";
import { VirtualClock } from "../../testing/virtual_clock.ts";
import { DatagramLink } from "../support/datagram_link.ts";

const SEEDS = Number(Deno.env.get("SEEDS") ?? 40);
const TICK_MS = 1000 / 30;
const NONE = { number: 0, echo: 0, loss: 0, acknowledged: 0, offset: 0, bytes: new Uint8Array(0) };
const bytesIn = (segments) => segments.reduce((sum, { length }) => sum + length, 0);

/** End 0 stands for the gateway. Both have found that datagrams get through. */
async function startPair(conditions = {}, seed = 1) {
  const clock = new VirtualClock(), link = Object.assign(new DatagramLink(clock, seed), conditions);
  const [sent, got, sentAtMs, delaysMs] = [0, 1, 2, 3].map(() => [[], []]);
  const ends = [0, 1].map((side) =>
    new DatagramChannel({
      datagram: (bytes) => link.datagram(side, bytes, (bytes) => ends[1 - side].fromDatagram(bytes, clock.now())),
      stream: (bytes) => link.stream(side, bytes, (bytes) => ends[1 - side].fromStream(bytes, clock.now())),
      message: (bytes) =>
        delaysMs[1 - side].push(clock.now() - sentAtMs[1 - side][got[1 - side].push(bytes.toHex()) - 1]),
    })
  );
  every(clock, POLL_MS, () => ends.forEach((end) => end.poll(clock.now())));
  function send(side, length) {
    const message = new Uint8Array(length).map((_, i) => i * 7 + sent[side].length);
    sent[side].push(message.toHex());
    sentAtMs[side].push(clock.now());
    ends[side].send(message);
    ends[side].flush(clock.now());
  }
  async function play(ticks, length = 110) {
    for (let tick = 0; tick < ticks; tick++) {
      send(0, length);
      if (tick % 3 === 0) send(1, 12);
      await clock.advance(TICK_MS);
    }
  }
  function loseStream() {
    link.hasStream = false;
    for (const end of ends) end.loseStream();
  }
  await clock.advance(1000);
  return { clock, link, ends, sent, got, delaysMs, send, play, loseStream };
}

test("every message arrives once and in order, whatever befalls the datagrams and whenever the stream is lost", async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { clock, link, ends, sent, got, send, loseStream } = await startPair({}, seed), { random } = link;
    for (let step = 0; step < 300; step++) {
      if (step % 40 === 0) {
        Object.assign(link, { loss: random() ** 2 / 2, duplicates: random() / 3, cuts: random() ** 2 / 3 });
        Object.assign(link, { delayMs: random() * 150, jitterMs: random() ** 2 * 400 });
        link.isBlocked = [random() < 0.15, random() < 0.15];
      }
      if (random() < 0.002) loseStream();
      send(Number(random() < 0.3), Math.floor(random() ** 12 * (random() < 0.1 ? 30_000 : 3000) + random() * 100));
      await clock.advance(random() ** 2 * 80);
    }
    // With a stream, datagrams may stay blocked for good.
    if (!link.hasStream) link.isBlocked = [false, false];
    for (let i = 0; i < 600 && ends.some((end) => end.unacknowledgedBytes > 0); i++) await clock.advance(200);
    assert.deepEqual([got, ends.map((end) => end.unacknowledgedBytes)], [sent, [0, 0]], `seed ${seed}`);
    assert.ok(link.datagrams.flat().every(({ length }) => length <= MAX_DATAGRAM_BYTES));
    assert.ok(link.streamed.flat().every(({ length }) => length <= 4096));
  }
});

test("a lost datagram costs a tick and not a round trip, and the loss is measured", async () => {
  for (const [loss, mostTicks] of [[0.02, 1], [0.1, 2]]) {
    const { ends, delaysMs: [down], play } = await startPair({ loss });
    await play(3000);
    const p99 = down.toSorted((a, b) => a - b)[Math.floor(0.99 * down.length)];
    assert.ok(p99 > 50 && p99 <= 51 + mostTicks * TICK_MS, `${p99} ms at ${loss}`);
    assert.ok(Math.abs(ends[1].loss / loss - 1) < 0.5, `${ends[1].loss}`);
  }
});

test("on a clean link each packet is sent twice in one datagram a tick, and the stream is only kept alive", async () => {
  const { link, play } = await startPair();
  await play(30);
  for (const segments of [...link.datagrams, ...link.streamed]) segments.length = 0;
  await play(300);
  assert.deepEqual([link.datagrams[0].length, bytesIn(link.datagrams[0])], [300, 300 * (13 + 2 * 112)]);
  assert.deepEqual([link.datagrams[1].length, link.streamed[0].length, link.streamed[1].length], [100, 2, 2]);
});

test("a gap longer than the repeats is repaired in about a round trip, without the stream", async () => {
  const { link, delaysMs: [down], play } = await startPair();
  await play(10);
  const streamedBefore = link.streamed[0].length;
  link.isBlocked[0] = true;
  await play(4);
  link.isBlocked[0] = false;
  await play(10);
  assert.ok(down.length > 20 && Math.max(...down) <= 4 * TICK_MS + 151, `${down}`);
  assert.equal(link.streamed[0].length, streamedBefore);
});

test("when datagrams stop in either direction, the stream takes over within 0.8 s, and gives way when they return", async () => {
  for (const isBlocked of [[true, true], [true, false], [false, true]]) {
    const { clock, link, ends, delaysMs, play } = await startPair();
    await play(30);
    link.isBlocked = isBlocked;
    await play(90);
    assert.ok(delaysMs[0].length >= 118 && Math.max(...delaysMs.flat()) < 800, `${Math.max(...delaysMs.flat())}`);
    assert.deepEqual(ends.map((end) => !end.usesDatagrams(clock.now())), isBlocked);
    link.isBlocked = [false, false];
    await play(15);
    assert.ok(ends.every((end) => end.usesDatagrams(clock.now())));
  }
});

test("what is large goes on the stream, and is not sent twice", async () => {
  const { clock, link, sent, got, send } = await startPair();
  const before = bytesIn(link.datagrams[0]);
  send(0, 60_000);
  await clock.advance(1000);
  assert.deepEqual(got, sent);
  assert.ok(bytesIn(link.streamed[0]) < 61_000 && bytesIn(link.datagrams[0]) - before < 200);
});

test("a sender stops filling a link whose queue is growing, with the stream or without", async () => {
  for (const hasStream of [true, false]) {
    const { clock, link, delaysMs: [down], play, loseStream } = await startPair();
    if (!hasStream) loseStream();
    // Enough for the packets, but not for their repeats.
    link.bytesPerSecond = 5000;
    await play(900);
    await clock.advance(1000);
    assert.ok(down.length === 900 && Math.max(...down) < 1000, `${Math.max(...down)} ms`);
  }
});

test("with no stream, a sender keeps to its window, and gives the other end up after 0.7 s of silence", async () => {
  const { clock, link, ends: [end], send, loseStream } = await startPair();
  loseStream();
  link.isBlocked = [true, true];
  for (let i = 0; i < 20; i++) send(0, 50_000);
  assert.ok(bytesIn(link.datagrams[0]) < 40_000 && !end.isLost(clock.now()));
  await clock.advance(800);
  assert.ok(bytesIn(link.datagrams[0]) < 45_000 && end.isLost(clock.now()));
});

test("a receiver holds at most 64 segments beyond a gap, and refuses a long message by its length alone", () => {
  const buffer = new ReceiveBuffer(300);
  for (let offset = 200; offset >= 0; offset--) buffer.add({ ...NONE, offset, bytes: Uint8Array.of(9) });
  assert.equal(buffer.received, 65);
  assert.throws(() => buffer.take(), TooLargeError);
});

test("counts go on past the ends of their fields", () => {
  const counts = { number: 2 ** 16 + 1, echo: 2 ** 20 - 1, acknowledged: 2 ** 32 + 5, offset: 2 ** 40 - 3 };
  for (const step of [-9, 9]) {
    const near = Object.fromEntries(Object.entries(counts).map(([name, count]) => [name, count + step]));
    assert.deepEqual(decodeSegment(encodeSegment({ ...NONE, ...counts }), near), { ...NONE, ...counts });
  }
});

test("a segment that speaks of what was never sent is malformed, and a datagram before the stream's first is ignored", () => {
  const got = [],
    start = () => new DatagramChannel({ datagram() {}, stream() {}, message: (bytes) => got.push(bytes) });
  for (const wrong of [{ acknowledged: 1 }, { echo: 1 }, { offset: 1 }]) {
    assert.throws(
      () => start().fromStream(Uint8Array.of(10, ...encodeSegment({ ...NONE, ...wrong })), 0),
      MalformedError,
    );
  }
  start().fromDatagram(encodeSegment({ ...NONE, number: 1, bytes: Uint8Array.of(1, 0, 7) }), 0);
  assert.deepEqual(got, []);
});

test("the exchange in docs/protocol.md is what a channel sends", async () => {
  const lines = [], clock = { ms: 0 };
  let loses = false;
  const ends = ["gateway", "client"].map((name, side) =>
    new DatagramChannel({
      stream(bytes) {
        lines.push(`${name} stream ${bytes.toHex()}`);
        ends[1 - side].fromStream(bytes, clock.ms);
      },
      datagram(bytes) {
        lines.push(`${name} datagram ${bytes.toHex()}`);
        if (!loses) ends[1 - side].fromDatagram(bytes, clock.ms);
      },
      message: (bytes) => lines.push(`${name} takes ${bytes.toHex()}`),
    })
  );
  const [gateway, client] = ends;
  gateway.flushToStream(0);
  client.flushToStream(0);
  gateway.poll(0);
  client.poll(0);
  for (const message of ["aabb", "cc"]) {
    loses = message === "aabb";
    gateway.send(Uint8Array.fromHex(message));
    gateway.flush(clock.ms += 33);
  }
  client.poll(clock.ms = 120);
  const manual = await Deno.readTextFile(new URL("../../docs/protocol.md", import.meta.url));
  const documented = Array.from(
    manual.matchAll(/^(gateway|client) +(stream|datagram|takes) +([\da-f ]+?) *(#.*)?$/gm),
    ([, name, way, hex]) => `${name} ${way} ${hex.replaceAll(" ", "")}`,
  );
  assert.deepEqual(lines, documented);
});
