import assert from "node:assert/strict";
import { Redis } from "ioredis";
import { CloseCode, connect } from "sightline/client";
import { freePort } from "../../cli/private_redis.ts";
import { connectRedis } from "../../cli/services.ts";
import { Count, game, Purse, Travel } from "../support/caves.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { RecordingLog } from "../support/log.ts";
import { type Cli, eventually, Program } from "../support/processes.ts";
import { deploy } from "./deployment.ts";

type Scene = Awaited<ReturnType<typeof startScene>>;

/** Faults that take more than one failure, or a game's own mistake. Each asserts what must have happened. */
export const COMPOUND_FAULTS: Record<string, (scene: Scene) => Promise<void>> = {
  async "a system hangs"({ sims, join, holderOf, advances, advertised }) {
    await advertised("main");
    const [bystander, culprit] = [await join("ada", "main"), await join("hang", "cave.*")];
    const hung = await holderOf("cave.1"), other = sims.find((sim) => sim !== hung)!;
    await hung.printed(/"world":"cave.1","system":"spin".*the sim has hung/);
    assert.notEqual(await hung.ended, 0);
    assert.equal((await culprit.closed).code, CloseCode.ServerError);
    await advances(bystander);
    assert.equal((await join("bo", "cave.*")).world, "cave.2");
    assert.doesNotMatch(other.stdout, /"world":"cave.1".*hosting a world/);
    assert.equal((await other.metrics()).sightline_broken_worlds, 1);
  },

  async "FLUSHALL, five times"({ sims, join, admin, advances, saved }) {
    const client = await join("ada", "main");
    for (let i = 0; i < 5; i++) {
      await admin.flushall();
      await saved("main");
    }
    await advances(client);
    assert.deepEqual([
      sims.flatMap(({ stdout }) => stdout.match(/hosting a world/g) ?? []).length,
      client.stats.rejoins,
    ], [1, 0]);
  },

  async "Redis comes back from its snapshot, and a sim dies, just after moves"(scene) {
    const { join, admin, holderOf, advances, saved } = scene;
    await scene.advertised("main");
    const [ada, bo] = [await join("ada", "main"), await join("bo", "cave.a"), await join("cy", "cave.a")];
    const doomed = await holderOf("main");
    assert.notEqual(doomed, await holderOf("cave.a"));
    await Promise.all([saved("main"), saved("cave.a")]);
    await admin.save();
    for (const [client, to] of [[ada, "cave.a"], [bo, "main"]] as const) {
      client.send(Count, { n: 1 });
      client.send(Travel, { to });
      await eventually("it has moved", () => client.world === to);
    }
    await saved("main");
    await doomed.stop("SIGKILL");
    await scene.restartRedis();
    await Promise.all([advances(ada), advances(bo)]);
    const purses = ({ confirmed }: typeof ada) =>
      Array.from(confirmed.query(Purse), (entity) => confirmed.get(entity, Purse)).map(({ owner, heard }) =>
        `${owner} ${heard}`
      ).sort();
    assert.deepEqual([purses(ada), purses(bo)], [["ada 1", "cy 0"], ["bo 1"]]);
  },

  async "Redis refuses checkpoints, and the sim is stopped"({ admin, holderOf, saved }) {
    const holder = await holderOf("main");
    await saved("main");
    // Scripts are checked as they run, and only a save makes a key last for good.
    await admin.call("ACL", "SETUSER", "default", "-persist");
    await holder.printed(/Redis did not take the world's checkpoint/);
    await eventually("its age shows", async () => (await holder.metrics()).sightline_checkpoint_age_seconds > 2);
    assert.equal(await holder.stop("SIGTERM"), 1);
    assert.match(holder.stdout, /gave a world up without saving it/);
  },
};

export async function runCompoundFault(name: string, redisProgram: string) {
  await using resources = new AsyncDisposableStack();
  await COMPOUND_FAULTS[name](await startScene(resources, redisProgram));
}

async function startScene(resources: AsyncDisposableStack, redisProgram: string) {
  const [folder, port] = [await temporaryFolder(resources), await freePort()];
  const startRedis = async () => {
    const redis = new Program(redisProgram, [
      "--bind",
      "127.0.0.1",
      "--port",
      `${port}`,
      "--dir",
      folder,
      "--save",
      "",
    ]);
    await resources.use(redis).printed(/Ready to accept connections/);
    return redis;
  };
  let redis = await startRedis();
  const url = `redis://127.0.0.1:${port}`;
  const admin = resources.adopt(new Redis(url).on("error", () => {}), (admin) => admin.disconnect());
  const { sims, urls } = await deploy(resources, url, ["tests/chaos/hanging"], undefined, { WATCHDOG_SECONDS: "3" });
  const serialOf = async (world: string) => Number(await admin.hget(`sightline:world:caves:${world}`, "serial"));
  return {
    ...{ sims, admin },
    async restartRedis() {
      await redis.stop("SIGKILL");
      redis = await startRedis();
    },
    async join(name: string, world: string) {
      return resources.adopt(
        await connect(urls, game, { name, world, interpolation: false }),
        async (client) => void await client.close(),
      );
    },
    holderOf: (world: string): Promise<Cli> =>
      eventually(`a sim has ${world}`, () => sims.find(({ stdout }) => stdout.includes(`"world":"${world}","epoch"`))),
    /** Once both sims offer worlds, and one says that it has this one, the next world goes to the other. */
    async advertised(world: string) {
      await using own = new AsyncDisposableStack();
      const { registry } = await connectRedis(own, { REDIS_URL: url }, new RecordingLog());
      await eventually(`${world} is advertised`, async () => {
        const adverts = (await registry.adverts(game.name)).filter(({ offers }) => offers.length > 0);
        return adverts.length === 2 && adverts.some(({ worlds }) => worlds.some(([name]) => name === world));
      });
    },
    /** Two, since the first may have been taken already. */
    async saved(world: string) {
      const serial = await serialOf(world);
      await eventually(`${world} is saved`, async () => await serialOf(world) >= serial + 2);
    },
    async advances(client: { stats: { ticks: number } }) {
      const ticks = client.stats.ticks + 15;
      await eventually("play goes on", () => client.stats.ticks > ticks);
    },
  };
}
