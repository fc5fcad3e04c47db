import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Cli, eventually, ROOT } from "../support/processes.ts";

const SCRIPT = "examples/plain_client/main.ts";

test("a client with none of our code sees the arena, steers and chats through the gateway", async () => {
  assert.deepEqual(readFileSync(ROOT + SCRIPT, "utf8").match(/from ".*"/g), ['from "@msgpack/msgpack"']);
  await using dev = new Cli(["dev"], { PATH: "" });
  await using plain = new Cli([`${(await dev.url()).replace("http", "ws")}ws`], {}, SCRIPT);
  await plain.printed(/\{"type":"Chat","values":\{"name":"plain","text":"hi"\}\}/);
  // A wall may stop it, but a bot then sends it somewhere else.
  const reports = await eventually("it has walked east", () => {
    const reports = plain.stdout.split("\n").slice(0, -1).map((line) => JSON.parse(line)).filter(({ me }) => me);
    const xs = reports.map(({ me }) => me.Transform.position.x);
    return xs.some((x, i) => x > xs[i - 1]) ? reports : undefined;
  });
  assert.deepEqual([reports[0].me.Nameplate.text, reports[0].me.Weapons.railReadyTick], ["plain", 0]);
  assert.ok(reports[0].inView > 10);
});
