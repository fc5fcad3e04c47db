import assert from "node:assert/strict";
import { test } from "node:test";
import { Redis } from "ioredis";
import { startPrivateRedis } from "../../../cli/private_redis.ts";
import { systemClock } from "../../../shared/clock.ts";
import { type Bus, MAX_STREAM_ENTRIES, MIN_STREAM_ENTRIES } from "../../../shared/service/bus/bus.ts";
import { InProcessBus } from "../../../shared/service/bus/in_process_bus.ts";
import { RedisBus } from "../../../shared/service/bus/redis_bus.ts";
import { RecordingLog } from "../../support/log.ts";
import { needRedis } from "../../support/needs.ts";
import { eventually } from "../../support/processes.ts";

const { path: redisProgram, skip } = needRedis();

async function openRedisBus(resources: AsyncDisposableStack) {
  const redis = resources.use(await startPrivateRedis(redisProgram));
  const log = new RecordingLog();
  return { redis, log, bus: resources.adopt(await RedisBus.connect({ url: redis.url }, log), (bus) => bus.close()) };
}

async function collect(bus: Bus, stream: string) {
  const entries: number[][] = [];
  const subscription = await bus.subscribe(stream, (entry) => entries.push([...entry]));
  return { entries, cancel: () => subscription.cancel() };
}

const WORLD = { game: "game", world: "main" };
const ADVERT = { id: "one", version: 0, schemaHash: 1, load: 0, offers: [["duel.*", 2]], worlds: [] } as const;

function write(serial: number) {
  return { bytes: Uint8Array.of(serial, 0, 255), serial, version: 5, persistent: false };
}

/** A writer's entries keep their order, so once this one is read, all before it are written. */
async function drain(bus: Bus) {
  const { entries, cancel } = await collect(bus, "drain");
  bus.publish("drain", Uint8Array.of(1));
  await eventually("the writes are done", () => entries.length > 0);
  cancel();
}

