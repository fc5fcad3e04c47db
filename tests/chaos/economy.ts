import { Redis } from "ioredis";
import { DatabaseSync } from "node:sqlite";
import { connect } from "sightline/client";
import { postgresStore, sqliteStore } from "sightline/stores";
import { freePort } from "../../cli/private_redis.ts";
import { createTokens } from "../../cli/tokens.ts";
import { delay, systemClock } from "../../shared/clock.ts";
import { seededRandom } from "../../shared/random.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { game } from "../support/economy/game.ts";
import { Traders } from "../support/economy/traders.ts";
import { throwingLog } from "../support/log.ts";
import { startPostgres } from "../support/postgres.ts";
import { Cli, eventually, Program } from "../support/processes.ts";

const FAULT_INTERVAL_MS = 5000;
/** Longer than a write waits for SQLite's lock, and than a checkpoint or two. */
const STORE_OUTAGE_MS = 4000;
const EXPECTED_ERRORS =
  /the store is away|not reaching the store|a move was called off|"type":"RequestError"|Redis|the bus|gave a world up|the store has been emptied/;

/** A store, and what can be done to it. */
interface Database {
  readonly address: string;
  /** Resolves to what brings it back. */
  takeAway(): Promise<() => unknown>;
  /** Runs statements in one transaction. */
  sql(text: string): unknown;
}

async function startSqlite(resources: AsyncDisposableStack): Promise<Database> {
  const address = `${await temporaryFolder(resources)}/saves.db`, database = resources.use(new DatabaseSync(address));
  database.exec("PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL");
  return {
    address,
    // It has no process of its own to kill. It dies with each sim, and is away while another program has it locked.
    takeAway: () => (database.exec("BEGIN IMMEDIATE"), Promise.resolve(() => database.exec("ROLLBACK"))),
    sql: (text) => database.exec(`BEGIN IMMEDIATE; ${text}; COMMIT`),
  };
}

async function startPostgresDatabase(resources: AsyncDisposableStack, programs: string): Promise<Database> {
  const postgres = await startPostgres(resources, programs);
  return {
    address: postgres.url,
    takeAway: () => postgres.crash().then(() => postgres.start),
    sql: (text) => postgres.sql(`LOCK TABLE sightline_saves; ${text}`),
  };
}

