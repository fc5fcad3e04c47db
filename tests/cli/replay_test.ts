import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "sightline/client";
import { game, Say } from "../../examples/arena/game.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { Cli, eventually } from "../support/processes.ts";

test("a recording of the arena survives kill -9, replays, and prints the state at a tick", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  // Its page is built in a temporary folder, which a killed process cannot remove.
  const dev = resources.use(new Cli(["dev", "--record", join(folder, "replays")], { PATH: "", TMPDIR: folder }));
  const client = await connect(await dev.url(), game, { name: "Ada", reconnectSeconds: 0 });
  const tick = client.confirmed.tick;
  client.input.set({ move: { x: 1, y: 0.5 }, rail: true, rocket: true });
  client.send(Say, { text: "hello" });
  await eventually("it has played for two seconds", () => client.confirmed.tick > tick + 60);
  await dev.stop("SIGKILL");
  await client.closed;

  const file = join(folder, "replays", readdirSync(join(folder, "replays"))[0]);
  const [whole, part, beyond, missing] = [[file], [file, "--tick", String(tick + 30)], [file, "--tick", "99999"], [
    "nothing.replay",
  ]]
    .map((args) => new Cli(["replay", ...args]));
  assert.deepEqual(
    await Promise.all([whole, part, beyond, missing].map(({ ended }) => ended)),
    [0, 0, 1, 1],
    whole.stderr,
  );
  assert.ok(
    Number(whole.stdout.match(/Played to tick (\d+)\. [1-9]\d* checksums matched/)![1]) >= client.confirmed.tick,
  );
  const state = JSON.parse(part.stdout);
  const ada = Object.values<Record<string, Record<string, unknown>>>(state.entities).find(({ Nameplate }) =>
    Nameplate?.text === "Ada"
  )!;
  assert.deepEqual([state.tick, ada.Input.move], [tick + 30, { x: 1, y: 0.5 }]);
  assert.match(beyond.stderr, /has no tick 99999: it ends at \d+/);
  assert.match(missing.stderr, /Cannot read nothing.replay: ENOENT/);
});