/** What both buses promise. */
const contract: Record<string, (bus: Bus) => Promise<void>> = {
  async "entries arrive whole, in order, later, and only on their own stream"(bus) {
    const [a, b] = [await collect(bus, "a"), await collect(bus, "b")];
    const sent = Array.from({ length: 100 }, (_, i) => [i, 0, 255, 13, 10]);
    for (const entry of sent) bus.publish("a", Uint8Array.of(9, ...entry, 9).subarray(1, -1));
    bus.publish("b", new Uint8Array(200_000).fill(7));
    assert.equal(a.entries.length, 0);
    await eventually("all arrived", () => a.entries.length === 100 && b.entries.length === 1);
    assert.deepEqual(a.entries, sent);
    assert.ok(b.entries[0].length === 200_000 && b.entries[0].every((byte) => byte === 7));
  },

  async "a reader gets nothing from before it subscribed, or after it cancelled"(bus) {
    bus.publish("a", Uint8Array.of(1));
    await drain(bus);
    const first = await collect(bus, "a");
    bus.publish("a", Uint8Array.of(2));
    await eventually("it arrived", () => first.entries.length > 0);
    first.cancel();
    const second = await collect(bus, "a");
    bus.publish("a", Uint8Array.of(3));
    await eventually("it arrived", () => second.entries.length > 0);
    assert.deepEqual([first.entries, second.entries], [[[2]], [[3]]]);
  },

  async "a paused reader gets entries only when it polls, with how long they waited, until it resumes"(bus) {
    const entries: number[] = [], waits: number[] = [];
    const reader = await bus.subscribe("a", ([number], waitedMs) => (entries.push(number), waits.push(waitedMs)));
    const poll = () => new Promise<void>((resolve) => reader.poll(resolve));
    // A read that is under way still brings its own.
    reader.pause();
    bus.publish("a", Uint8Array.of(0));
    await eventually("it has come", async () => (await poll(), entries.length > 0));
    const sentMs = performance.now();
    for (const number of [1, 2]) bus.publish("a", Uint8Array.of(number));
    await drain(bus);
    const storedMs = performance.now();
    await eventually("they have waited", () => performance.now() > storedMs + 20);
    assert.deepEqual(entries, [0]);
    await poll();
    assert.deepEqual(entries, [0, 1, 2]);
    // Redis counts in whole milliseconds.
    for (const ms of waits.slice(1)) assert.ok(ms >= 18 && ms <= performance.now() - sentMs + 2, `it waited ${ms} ms`);
    await poll();
    bus.publish("a", Uint8Array.of(3));
    await drain(bus);
    assert.deepEqual(entries, [0, 1, 2]);
    reader.resume();
    await eventually("it has come", () => entries.length === 4);
    assert.deepEqual([entries, waits[3]], [[0, 1, 2, 3], 0]);
  },

  async "a reader that falls behind loses old entries and keeps the newest, in order"(bus) {
    const { entries } = await collect(bus, "a");
    const count = 2 * MAX_STREAM_ENTRIES;
    bus.publish("a", Uint8Array.of(0, 0));
    await eventually("the first arrived", () => entries.length > 0);
    for (let i = 1; i < count; i++) bus.publish("a", Uint8Array.of(i >> 8, i));
    const numbers = () => entries.map(([high, low]) => high * 256 + low);
    await eventually("the last arrived", () => numbers().at(-1) === count - 1);
    assert.ok(numbers().length >= MAX_STREAM_ENTRIES);
    assert.equal(bus.lostEntries, count - entries.length);
    assert.deepEqual(numbers(), [...new Set(numbers())].sort((a, b) => a - b));
  },

  async "a world has one holder, whose epoch alone can save, until it is released"({ registry }) {
    const grants = await Promise.all(["one", "two"].map((holder) => registry.claim(WORLD, holder, 0, 0)));
    assert.deepEqual([grants[0]!.previousEpoch, grants[0]!.checkpoint, grants[1]], [0, undefined, undefined]);
    const one = { ...WORLD, holder: "one", epoch: grants[0]!.epoch };
    const saves = [[one, 2], [one, 1], [{ ...one, holder: "two" }, 3], [{ ...one, epoch: one.epoch - 1 }, 3]] as const;
    assert.deepEqual(await Promise.all(saves.map(([leaseId, serial]) => registry.save(leaseId, write(serial)))), [
      true,
      false,
      false,
      false,
    ]);
    await registry.release({ ...one, holder: "two" }, "discarded");
    assert.deepEqual([await registry.leaseOf(WORLD), await registry.renew(one)], [{
      holder: "one",
      epoch: one.epoch,
      version: 5,
    }, one.epoch]);

    await registry.release(one, "kept");
    assert.deepEqual([await registry.renew(one), await registry.save(one, write(9))], [undefined, false]);
    assert.equal(await registry.claim(WORLD, "older", 4, 0), undefined);
    const { epoch, ...grant } = (await registry.claim(WORLD, "two", 5, 0))!;
    assert.deepEqual([epoch > one.epoch, grant], [true, {
      previousEpoch: one.epoch,
      checkpoint: { base: write(2).bytes, increments: [] },
    }]);
    await registry.release({ ...WORLD, holder: "two", epoch }, "discarded");
    assert.equal((await registry.claim(WORLD, "older", 0, 0))!.checkpoint, undefined);
  },

  async "a lease that was forgotten is taken again with a higher epoch; one that ran out goes to another"(
    { registry },
  ) {
    const forgotten = { ...WORLD, holder: "one", epoch: 2 ** 45 };
    assert.equal(await registry.renew(forgotten), 2 ** 45 + 1);
    await registry.advertise("game", ADVERT);
    const grant = await eventually("it has run out", () => registry.claim(WORLD, "two", 0, 0));
    assert.deepEqual([grant.epoch, await registry.renew(forgotten), await registry.adverts("game")], [
      2 ** 45 + 2,
      undefined,
      [],
    ]);
  },

  async "a registry that has gone back gives a lease's holder a higher epoch, whoever it takes for the holder"(
    { registry },
  ) {
    for (const [world, earlier] of [["a", "one"], ["b", "other"]]) {
      const { epoch } = (await registry.claim({ ...WORLD, world }, earlier, 0, 0))!;
      assert.ok((await registry.renew({ ...WORLD, world, holder: "one", epoch: epoch + 1000 }))! > epoch + 1000);
    }
  },

  async "a valid lease is taken back from one who found the registry empty, and from nobody else"({ registry }) {
    const afresh = { ...WORLD, holder: "two", epoch: (await registry.claim(WORLD, "two", 0, 1000))!.epoch };
    const one = { ...WORLD, holder: "one", epoch: afresh.epoch - 10 };
    assert.equal(await registry.renew(one, false), undefined);
    const epoch = (await registry.renew(one, true))!;
    assert.deepEqual([epoch > afresh.epoch, await registry.renew(afresh, true)], [true, undefined]);
    await registry.release({ ...one, epoch }, "kept");
    await registry.claim(WORLD, "three", 0, 0);
    assert.equal(await registry.renew(one, true), undefined);
  },

  async "and from one who found it empty with a lease that had run out"({ registry }) {
    const epoch = (await registry.renew({ ...WORLD, holder: "replaced", epoch: 1000 }, false))!;
    assert.ok((await registry.renew({ ...WORLD, holder: "one", epoch: epoch - 10 }, true))! > epoch);
  },

  async "a journal is written under the lease alone, and keeps what no checkpoint has"({ registry }) {
    const one = { ...WORLD, holder: "one", epoch: (await registry.claim(WORLD, "one", 0, 0))!.epoch };
    const append = (leaseId: typeof one, tick: number, savedTick: number) =>
      registry.appendJournal(leaseId, { tick, savedTick, bytes: Uint8Array.of(tick, 255) });
    const read = async () => (await registry.readJournal(WORLD)).map((bytes) => [...bytes]);
    assert.deepEqual(
      [await append(one, 1, 0), await append(one, 2, 0), await append({ ...one, epoch: one.epoch - 1 }, 3, 2)],
      [true, true, false],
    );
    assert.deepEqual(await read(), [[1, 255], [2, 255]]);
    await append(one, 4, 1);
    assert.deepEqual(await read(), [[2, 255], [4, 255]]);
    await registry.release(one, "discarded");
    assert.deepEqual([await append(one, 5, 0), await read()], [false, []]);
  },

  async "its time goes on"({ registry }) {
    const before = await registry.now("game");
    await eventually("it is later", async () => await registry.now("game") > before);
  },

  async "a large checkpoint comes back whole"({ registry }) {
    const leaseId = { ...WORLD, holder: "one", epoch: (await registry.claim(WORLD, "one", 0, 0))!.epoch };
    const bytes = Uint8Array.from({ length: 300_000 }, (_, i) => i % 251);
    await registry.save(leaseId, { ...write(1), bytes });
    await registry.release(leaseId, "kept");
    assert.deepEqual((await registry.claim(WORLD, "two", 5, 0))!.checkpoint, { base: bytes, increments: [] });
  },

  async "an increment is kept only right after the write that it follows, and until the next base"({ registry }) {
    let leaseId = { ...WORLD, holder: "one", epoch: 0 };
    const claim = async () => {
      const { epoch, checkpoint } = (await registry.claim(WORLD, "one", 5, 0))!;
      leaseId = { ...leaseId, epoch };
      return checkpoint;
    };
    const append = (serial: number, bytes = write(serial).bytes) =>
      registry.save(leaseId, { ...write(serial), bytes, follows: serial - 1 });
    await claim();
    assert.equal(await append(2), false);
    await registry.save(leaseId, write(1));
    assert.deepEqual([await append(2), await append(2), await append(4), await append(3)], [true, false, false, true]);
    assert.deepEqual(await claim(), { base: write(1).bytes, increments: [write(2).bytes, write(3).bytes] });
    assert.equal(await append(4), false, "nor under another epoch");

    const large = new Uint8Array(200_000).fill(7);
    await registry.save(leaseId, write(5));
    await append(6, large);
    assert.deepEqual(await claim(), { base: write(5).bytes, increments: [large] });
    await registry.release(leaseId, "discarded");
    assert.equal(await claim(), undefined);
  },

  async "a world is set aside for a while or for good, until that is lifted or it is claimed"({ registry }) {
    await registry.claim(WORLD, "one", 0, 0);
    const marks = [];
    for (const forMs of [60_000, 0, Infinity]) {
      await registry.setAside(WORLD, 0, forMs);
      marks.push((await registry.leaseOf(WORLD)).setAside);
    }
    await registry.claim(WORLD, "one", 1, 0);
    marks.push((await registry.leaseOf(WORLD)).setAside);
    assert.deepEqual(marks, [{ version: 0, isFinal: false }, undefined, { version: 0, isFinal: true }, undefined]);
  },

  async "a kind's stored worlds are counted up to a limit"({ registry }) {
    const count = (world: string, limit = 2) => registry.countStored({ ...WORLD, world }, "home.*", limit);
    assert.deepEqual([await count("a"), await count("b"), await count("c"), await count("a")], [
      true,
      true,
      false,
      true,
    ]);
    await registry.uncountStored({ ...WORLD, world: "a" }, "home.*");
    assert.deepEqual([await count("c"), await count("a"), await count("a", Infinity)], [true, false, true]);
  },

  async "adverts are listed by game until they are withdrawn"({ registry }) {
    assert.deepEqual(await registry.advertise("game", ADVERT), { adverts: [ADVERT], wasListed: false });
    assert.deepEqual(await registry.advertise("game", ADVERT), { adverts: [ADVERT], wasListed: true });
    assert.deepEqual([await registry.adverts("game"), await registry.adverts("other")], [[ADVERT], []]);
    assert.deepEqual(await registry.adverts("game", "one"), []);
  },

  async "listings are read as changes, are fenced by epoch, keep to a limit, and run out"({ registry }) {
    const kind = { game: "game", kind: "duel.*" };
    const put = (name: string, epoch: number, text: string, limit?: number, forMs = 60_000) =>
      registry.writeListings(kind, [{ name, epoch, text, forMs }], limit);
    let cursor = 0;
    const news = async () => {
      const { changes, count, ...rest } = await registry.readListings(kind, cursor);
      cursor = rest.cursor;
      return [changes.map((change) => change.join("=")).join(), count];
    };
    const epoch = 1_800_000_000_000;
    assert.deepEqual(await news(), ["", 0]);
    assert.deepEqual([
      await put("a", epoch, "é 1"),
      await put("b", 0, "2", 2),
      await put("c", 0, "3", 2),
      await put("a", 0, "x", 2),
    ], [true, true, false, true]);
    assert.deepEqual(await news(), ["a=é 1,b=2", 2]);
    for (const [writer, text] of [[epoch, "é 1"], [epoch + 1, "é 1"], [epoch, "stale"], [epoch, ""]] as const) {
      await put("a", writer, text);
    }
    assert.deepEqual(await news(), ["", 2]);
    await put("b", 0, "");
    await put("a", epoch + 1, "4");
    assert.deepEqual(await news(), ["b=,a=4", 1]);
    await put("a", epoch + 1, "4", undefined, 1);
    await eventually("it has run out", async () => `${await news()}` === "a=,0");

    await registry.writeListings(
      kind,
      Array.from({ length: 500 }, (_, i) => ({ name: `n${i}`, epoch, text: "t", forMs: 60_000 })),
    );
    await put("last", epoch, "t");
    assert.deepEqual([(await news())[1], await news()], [501, ["last=t", 501]]);
  },

  async "it is healthy until closed"(bus) {
    await collect(bus, "a");
    assert.ok(bus.healthy);
    await bus.close();
    await eventually("it is not", () => !bus.healthy);
  },
};

