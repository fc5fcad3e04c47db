import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../../cli/private_redis.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { runDeno } from "../../tests/support/deno_tool.ts";
import { Program } from "../../tests/support/processes.ts";
import { openThin, type StartTown } from "./service.ts";

const PACKAGES = {
  "node": "22",
  "@colyseus/core": "0.18.17",
  "@colyseus/schema": "5.0.34",
  "@colyseus/ws-transport": "0.18.4",
  "express": "5",
  "ws": "8",
};
/** The first bytes of Colyseus's messages. */
const JOIN_ROOM = 10, STATE = 14, PATCH = 15, DATA_BYTES = 17;

/** Installs the server's packages, Node among them, once for each user of this machine. Returns their folder. */
async function install(): Promise<string> {
  const folder = join(tmpdir(), `sightline-bench-colyseus-${Deno.uid()}`);
  if (existsSync(join(folder, "package-lock.json"))) return folder;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module", dependencies: PACKAGES }));
  console.error(`Installing Colyseus in ${folder}…`);
  // Its packages ask for versions of each other that do not all fit.
  const npm = new Program("npm", ["install", "--force"], {}, folder);
  if (await npm.ended !== 0) throw new SetupError(`npm could not install Colyseus: ${npm.stderr}`);
  return folder;
}

export const colyseus: StartTown = async (resources, { players, others, tickRate, sendRate }) => {
  const [folder, port] = [await install(), freePort()];
  await runDeno(
    "bundle",
    "--external=@colyseus/*",
    "--output",
    join(folder, "server.js"),
    "bench/town/colyseus_server.ts",
  );
  const args = ["server.js", port, players, others, tickRate, sendRate].map(String);
  const server = new Program(join(folder, "node_modules/node/bin/node"), args, { NODE_ENV: "production" }, folder);
  resources.defer(async () => void await server.stop("SIGKILL"));
  await server.printed(/listening/);
  return {
    pids: { server: server.process.pid },
    port,
    async join() {
      const request = { method: "POST", headers: { "content-type": "application/json" }, body: "{}" };
      const response = await fetch(`http://127.0.0.1:${port}/matchmake/joinOrCreate/town`, request);
      const { processId, roomId, sessionId } = await response.json();
      const url = `ws://127.0.0.1:${port}/${processId}/${roomId}?sessionId=${sessionId}`;
      const { socket, stats } = await openThin(url, undefined, ([kind], socket) => {
        if (kind === JOIN_ROOM) socket.send(Uint8Array.of(JOIN_ROOM));
        return kind === STATE || kind === PATCH ? tickRate / sendRate : 0;
      });
      return {
        stats,
        // The latest alone, as a Colyseus game would send.
        sendInputs(controls) {
          const { heading, aim } = controls.at(-1)!;
          socket.send(Uint8Array.of(DATA_BYTES, 0, heading, aim & 0xff, aim >> 8));
        },
        close: () => socket.close(),
      };
    },
  };
};
