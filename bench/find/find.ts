import { CloseCode, connect } from "sightline/client";
import { listWorlds } from "sightline/lobby";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { schemaOf } from "../../shared/game.ts";
import { seededRandom } from "../../shared/random.ts";
import { RedisBus } from "../../shared/service/bus/redis_bus.ts";
import { LISTINGS_PER_CALL, type ListingWrite } from "../../shared/service/bus/registry.ts";
import type { Listing } from "../../shared/service/directory/listing.ts";
import { throwingLog } from "../../tests/support/log.ts";
import { Cli, cpuMsOf } from "../../tests/support/processes.ts";
import { median } from "../measure.ts";
import { game, Room } from "./game.ts";

const SIZES = [100, 10_000];
const KIND = { game: game.name, kind: Room.pattern };
const AT_ONCE = 8;

/**
 * A sim, a gateway and Redis. One world is real, and the rest are listings alone, since two cores cannot tick 10,000.
 * The real one is the fullest, so that a search which many fit still ends in a world.
 */
async function startService(resources: AsyncDisposableStack, size: number) {
  const redis = resources.use(await startPrivateRedis("redis-server")), env = { REDIS_URL: redis.url };
  const [sim, gateway] = [["sim", "bench/find"], ["gateway", "--no-page"]].map((args) =>
    resources.use(new Cli(args, env))
  );
  await sim.printed(/the sim has started/);
  const url = await gateway.url(), random = seededRandom(size), below = (n: number) => Math.floor(random() * n);
  const { registry } = resources.adopt(await RedisBus.connect({ url: redis.url }, throwingLog), (bus) => bus.close());
  const listingOf = (number: number): ListingWrite => {
    const players = below(4), name = `room.${number}`;
    const listing: Listing = {
      ...{ name, simId: "none", version: 0, schemaHash: schemaOf(game).hash, access: "listed", createdAtMs: number },
      ...{ players, maxPlayers: 3, room: 3 - players, isLocked: false, fields: {} },
      params: { map: ["ice", "sand", "moon"][below(3)], skill: below(3000), title: `Room ${number}` },
    };
    return { name, epoch: 1, text: JSON.stringify(listing), forMs: 3_600_000 };
  };
  const writes = Array.from({ length: size - 1 }, (_, i) => listingOf(i + 1));
  const renew = async () => {
    for (let i = 0; i < writes.length; i += LISTINGS_PER_CALL) {
      await registry.writeListings(KIND, writes.slice(i, i + LISTINGS_PER_CALL));
    }
  };
  await renew();
  for (let i = 0; i < 4; i++) {
    const world = Room.joinOrCreate({ name: `room.${size}`, params: { skill: 1500, title: "real" } });
    resources.adopt(await connect(url, game, { world }), async (client) => void await client.close());
  }
  // The keys last only while something writes to them, which the real world does twice a second.
  const change = (number = 1 + below(size - 1)) =>
    registry.writeListings(KIND, [writes[number - 1] = listingOf(number)]);
  const cpuMs = () => [sim, gateway, redis].reduce((sum, { process }) => sum + cpuMsOf(process.pid), 0);
  return { url, change, renew, cpuMs, redisPid: redis.process.pid };
}

const visit = (world: ReturnType<typeof Room.join>) => async (url: string) =>
  void await (await connect(url, game, { world })).close();

const WAYS: Record<string, (url: string) => Promise<unknown>> = {
  join: visit(Room.join({ where: { map: "ice", skill: { min: 1300, max: 1700 } } })),
  miss: (url) =>
    visit(Room.join({ where: { title: "none" } }))(url).then(
      () => Promise.reject(new Error("It found one")),
      (error) => {
        if (error.code !== CloseCode.NotFound) throw error;
      },
    ),
  create: visit(Room.create()),
  list: (url) => listWorlds(url, game, Room, { where: { map: "sand" }, order: "fullest" }),
};

/** The CPU that all three processes take for one search, among 100 worlds and among 10,000. A listing changes before each. */
export async function find(quick: boolean): Promise<Record<string, number>> {
  await using resources = new AsyncDisposableStack();
  const services = await Promise.all(SIZES.map((size) => startService(resources, size)));
  const [rounds, count] = quick ? [1, 200] : [3, 800], samples = new Map<string, number[]>();
  // The first round warms up, and loads the gateway's copy.
  for (let round = 0; round <= rounds; round++) {
    for (const [way, act] of Object.entries(WAYS)) {
      for (const [i, { url, change, cpuMs }] of services.entries()) {
        const [name, beforeMs] = [`${way}CpuMs${SIZES[i]}`, cpuMs()];
        await Promise.all(Array.from({ length: AT_ONCE }, async () => {
          for (let done = 0; done < count; done += AT_ONCE) await change().then(() => act(url));
        }));
        if (round > 0) samples.set(name, [...samples.get(name) ?? [], (cpuMs() - beforeMs) / count]);
      }
    }
    console.error(`find: round ${round} of ${rounds}`);
  }
  const { renew, redisPid } = services[1], beforeMs = cpuMsOf(redisPid), renewals = 20;
  for (let i = 0; i < renewals; i++) await renew();
  return {
    ...Object.fromEntries(Array.from(samples, ([name, times]) => [name, median(times)])),
    redisMsToRenew10000: (cpuMsOf(redisPid) - beforeMs) / renewals,
  };
}