for (const [promise, check] of Object.entries(contract)) {
  test(`in-process bus: ${promise}`, async () => {
    const bus = new InProcessBus(systemClock);
    await check(bus).finally(() => bus.close());
  });
  test(`Redis bus: ${promise}`, { skip }, async () => {
    await using resources = new AsyncDisposableStack();
    await check((await openRedisBus(resources)).bus);
  });
}

test("Redis bus: a stream with no reader is trimmed, and will expire", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { bus, redis } = await openRedisBus(resources);
  const admin = resources.adopt(new Redis(redis.url), (admin) => admin.disconnect());
  for (const [bytes, kept] of [[1, MAX_STREAM_ENTRIES], [2048, 2048], [50_000, MIN_STREAM_ENTRIES]]) {
    for (let i = 0; i < kept + 100; i++) bus.publish(`orphan${bytes}`, new Uint8Array(bytes));
    await drain(bus);
    assert.equal(await admin.xlen(`sightline:orphan${bytes}`), kept);
    assert.ok(await admin.pttl(`sightline:orphan${bytes}`) > 0);
  }
});

test("Redis bus: a stream that is made anew by its last entry will expire too", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { bus, redis } = await openRedisBus(resources);
  const admin = resources.adopt(new Redis(redis.url), (admin) => admin.disconnect());
  bus.publish("orphan", Uint8Array.of(1));
  await drain(bus);
  await admin.del("sightline:orphan");
  bus.publish("orphan", Uint8Array.of(2));
  await eventually("it has an expiry", async () => await admin.pttl("sightline:orphan") > 0);
});

