import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Redis } from "ioredis";
import { startPrivateRedis } from "../../../cli/private_redis.ts";
import { RedisBus, type RedisBusOptions } from "../../../shared/service/bus/redis_bus.ts";
import { RecordingLog } from "../../support/log.ts";
import { needRedis } from "../../support/needs.ts";
import { eventually } from "../../support/processes.ts";
import { startRedisCluster } from "../../support/redis_cluster.ts";
import { TcpProxy } from "../../support/tcp_proxy.ts";

const { path: program, skip } = needRedis();
const WORLD = { game: "game", world: "main" };

async function startNode(resources: AsyncDisposableStack) {
  const redis = resources.use(await startPrivateRedis(program));
  return { redis, admin: resources.adopt(new Redis(redis.url), (admin) => admin.disconnect()) };
}

/** One server or a cluster, which clients reach only through proxies. */
async function startProxied(resources: AsyncDisposableStack, kind: string) {
  const proxies: TcpProxy[] = [];
  const addProxy = async (port: number) => {
    proxies.push(resources.use(await TcpProxy.start(port)));
    return proxies.at(-1)!.port;
  };
  const nodes = kind === "a cluster"
    ? await startRedisCluster(resources, program, addProxy)
    : [await startNode(resources)];
  if (proxies.length === 0) await addProxy(nodes[0].redis.port);
  return { nodes, proxies, url: `redis://:${nodes[0].redis.password}@127.0.0.1:${proxies[0].port}` };
}

async function open(resources: AsyncDisposableStack, options: RedisBusOptions) {
  const log = new RecordingLog();
  const bus = resources.adopt(await RedisBus.connect(options, log), (bus) => bus.close());
  const entries: number[] = [];
  await bus.subscribe("a", ([byte]) => entries.push(byte));
  const carries = (byte: number) =>
    eventually("an entry gets through", () => (bus.publish("a", Uint8Array.of(byte)), entries.includes(byte)));
  return { bus, log, entries, carries, messages: () => log.lines.map(({ message }) => message) };
}

async function claim({ registry }: RedisBus) {
  const { epoch } = await eventually("it is claimed", () => registry.claim(WORLD, "one", 0, 0).catch(() => undefined));
  const leaseId = { ...WORLD, holder: "one", epoch };
  const save = (size: number) =>
    registry.save(leaseId, { bytes: new Uint8Array(size), serial: 1, version: 0, persistent: true });
  return { leaseId, save };
}

