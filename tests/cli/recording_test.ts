import assert from "node:assert/strict";
import { test } from "node:test";
import { Nameplate, Transform } from "sightline";
import { connect } from "sightline/client";
import { readRecording } from "../../bench/recording.ts";
import { angleBetween } from "../../bench/verify.ts";
import { userPath } from "../../cli/environment.ts";
import { startPrivateRedis } from "../../cli/private_redis.ts";
import { generateRecording } from "../support/generated_recording.ts";
import { needRedis } from "../support/needs.ts";
import { game, Playhead } from "../support/playback/game.ts";
import { Cli } from "../support/processes.ts";

const { path: redisProgram, skip } = needRedis();

// Set RECORDING to play a CSV file of your own.
test(
  "a recording played by a sim, through Redis and a gateway, reaches a client within 0.01 on every tick",
  { skip },
  async () => {
    await using resources = new AsyncDisposableStack();
    const path = userPath(Deno.env.get("RECORDING") ?? await generateRecording(resources));
    const recording = readRecording(path);
    const env = { REDIS_URL: resources.use(await startPrivateRedis(redisProgram)).url, RECORDING: path };
    const sim = resources.use(new Cli(["sim", "tests/support/playback"], env));
    const gateway = resources.use(new Cli(["gateway", "--no-page"], env));
    await sim.printed(/hosting a world/);

    const client = await connect(await gateway.url(), game);
    const { view } = client;
    const frames: Map<string, ReturnType<typeof view.read<typeof Transform.fields>>>[] = [];
    await new Promise<void>((resolve, reject) => {
      const capture = () => {
        const { frame } = view.get(client.entity!, Playhead);
        frames[frame] = new Map(
          [...view.query(Nameplate)].map((e) => [view.get(e, Nameplate).text, view.read(e, Transform)]),
        );
        if (frame >= recording.length) resolve();
      };
      capture();
      client.onTick(capture);
      client.closed.then(reject);
    });
    await client.close();

    let worst = 0;
    recording.forEach((samples, frame) => {
      assert.deepEqual(
        [...frames[frame].keys()].sort(),
        samples.map(({ id }) => id).sort(),
        `who is in frame ${frame}`,
      );
      for (const { id, x, y, z, yaw } of samples) {
        const { position, yaw: got } = frames[frame].get(id)!;
        worst = Math.max(
          worst,
          ...[position.x - x, position.y - y, position.z - z].map(Math.abs),
          angleBetween(got, yaw),
        );
      }
    });
    console.log(`${recording.length} ticks, ${recording.flat().length} samples, worst error ${worst.toFixed(5)}`);
    assert.ok(worst <= 0.01);
    assert.ok(client.stats.checks > 0 && client.stats.mismatches === 0);
    assert.deepEqual([await sim.stop(), await gateway.stop(), sim.stderr + gateway.stderr], [0, 0, ""]);
  },
);