test("Redis bus: a reader counts each writer's entries that were trimmed before it read them", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { bus, redis, log } = await openRedisBus(resources);
  const other = resources.adopt(await RedisBus.connect({ url: redis.url }, log), (bus) => bus.close());
  const admin = resources.adopt(new Redis(redis.url), (admin) => admin.disconnect());
  const { entries } = await collect(bus, "a");
  for (const writer of [bus, other, other, bus]) writer.publish("a", Uint8Array.of(1));
  await eventually("they arrived", () => entries.length === 4);
  assert.equal(bus.lostEntries, 0);

  // A transaction lets nothing be read between the writes and the trim.
  const [writerId] = (await admin.xrange("sightline:a", "-", "+"))[0][1][3].split(":");
  const stall = admin.multi();
  for (let count = 3; count <= 10; count++) {
    stall.xadd("sightline:a", "*", "entry", "x", "label", `${writerId}:${count}`);
  }
  await stall.xtrim("sightline:a", "MAXLEN", 2).xadd("sightline:a", "*", "entry", "from the first release").exec();
  await eventually("the rest arrived", () => entries.length === 7);
  assert.equal(bus.lostEntries, 6);
});

for (const outage of ["freezes", "restarts empty"]) {
  test(`Redis bus: when Redis ${outage}, it is unhealthy, then heals, and replays nothing`, { skip }, async () => {
    await using resources = new AsyncDisposableStack();
    const { bus, redis } = await openRedisBus(resources);
    const { entries } = await collect(bus, "a");
    redis.process.kill(outage === "freezes" ? "SIGSTOP" : "SIGKILL");
    await eventually(
      "both connections have noticed",
      () => bus.registry.leaseOf(WORLD).then(() => false, () => !bus.healthy),
    );
    assert.equal(bus.steadyMs, 0);
    bus.publish("a", Uint8Array.of(1));
    if (outage === "freezes") redis.process.kill("SIGCONT");
    else resources.use(await startPrivateRedis(redisProgram, redis));
    await eventually(
      "an entry gets through",
      () => (bus.publish("a", Uint8Array.of(2)), entries.length > 0 && bus.healthy),
    );
    assert.ok(entries.every(([byte]) => byte === 2));
  });
}