describe("Redis faults", { skip }, () => {
  for (const kind of ["one server", "a cluster"]) {
    test(`${kind}: a slow save succeeds, one past its deadline fails, and neither is an outage`, async () => {
      await using resources = new AsyncDisposableStack();
      const { url, proxies } = await startProxied(resources, kind);
      const patient = await open(resources, { url, isPrivate: true });
      const hasty = await open(resources, { url, isPrivate: true, bulkTimeoutMs: 500 });
      for (const proxy of proxies) proxy.bytesPerSecond = 1_000_000;
      const { leaseId, save } = await claim(patient.bus);
      const [steadyBefore, startMs] = [[patient.bus.steadyMs, hasty.bus.steadyMs], performance.now()];
      const write = { bytes: new Uint8Array(2_000_000), serial: 0, version: 0, persistent: true };
      const saving = save(1_500_000);
      const failing = assert.rejects(hasty.bus.registry.save(leaseId, write));
      assert.equal(await Promise.race([saving, patient.bus.registry.renew(leaseId)]), leaseId.epoch);
      assert.equal(await saving, true);
      await failing;
      await eventually(
        "it saves again",
        () => hasty.bus.registry.save(leaseId, { ...write, bytes: Uint8Array.of(1), serial: 2 }).catch(() => false),
      );
      const elapsedMs = performance.now() - startMs;
      [patient, hasty].forEach(({ bus }, i) => assert.ok(bus.steadyMs >= steadyBefore[i] + elapsedMs));
      assert.deepEqual(patient.messages(), []);
      assert.deepEqual(new Set(hasty.messages()), new Set(["Redis did not take or send a checkpoint in time"]));
    });

    test(`${kind}: after an outage that closes nothing, saves do not wait out their deadline`, async () => {
      await using resources = new AsyncDisposableStack();
      const { url, proxies } = await startProxied(resources, kind);
      const { bus } = await open(resources, { url, bulkTimeoutMs: 3_600_000 });
      const { leaseId, save } = await claim(bus);
      for (const proxy of proxies) proxy.silence();
      let hasFailed = false;
      save(1).catch(() => hasFailed = true);
      await eventually("the save has failed", () => bus.registry.renew(leaseId).then(() => false, () => hasFailed));
      await eventually("it has tried again in vain", () => proxies.some(({ silentCount }) => silentCount >= 4));
      for (const proxy of proxies) proxy.isSilent = false;
      let isSaved = false;
      await eventually("it saves again", () => (save(1).then((saved) => isSaved ||= saved, () => {}), isSaved));
    });

    test(`${kind}: a user with no dangerous commands can do everything, and an eviction policy is reported`, async () => {
      await using resources = new AsyncDisposableStack();
      const { url, nodes, proxies } = await startProxied(resources, kind);
      for (const { admin } of nodes) {
        await admin.call("ACL", ..."SETUSER game on >secret ~sightline:* +@all -@dangerous".split(" "));
      }
      await nodes.at(-1)!.admin.config("SET", "maxmemory-policy", "volatile-lru");
      assert.deepEqual((await open(resources, { url })).log.lines.map(({ address, policy }) => [address, policy]), [
        [`127.0.0.1:${proxies.at(-1)!.port}`, "volatile-lru"],
      ]);
      const beforeMs = performance.now();
      const { bus, carries } = await open(resources, { url: `redis://game:secret@127.0.0.1:${proxies[0].port}` });
      // It cannot learn the uptime, so it must count from when it connected.
      assert.ok(bus.steadyMs <= performance.now() - beforeMs);
      await carries(1);
      assert.equal(await (await claim(bus)).save(1), true);
      for (const world of "abcdef") {
        await eventually("each node answers", () => bus.registry.leaseOf({ ...WORLD, world }).catch(() => undefined));
      }
    });
  }

  test("a checkpoint that takes longer than a lease to fetch keeps its lease meanwhile", async () => {
    await using resources = new AsyncDisposableStack();
    const { url, proxies: [proxy] } = await startProxied(resources, "one server");
    const { bus } = await open(resources, { url });
    const { leaseId, save } = await claim(bus);
    await save(3_000_000);
    await bus.registry.release(leaseId, "kept");
    proxy.bytesPerSecond = 1_000_000;
    const grant = await bus.registry.claim(WORLD, "two", 0, 0);
    assert.deepEqual([grant!.checkpoint!.base.length, (await bus.registry.leaseOf(WORLD)).holder], [3_000_000, "two"]);
  });

  test("left on a replica, an idle bus is unhealthy, and then moves every connection to the new primary", async () => {
    await using resources = new AsyncDisposableStack();
    const { url, nodes: [old], proxies: [proxy] } = await startProxied(resources, "one server");
    const { bus, carries, messages } = await open(resources, { url });
    await (await claim(bus)).save(1);
    const primary = resources.use(await startPrivateRedis(program, { password: old.redis.password }));
    // With no password for the primary it never syncs, so a reader that stayed would get nothing.
    await old.admin.replicaof("127.0.0.1", primary.port);
    await eventually("it says so", () => messages().includes("Redis refuses writes"));
    assert.equal(bus.healthy, false);
    proxy.target = primary.port;
    await eventually("it is healthy", () => bus.healthy);
    await carries(1);
    const { save } = await claim(bus);
    await eventually("it saves", () => save(1).catch(() => false));
    assert.equal(messages().filter((message) => message === "Redis refuses writes").length, 1);
  });

  test("a bus that starts on a replica is never healthy there", async () => {
    await using resources = new AsyncDisposableStack();
    const [{ redis, admin }, primary] = [await startNode(resources), await startNode(resources)];
    await admin.replicaof("127.0.0.1", primary.redis.port);
    const { bus, carries } = await open(resources, { url: redis.url });
    assert.equal(bus.healthy, false);
    await admin.replicaof("NO", "ONE");
    await carries(1);
    await eventually("it is healthy", () => bus.healthy);
  });

  test("a reader follows a stream whose ids step back, and repeats nothing", async () => {
    await using resources = new AsyncDisposableStack();
    const { redis, admin } = await startNode(resources);
    const { entries, carries } = await open(resources, { url: redis.url });
    // As if the server's clock were an hour ahead, and were then corrected.
    await admin.xadd("sightline:a", `${Date.now() + 3_600_000}-0`, "entry", "\x01");
    await eventually("it arrived", () => entries.length > 0);
    await admin.flushall();
    await carries(2);
    assert.equal(entries.lastIndexOf(1), 0);
  });
});
