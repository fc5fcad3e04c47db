import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { playGolden } from "../support/golden_play.ts";

const GOLDEN = new URL("golden.jsonl", import.meta.url);

function plain(_key: string, value: unknown) {
  return typeof value === "bigint" ? String(value) : value instanceof Uint8Array ? value.toHex() : value;
}

// After changing the wire on purpose, run this with UPDATE_GOLDEN=1, and change docs/protocol.md to match.
test("every byte in both directions, and what the client makes of them, is as recorded", async () => {
  const lines = (await playGolden()).map((line) => JSON.stringify(line, plain));
  if (Deno.env.get("UPDATE_GOLDEN")) writeFileSync(GOLDEN, `${lines.join("\n")}\n`);
  assert.deepEqual(lines, readFileSync(GOLDEN, "utf8").trim().split(/\r?\n/));
  assert.match(lines.at(-1)!, /"checks":2,"mismatches":0,"resyncs":1/);
});