test("Redis bus: a server that refuses writes is reported once, and counts as unhealthy", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { bus, redis, log } = await openRedisBus(resources);
  const admin = resources.adopt(new Redis(redis.url), (admin) => admin.disconnect());
  await admin.config("SET", "maxmemory", "1");
  await eventually("it is unhealthy", () => (bus.publish("a", Uint8Array.of(1)), !bus.healthy));
  await admin.config("SET", "maxmemory", "0");
  await eventually("it is healthy", () => bus.healthy);
  assert.deepEqual(log.lines.map(({ message }) => message), ["Redis refuses writes"]);
});

test("Redis bus: one entry on a quiet stream does not wait for the read to time out", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { bus, redis } = await openRedisBus(resources);
  const admin = resources.adopt(new Redis(redis.url), (admin) => admin.disconnect());
  const { entries } = await collect(bus, "a");
  for (let count = 1; count <= 40; count++) {
    await eventually("the reader waits", async () => /blocked_clients:1/.test(await admin.info("clients")));
    bus.publish("a", Uint8Array.of(count));
    await eventually("it arrived", () => entries.length === count);
  }
  // A read that timed out first would make two for each entry.
  assert.ok(Number((await admin.info("commandstats")).match(/cmdstat_xread:calls=(\d+)/)![1]) < 70);
});
