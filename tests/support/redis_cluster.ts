import { Redis } from "ioredis";
import { freePort, startPrivateRedis } from "../../cli/private_redis.ts";
import { eventually } from "./processes.ts";

const SLOTS = 16_384;

/** Three masters on loopback, with one password. `announce` gives the port by which clients are to reach each. */
export async function startRedisCluster(
  resources: AsyncDisposableStack,
  program: string,
  announce?: (port: number) => Promise<number>,
) {
  const password = crypto.randomUUID();
  const nodes = [];
  for (let i = 0; i < 3; i++) {
    const busPort = freePort();
    const settings = ["cluster-enabled yes", `cluster-port ${busPort}`];
    const redis = resources.use(await startPrivateRedis(program, { password }, settings));
    const admin = resources.adopt(new Redis(redis.url), (admin) => admin.disconnect());
    if (announce) await admin.config("SET", "cluster-announce-port", await announce(redis.port));
    await admin.call("CLUSTER", "ADDSLOTSRANGE", Math.floor(i * SLOTS / 3), Math.floor((i + 1) * SLOTS / 3) - 1);
    for (const other of nodes) await admin.call("CLUSTER", "MEET", "127.0.0.1", other.redis.port, other.busPort);
    nodes.push({ redis, admin, busPort });
  }
  for (const { admin } of nodes) {
    await eventually("the cluster is whole", async () => /cluster_state:ok/.test(await admin.cluster("INFO")));
  }
  return nodes;
}
