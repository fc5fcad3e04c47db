import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { playGolden } from "../support/golden_play.ts";

const GOLDEN = new URL("golden_revision_1.jsonl", import.meta.url);
/** As the first release played it. It is never rewritten. */
const RELEASED = linesOf(new URL("golden.jsonl", import.meta.url));

function linesOf(file: URL) {
  return readFileSync(file, "utf8").trim().split(/\r?\n/);
}

function plain(_key: string, value: unknown) {
  return typeof value === "bigint" ? String(value) : value instanceof Uint8Array ? value.toHex() : value;
}

async function play(options?: Parameters<typeof playGolden>[0]) {
  return (await playGolden(options)).map((line) => JSON.stringify(line, plain));
}

// After changing the wire on purpose, run this with UPDATE_GOLDEN=1, and change docs/protocol.md to match.
test("every byte in both directions, and what the client makes of them, is as recorded", async () => {
  const lines = await play();
  if (Deno.env.get("UPDATE_GOLDEN")) writeFileSync(GOLDEN, `${lines.join("\n")}\n`);
  assert.deepEqual(lines, linesOf(GOLDEN));
  assert.match(lines.at(-1)!, /"checks":2,"mismatches":0,"resyncs":1/);
});

test("given the first release's server's bytes, a client says and shows just what that release's did", async () => {
  const recorded = RELEASED.flatMap((line) => JSON.parse(line).server ?? []).map((hex) => Uint8Array.fromHex(hex));
  assert.deepEqual(await play({ isFirstRelease: true, recorded }), RELEASED);
});

test("a client of the first release is sent that release's bytes, but for the unsent axis that it gave away", async () => {
  const lines = await play({ isFirstRelease: true });
  const differing = RELEASED.map((line) => JSON.parse(line)).filter((_, i) => lines[i] !== RELEASED[i]);
  // The two packets that bring the exact values of another's entity, a checksum of those, and the views with them.
  assert.deepEqual(
    [
      lines.length,
      differing.map(({ server, tick }) => tick ? `view ${tick}` : `packet ${parseInt(server.slice(2, 4), 16)}`),
    ],
    [RELEASED.length, ["packet 25", "view 27", "packet 29", "packet 36", "view 35"]],
  );
  assert.match(lines.find((line) => line.startsWith('{"tick":27,'))!, /"flat":\{"x":1.5,"y":0,"z":-99\}/);
});
