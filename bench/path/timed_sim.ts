// The arena's sim, which prints when each tick ended once it is stopped.

import { connectRedis, stopRequested } from "../../cli/services.ts";
import arena from "../../examples/arena/server.ts";
import { systemClock } from "../../shared/clock.ts";
import { Sim } from "../../sim/sim.ts";
import { RecordingLog } from "../../tests/support/log.ts";

const [log, endsMs] = [new RecordingLog(), {} as Record<number, number>];
const bus = await connectRedis(new AsyncDisposableStack(), { REDIS_URL: Deno.env.get("REDIS_URL") }, log, true);
const sim = await Sim.start(
  arena,
  { id: "timed", bus, clock: systemClock, log, makeSecret: () => crypto.randomUUID() },
  1,
);
const host = sim.worlds.get("main")!;
const tick = host.tick.bind(host);
host.tick = () => {
  tick();
  endsMs[host.world.tick] = performance.timeOrigin + performance.now();
};
console.log("started");
await stopRequested();
console.log(JSON.stringify(endsMs));
Deno.exit();
