import { join, resolve } from "node:path";
import { connect } from "sightline/client";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { createTokens } from "../../cli/tokens.ts";
import { BitReader } from "../../proto/bit_stream.ts";
import { encodeInputMessage } from "../../proto/client_message.ts";
import { decodeServerControl, encodeControl, PROTOCOL_REVISION, PROTOCOL_VERSION } from "../../proto/control.ts";
import { refuse } from "../../proto/fields/fault.ts";
import { encodeInputFrames, type InputFrame } from "../../proto/input_frames.ts";
import { readPacketHeader, ServerKind } from "../../proto/packet.ts";
import { schemaOf } from "../../shared/game.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { temporaryFolder } from "../../tests/support/deno_tool.ts";
import { throwingLog } from "../../tests/support/log.ts";
import { needPostgres, needRedis } from "../../tests/support/needs.ts";
import { startPostgres } from "../../tests/support/postgres.ts";
import { Program, ROOT } from "../../tests/support/processes.ts";
import { LEAD_SENDS, nextFrame } from "./frame_numbers.ts";
import { townGame } from "./game.ts";
import { aimToRadians, REAL_CLIENTS } from "./rules.ts";
import { openThin, type StartTown, type TownOptions, type TownPlayer } from "./service.ts";
import { countEntities, oneRegionEach, totalOf } from "../../tests/support/region_sims.ts";

type TownGame = ReturnType<typeof townGame>;

export const sightline: StartTown = async (
  resources,
  { others, tickRate, sendRate, checkout = ROOT, profile, saves, span, regionsPerSide, players },
) => {
  const rules = { tickRate, sendRate, span }, game = townGame(rules);
  const { path, skip } = needRedis();
  if (skip) throw new SetupError("This workload needs Redis.");
  const redis = resources.use(await startPrivateRedis(path));
  const store = saves && await startStore(resources, saves), JWT_SECRET = crypto.randomUUID();
  const env = {
    ...{
      REDIS_URL: redis.url,
      PORT: "0",
      TOWN_OTHERS: `${others}`,
      TOWN_RULES: JSON.stringify({ ...rules, regionsPerSide }),
    },
    ...span && { ADMIN_PORT: "0" },
    ...store && { TOWN_STORE: store.address, JWT_SECRET },
  };
  const tokens = createTokens({ JWT_SECRET }, throwingLog);
  const start = (name: string, command: string, argument: string) => {
    const flags = profile
      ? [`--cpu-prof-dir=${resolve(profile)}`, `--cpu-prof-name=${name}.cpuprofile`, "--cpu-prof"]
      : [];
    return resources.use(
      new Program(Deno.execPath(), ["run", "-A", "--quiet", ...flags, "cli/main.ts", command, argument], env, checkout),
    );
  };
  const simNames = regionsPerSide ? Array.from({ length: regionsPerSide ** 2 }, (_, i) => `sim${i + 1}`) : ["sim"];
  const sims = simNames.map((name) => start(name, "sim", join(ROOT, "bench/town")));
  const gateway = start("gateway", "gateway", "--no-page");
  await (regionsPerSide ? oneRegionEach(sims) : sims[0].printed(/hosting a world/));
  const url = await gateway.url();
  return {
    pids: {
      ...Object.fromEntries(sims.map((sim, i) => [simNames[i], sim.process.pid])),
      gateway: gateway.process.pid,
      redis: redis.process.pid,
    },
    port: Number(new URL(url).port),
    databaseCpuMs: store?.cpuMs,
    ...span && {
      audit: async () => ({
        crossings: await totalOf(sims, "sightline_handoffs_total"),
        ...await countEntities(sims, sims.length, others + players),
      }),
    },
    async join(number) {
      const auth = store && await tokens.issue(`user ${number}`, { claims: {}, expiresInSeconds: 3600 });
      return number < REAL_CLIENTS ? joinReal(url, game, auth) : joinThin(url, game, auth);
    },
  };
};

async function startStore(
  resources: AsyncDisposableStack,
  kind: NonNullable<TownOptions["saves"]>,
): Promise<{ address: string; cpuMs?: () => number }> {
  if (kind === "none") return { address: kind };
  if (kind === "sqlite") return { address: join(await temporaryFolder(resources), "saves.db") };
  const { path, skip } = needPostgres();
  if (skip) throw new SetupError("This workload needs Postgres.");
  const { url, cpuMs } = await startPostgres(resources, path);
  return { address: url, cpuMs };
}

async function joinReal(url: string, game: TownGame, auth?: string): Promise<TownPlayer> {
  const client = await connect(url, game, { auth });
  return {
    get stats() {
      return client.stats;
    },
    sendInputs(controls) {
      const { heading, aim } = controls.at(-1)!;
      client.input.set({ heading, aim: aimToRadians(aim) });
    },
    close: () => client.close(),
  };
}

/** It reads a packet's header, since it must acknowledge that, and nothing more. */
async function joinThin(url: string, game: TownGame, auth?: string): Promise<TownPlayer> {
  const { input: codec, hash: schemaHash } = schemaOf(game), frames: InputFrame[] = [];
  const terms = { protocol: PROTOCOL_VERSION, revision: PROTOCOL_REVISION, schemaHash };
  const hello = encodeControl({
    type: "hello",
    ...terms,
    game: game.name,
    world: "main",
    name: "",
    ...auth && { auth },
  });
  let tick = 0, acknowledged = 0, isInParts = false;
  const { socket, stats } = await openThin(`${url.replace("http", "ws")}ws`, hello, (bytes, socket) => {
    const isPart = bytes[0] === ServerKind.Part || bytes[0] === ServerKind.LastPart, hasHeader = !isInParts;
    isInParts = bytes[0] === ServerKind.Part;
    if (bytes[0] === ServerKind.Control && tick > 0 && decodeServerControl(bytes).type === "welcome") {
      stats.interruptions++;
      socket.send(encodeControl({ type: "ready" }));
    }
    if (bytes[0] === ServerKind.Control || !hasHeader) return 0;
    const { kind, sequence, start } = readPacketHeader(new BitReader(isPart ? bytes.subarray(1) : bytes));
    acknowledged = sequence;
    // It would otherwise wait for a tick before it answered, and none would come.
    if (kind === ServerKind.Paused) stats.interruptions++, sendInputs([{ heading: 0, aim: 0 }]);
    if (kind !== ServerKind.Delta && kind !== ServerKind.FullSync) return 0;
    tick = start?.tick ?? tick + 1;
    return 1;
  });
  function sendInputs(controls: Parameters<TownPlayer["sendInputs"]>[0]): void {
    const lead = LEAD_SENDS * controls.length;
    for (const { heading, aim } of controls) {
      const frame = nextFrame(frames.at(-1)?.frame ?? 0, tick, game);
      if (frame === undefined) {
        stats.skippedInputs++;
        continue;
      }
      const snapshot = codec.toSnapshot({ heading, aim: aimToRadians(aim) }, refuse);
      if (frames.push({ frame, viewLag: 2 * lead, snapshot }) > lead) frames.shift();
    }
    const [frame, packed] = encodeInputFrames(codec, frames);
    socket.send(encodeInputMessage({
      frame,
      frames: packed,
      acknowledged,
      wantsResync: false,
      viewRadius: 0,
      messagesReceived: 0,
      strategy: 0,
      predictsOwned: true,
      exceptions: [],
    }));
  }
  return { stats, sendInputs, close: () => socket.close() };
}
