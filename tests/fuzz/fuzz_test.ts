import assert from "node:assert/strict";
import { test } from "node:test";
import { fuzz } from "./fuzz.ts";
import { createTargets } from "./targets.ts";

const CASES = 1000;

for (const [name, target] of Object.entries(await createTargets())) {
  test(`corrupt ${name}: each is refused or read, with no crash, hang or large allocation`, async () => {
    const refusals = await fuzz(target, 1, CASES);
    assert.ok(refusals > CASES / 10 && refusals < CASES, `${refusals} of ${CASES} were refused`);
  });
}

test("the fuzzer notices a crash, and a large allocation", async () => {
  await assert.rejects(
    () => fuzz(({ corrupt }) => (new DataView(corrupt(new Uint8Array(4)).buffer).getInt32(0), true), 1, 100),
    /Seed \d+ failed/,
  );
  const kept: unknown[] = [];
  await assert.rejects(
    // The first may set off a collection of what the tests before it left, which hides it.
    () => fuzz(() => kept.push(new Uint8Array(256 << 20)) > 0, 1, 4),
    ({ cause }) => /large allocation/.test(cause),
  );
});
