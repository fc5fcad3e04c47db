import { join, resolve } from "node:path";
import { connect } from "sightline/client";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { BitReader } from "../../proto/bit_stream.ts";
import { encodeInputMessage } from "../../proto/client_message.ts";
import { encodeControl, PROTOCOL_REVISION, PROTOCOL_VERSION } from "../../proto/control.ts";
import { refuse } from "../../proto/fields/fault.ts";
import { encodeInputFrames, type InputFrame } from "../../proto/input_frames.ts";
import { readPacketHeader, ServerKind } from "../../proto/packet.ts";
import { schemaOf } from "../../shared/game.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { needRedis } from "../../tests/support/needs.ts";
import { Program, ROOT } from "../../tests/support/processes.ts";
import { game } from "./game.ts";
import { aimToRadians } from "./rules.ts";
import { openThin, type StartTown, type TownPlayer } from "./service.ts";

/** The first players are real clients, which decode and predict all, and check each checksum. */
const REAL_CLIENTS = 3;
/** How far ahead of its latest tick a thin client stamps its input, and so how many frames each message repeats. */
const LEAD_FRAMES = 2;

export const sightline: StartTown = async (resources, { others, checkout = ROOT, profile }) => {
  const { path, skip } = needRedis();
  if (skip) throw new SetupError("This workload needs Redis.");
  const redis = resources.use(await startPrivateRedis(path));
  const env = { REDIS_URL: redis.url, PORT: "0", TOWN_OTHERS: `${others}` };
  const start = (command: string, argument: string) => {
    const flags = profile
      ? [`--cpu-prof-dir=${resolve(profile)}`, `--cpu-prof-name=${command}.cpuprofile`, "--cpu-prof"]
      : [];
    return resources.use(
      new Program(Deno.execPath(), ["run", "-A", "--quiet", ...flags, "cli/main.ts", command, argument], env, checkout),
    );
  };
  const [sim, gateway] = [start("sim", join(ROOT, "bench/town")), start("gateway", "--no-page")];
  await sim.printed(/hosting a world/);
  const url = await gateway.url();
  return {
    pids: { sim: sim.process.pid, gateway: gateway.process.pid, redis: redis.process.pid },
    join: (number) => number < REAL_CLIENTS ? joinReal(url) : joinThin(url),
  };
};

async function joinReal(url: string): Promise<TownPlayer> {
  const client = await connect(url, game);
  return {
    get stats() {
      return client.stats;
    },
    sendInput: ({ heading, aim }) => client.input.set({ heading, aim: aimToRadians(aim) }),
    close: () => client.close(),
  };
}

/** It reads a packet's header, since it must acknowledge that, and nothing more. */
async function joinThin(url: string): Promise<TownPlayer> {
  const { input: codec, hash: schemaHash } = schemaOf(game), frames: InputFrame[] = [];
  const terms = { protocol: PROTOCOL_VERSION, revision: PROTOCOL_REVISION, schemaHash };
  const hello = encodeControl({ type: "hello", ...terms, game: game.name, world: "main", name: "" });
  let tick = 0, acknowledged = 0, isInParts = false;
  const { socket, stats } = await openThin(`${url.replace("http", "ws")}ws`, hello, (bytes) => {
    const isPart = bytes[0] === ServerKind.Part || bytes[0] === ServerKind.LastPart, hasHeader = !isInParts;
    isInParts = bytes[0] === ServerKind.Part;
    if (bytes[0] === ServerKind.Control || !hasHeader) return false;
    const { kind, sequence, start } = readPacketHeader(new BitReader(isPart ? bytes.subarray(1) : bytes));
    acknowledged = sequence;
    if (kind !== ServerKind.Delta && kind !== ServerKind.FullSync) return false;
    tick = start?.tick ?? tick + 1;
    return true;
  });
  return {
    stats,
    sendInput({ heading, aim }) {
      const frame = Math.max(tick + LEAD_FRAMES, (frames.at(-1)?.frame ?? 0) + 1);
      const snapshot = codec.toSnapshot({ heading, aim: aimToRadians(aim) }, refuse);
      if (frames.push({ frame, viewLag: 2 * LEAD_FRAMES, snapshot }) > LEAD_FRAMES) frames.shift();
      const [, packed] = encodeInputFrames(codec, frames);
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
    },
    close: () => socket.close(),
  };
}
