import { connect } from "sightline/client";
import { listWorlds } from "sightline/lobby";
import { freePort, startPrivateRedis } from "../../cli/private_redis.ts";
import { delay, systemClock } from "../../shared/clock.ts";
import { seededRandom } from "../../shared/random.ts";
import { Crowd } from "../support/lobby/crowd.ts";
import { game, Room } from "../support/lobby/game.ts";
import { Cli } from "../support/processes.ts";
import { startRedisCluster } from "../support/redis_cluster.ts";

const KILL_INTERVAL_MS = 6000;
/** A takeover, the longest wait between two tries to reconnect, and as much again for a machine that is busy. */
const PATIENCE_MS = 15_000;

/** A crowd plays the lobby game on two sims and two gateways, each of which is killed and started again in its turn. */
export async function runLobby(redisPath: string, { clients = 300, kills = 8, cluster = false } = {}) {
  await using resources = new AsyncDisposableStack();
  const { url: REDIS_URL } = cluster
    ? (await startRedisCluster(resources, redisPath))[0].redis
    : resources.use(await startPrivateRedis(redisPath));
  const ports = [freePort(), freePort()], urls = ports.map((port) => `ws://127.0.0.1:${port}`), all: Cli[] = [];
  const start = async (place: number) => {
    const isSim = place % 2 === 0, PORT = `${ports[place >> 1]}`;
    const cli = new Cli(isSim ? ["sim", "tests/support/lobby"] : ["gateway", "--no-page"], { REDIS_URL, PORT });
    all.push(resources.adopt(cli, async (cli) => void await cli.stop("SIGKILL")));
    await cli.printed(isSim ? /the sim has started/ : /listening/);
    return cli;
  };
  const running = await Promise.all([0, 1, 2, 3].map(start));

  const random = seededRandom(1), gateways = () => random() < 0.5 ? urls : urls.toReversed();
  const crowd = new Crowd({
    ...{ clock: systemClock, random, patienceMs: PATIENCE_MS },
    connect: (name, world) => connect(gateways(), game, { name, world, interpolation: false }),
    list: (options) => listWorlds(gateways(), game, Room, options as object),
  });
  const playing = crowd.play(clients);
  for (let kill = 0; kill < kills; kill++) {
    await Promise.race([playing, delay(systemClock, KILL_INTERVAL_MS)]);
    console.error(`Killing a ${kill % 2 === 0 ? "sim" : "gateway"}, after ${crowd.figures.visits} visits`);
    await running[kill % 4].stop("SIGKILL");
    running[kill % 4] = await start(kill % 4);
  }
  await delay(systemClock, KILL_INTERVAL_MS);
  crowd.isOver = true;
  await playing;
  const errors = all.flatMap(({ stdout }) => stdout.split("\n")).filter((line) => /"level":(50|"error")/.test(line));
  return {
    figures: { clients, kills, ...crowd.figures, errors: errors.length },
    breaches: [...crowd.breaches, ...errors],
  };
}
