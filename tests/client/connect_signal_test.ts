import assert from "node:assert/strict";
import { test } from "node:test";
import { Players } from "sightline/server";
import { startPlains } from "../support/plains.ts";

test("a signal stops a client before, during or after its connecting, and leaves no player", async () => {
  const harness = await startPlains({ worlds: ["main"], graceSeconds: 1 }, { sims: 1 }),
    reason = new Error("unmounted");
  await assert.rejects(harness.join({ signal: AbortSignal.abort(reason) }), reason);
  const during = new AbortController();
  harness.clock.after(20, () => during.abort(reason));
  await assert.rejects(harness.join({ signal: during.signal, network: { roundTripMs: 200 } }), reason);
  const after = new AbortController(), { client } = await harness.join({ signal: after.signal });
  after.abort();
  await harness.tick(60);
  assert.deepEqual([client.status, harness.world().resource(Players).size], ["closed", 0]);
});
