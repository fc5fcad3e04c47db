import assert from "node:assert/strict";
import { test } from "node:test";
import { Program } from "../support/processes.ts";

async function memoryAfterCollection(hasBallast: boolean) {
  const script = `
    import { holdHeapBallast } from "./cli/heap_ballast.ts";
    await using resources = new AsyncDisposableStack();
    if (${hasBallast}) holdHeapBallast(resources);
    gc();
    console.log(Deno.memoryUsage().rss, Deno.memoryUsage().external);`;
  await using program = new Program(Deno.execPath(), ["eval", "--v8-flags=--expose-gc", script]);
  assert.equal(await program.ended, 0, program.stderr);
  const [rssMb, externalMb] = program.stdout.split(" ").map((bytes) => Number(bytes) / 2 ** 20);
  return { rssMb, externalMb };
}

test("the heap's ballast outlasts a collection, and V8 counts it, but it takes no memory", async () => {
  const [without, held] = [await memoryAfterCollection(false), await memoryAfterCollection(true)];
  assert.ok(held.externalMb - without.externalMb > 250, `V8 counts ${held.externalMb} MB`);
  assert.ok(held.rssMb - without.rssMb < 64, `it took ${held.rssMb} MB, and not ${without.rssMb}`);
});
