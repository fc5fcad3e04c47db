import assert from "node:assert/strict";
import { test } from "node:test";
import { startPrivateRedis } from "../../../cli/private_redis.ts";
import { needRedis } from "../../support/needs.ts";
import { Program } from "../../support/processes.ts";

const { path: redisProgram, skip } = needRedis();

test("entries that were written and read are freed without collecting the whole heap", { skip }, async () => {
  await using redis = await startPrivateRedis(redisProgram);
  // The ballast keeps V8 from collecting the whole heap, which would hide what is kept.
  const script = `
    import { holdHeapBallast } from "./cli/heap_ballast.ts";
    import { RedisBus } from "./shared/service/bus/redis_bus.ts";
    await using resources = new AsyncDisposableStack();
    holdHeapBallast(resources);
    const bus = resources.adopt(await RedisBus.connect({ url: Deno.args[0] }, console), (bus) => bus.close());
    let onEntry;
    await bus.subscribe("a", () => onEntry());
    gc();
    const before = Deno.memoryUsage().external;
    for (let i = 1; i <= 400; i++) {
      bus.publish("a", new Uint8Array(30_000));
      await new Promise((resolve) => onEntry = resolve);
      if (i % 20 === 0) await gc({ type: "minor", execution: "async" });
    }
    console.log("kept", Deno.memoryUsage().external - before);`;
  await using program = new Program(Deno.execPath(), ["eval", "--v8-flags=--expose-gc", script, redis.url]);
  assert.equal(await program.ended, 0, program.stderr);
  const keptMb = Number(program.stdout.match(/kept (\S+)/)![1]) / 1e6;
  assert.ok(keptMb < 6, `${keptMb} MB were kept, of 12 written and 12 read`);
});