/** Users trade on two sims and two gateways, while those, Redis and the store fail in turn. With no `postgresPrograms`, on SQLite. */
export async function runEconomy(
  redisPath: string,
  postgresPrograms: string | undefined,
  { users = 100, rounds = 2, only = /./ } = {},
) {
  await using resources = new AsyncDisposableStack();
  const database =
    await (postgresPrograms ? startPostgresDatabase(resources, postgresPrograms) : startSqlite(resources));
  const store = resources.adopt(
    (postgresPrograms ? postgresStore : sqliteStore)(database.address),
    (store) => store.close!(),
  );
  const [folder, redisPort] = [await temporaryFolder(resources), freePort()];
  const startRedis = async () => {
    const args = ["--bind", "127.0.0.1", "--port", `${redisPort}`, "--dir", folder, "--save", ""];
    const redis = resources.adopt(new Program(redisPath, args), async (redis) => void await redis.stop("SIGKILL"));
    await redis.printed(/Ready to accept connections/);
    return redis;
  };
  let redis = await startRedis();
  const admin = resources.adopt(new Redis(redisPort, "127.0.0.1").on("error", () => {}), (admin) => admin.disconnect());

  const env = {
    REDIS_URL: `redis://127.0.0.1:${redisPort}`,
    JWT_SECRET: crypto.randomUUID(),
    ECONOMY_STORE: database.address,
  };
  // Even places are sims, with their routes on these ports. Odd ones are gateways.
  const ports = Array.from({ length: 4 }, freePort), all: Cli[] = [];
  const start = async (place: number) => {
    const isSim = place % 2 === 0, port = `${ports[place]}`;
    // By this path it has no limit on its permissions, which a file in a temporary folder needs.
    const cli = isSim
      ? new Cli(["sim", "tests/support/economy"], { ...env, ROUTES_PORT: port }, "./cli/main.ts")
      : new Cli(["gateway", "--no-page"], { ...env, PORT: port });
    all.push(resources.adopt(cli, async (cli) => void await cli.stop("SIGKILL")));
    await cli.printed(isSim ? /serving the game's routes/ : /listening/);
    return cli;
  };
  const running = await Promise.all([0, 1, 2, 3].map(start));

  const random = seededRandom(1), tokens = createTokens(env, throwingLog), coin = () => random() < 0.5;
  const api = (path: string, method = "GET") =>
    fetch(`http://127.0.0.1:${ports[coin() ? 0 : 2]}/api/${path}`, { method, signal: AbortSignal.timeout(10_000) })
      .then((response) => response.json()).catch(() => undefined);
  const logIn = async (user: string, world: string) => {
    const urls = (coin() ? [1, 3] : [3, 1]).map((place) => `ws://127.0.0.1:${ports[place]}`);
    const auth = await tokens.issue(user, { claims: {}, expiresInSeconds: 3600 });
    return connect(urls, game, { auth, world, interpolation: false });
  };
  const traders = new Traders({
    ...{ clock: systemClock, random, connect: logIn },
    give: async (user, item) => await api(`gift/${user}/${encodeURIComponent(item)}`, "POST") !== undefined,
  }, users);

  let turn = 0;
  const replace = async (places: number[], signal: Deno.Signal, meanwhile = async () => {}) => {
    await Promise.all(places.map((place) => running[place].stop(signal)));
    await meanwhile();
    await Promise.all(places.map(async (place) => running[place] = await start(place)));
  };
  const aSim = () => [turn++ % 2 * 2];
  const restartRedis = async () => {
    await redis.stop("SIGKILL");
    redis = await startRedis();
  };
  const faults: Record<string, () => Promise<unknown>> = {
    "a sim is killed": () => replace(aSim(), "SIGKILL"),
    "a gateway is killed": () => replace([coin() ? 1 : 3], "SIGKILL"),
    "a sim is stopped": () => replace(aSim(), "SIGTERM"),
    async "the store is away, and a sim is killed"() {
      const bringBack = await database.takeAway();
      await delay(systemClock, STORE_OUTAGE_MS);
      await replace(aSim(), "SIGKILL", async () => void await bringBack());
    },
    "Redis is emptied": () => admin.flushall(),
    "Redis is emptied, and a sim is killed": () => replace(aSim(), "SIGKILL", async () => void await admin.flushall()),
    async "Redis goes back, and both sims are killed"() {
      await admin.save();
      await delay(systemClock, 3000);
      await replace([0, 2], "SIGKILL", restartRedis);
    },
    async "the store goes back"() {
      await database.sql("CREATE TABLE backup AS SELECT * FROM sightline_saves");
      await delay(systemClock, 3000);
      await database.sql(
        "DELETE FROM sightline_saves; INSERT INTO sightline_saves SELECT * FROM backup; DROP TABLE backup",
      );
      // What it was told in those seconds is lost with them, and an answer from then may still be on its way.
      for (let i = 0; i < 10; i++, await delay(systemClock, 100)) traders.forgetPromises();
    },
  };

  const duplicated = new Set<string>(), playing = traders.play();
  const names = Array.from({ length: rounds }, () => Object.keys(faults).filter((name) => only.test(name))).flat();
  // So that the promises of the last round are all checked, the store goes back first in each.
  for (const name of names.toReversed()) {
    await Promise.race([playing, delay(systemClock, FAULT_INTERVAL_MS)]);
    for (const item of (await traders.audit(store)).duplicated) duplicated.add(item);
    console.error(`After ${traders.figures.trades} trades, ${name}`);
    await faults[name]();
  }
  await delay(systemClock, FAULT_INTERVAL_MS);
  traders.isOver = true;
  await playing;

  // Everyone can still log in. After that the store alone must have it all, so Redis and the sims are done away with.
  await Promise.all(
    traders.users.map(async (user) =>
      (await eventually(`${user} is in`, () => logIn(user, "main").catch(() => delay(systemClock, 1000)))).close()
    ),
  );
  await replace([0, 2], "SIGKILL", async () => void await admin.flushall());
  const audit = await traders.audit(store, await eventually("the chest is counted", () => api("chest")));
  for (const item of audit.duplicated) duplicated.add(item);
  const errors = all.flatMap(({ stdout }) => stdout.split("\n"))
    .filter((line) => /"level":(50|"error")/.test(line) && !EXPECTED_ERRORS.test(line));
  const undone = audit.undone + traders.figures.undone;
  return {
    figures: {
      ...{ users, ...traders.figures, faults: names.length },
      ...{ duplicated: duplicated.size, lost: audit.lost.length, undone, errors: errors.length },
    },
    breaches: [
      ...Array.from(duplicated, (item) => `${item} is duplicated`),
      ...audit.lost.map((item) => `${item} is lost`),
      ...undone > 0 ? [`${undone} changes were undone after they were durable`] : [],
      ...errors,
    ],
  };
}
