import { readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { gzipSync } from "node:zlib";
import { component, defineGame, Nameplate, Owner, system, t, Transform, type World } from "sightline";
import { connect } from "sightline/client";
import { runDeno, temporaryFolder } from "../tests/support/deno_tool.ts";
import { startHarness, Wire } from "../tests/support/harness.ts";
import { median } from "./measure.ts";

const MOVERS = 1000;
const ROLLBACK_TICKS = 10;
const FRAME_MS = 1000 / 60;

const Mover = component("Mover", { turn: t.angle({ bits: 16 }) });
const Bullet = component("Bullet", { ticksLeft: t.uint8({ default: 30 }) });

const circle = system("circle", (world) =>
  world.query(Transform, Mover).eachBlock((block) => {
    const [{ position: { x, y, z }, yaw }, { turn }] = [block.write(Transform), block.read(Mover)];
    for (const slot of block.slots) {
      yaw[slot] += turn[slot];
      x[slot] += Math.sin(yaw[slot]) * 0.15;
      z[slot] += Math.cos(yaw[slot]) * 0.15;
      y[slot] = x[slot] / 8;
    }
  }));

/** The player walks, and keeps five bullets in the air. With `shared`, a replay runs the movers' system too. */
function defineBenchGame(shared: boolean) {
  const act = system("act", (world: World): void => {
    for (const player of world.query(Transform, game.input)) {
      const { position } = world.get(player, Transform);
      position.x += world.get(player, game.input).move * world.deltaSeconds;
      if (world.tick % 6 === 0) world.spawn(Transform({ position }), Bullet(), Owner(world.read(player, Owner)));
    }
    for (const bullet of world.query(Bullet)) {
      world.get(bullet, Transform).position.z += 0.7;
      if (--world.get(bullet, Bullet).ticksLeft === 0) world.despawn(bullet);
    }
  });
  const game = defineGame({
    name: "client",
    components: [Transform, Nameplate, Mover, Bullet],
    input: { move: t.int8() },
    systems: shared ? [act, circle] : [act],
  });
  return game;
}

/** Times all that one client does, by the wall clock, while the rest of the system runs on a virtual one. */
async function measure(seconds: number, shared: boolean) {
  const game = defineBenchGame(shared);
  let nudging = false;
  const nudge = system("nudge", (world) => {
    for (const player of nudging ? world.query(game.input) : []) world.get(player, Transform).position.z += 0.01;
  });
  const { clock, gateways, until } = await startHarness(game, {
    systems: shared ? [nudge] : [nudge, circle],
    viewRadius: 500,
    onJoin: (world) => world.spawn(Transform()),
    onStart(world) {
      for (let i = 0; i < MOVERS; i++) {
        const position = { x: world.random() * 100, y: 0, z: world.random() * 100 };
        world.spawn(
          Transform({ position }),
          Mover({ turn: 0.02 + world.random() / 10 }),
          Nameplate({ text: `mover ${i}` }),
        );
      }
    },
  });

  let spentMs = 0;
  const rollbacksMs: number[] = [];
  const timed = <Args extends unknown[]>(action: (...args: Args) => void) => (...args: Args) => {
    const [before, replayTicks] = [client?.stats.rollbacks, client && client.input.frame - client.confirmed.tick];
    const startMs = performance.now();
    action(...args);
    const tookMs = performance.now() - startMs;
    spentMs += tookMs;
    // With whatever else that call did, such as the frame's interpolation.
    if (replayTicks === ROLLBACK_TICKS && client!.stats.rollbacks > before!) rollbacksMs.push(tookMs);
  };
  const wire = new class extends Wire {
    override onServerUpdate(callback: (bytes: Uint8Array) => void) {
      super.onServerUpdate(timed(callback));
    }
  }(clock, gateways[0], 170);
  const timedClock = {
    now: () => clock.now(),
    after: (delayMs: number, callback: () => void) => clock.after(delayMs, timed(callback)),
  };
  let client: Awaited<ReturnType<typeof connect<typeof game.input.fields>>> | undefined = undefined;
  client = await until(connect(wire, game, { clock: timedClock }));

  /** Milliseconds a frame, for each second. */
  const play = async (seconds: number) => {
    const frameMs = [];
    for (let second = 0; second < seconds; second++) {
      spentMs = wire.sent.length = wire.downstream.length = 0;
      client.input.set({ move: second % 2 ? 1 : -1 });
      for (let frame = 0; frame < 60; frame++) {
        await clock.advance(FRAME_MS);
        timed(client.update)();
      }
      frameMs.push(spentMs / 60);
    }
    return frameMs;
  };
  const frameMs = median((await play(seconds)).slice(seconds / 2));
  nudging = true;
  await play(seconds);
  if (client.view.query(Mover).size !== MOVERS || client.stats.mismatches > 0 || rollbacksMs.length < seconds) {
    throw new Error(`The run was not as planned: ${rollbacksMs.length} rollbacks, ${JSON.stringify(client.stats)}`);
  }
  return { frameMs, rollbackMs: median(rollbacksMs.slice(rollbacksMs.length / 2)) };
}

/** In thousands of bytes, minified. */
export async function gzippedKb(entry: string, ...flags: string[]) {
  await using resources = new AsyncDisposableStack();
  const bundle = joinPath(await temporaryFolder(resources), "bundle.js");
  await runDeno("bundle", "--minify", "--platform=browser", ...flags, "--output", bundle, entry);
  return gzipSync(readFileSync(bundle), { level: 9 }).length / 1000;
}

/** What the client costs a page, in time and in size. */
export async function client(quick: boolean): Promise<Record<string, number>> {
  const seconds = quick ? 6 : 40;
  const bundleGzipKb = await gzippedKb("client/mod.ts");
  const withoutDatagrams = ["web_transport_adapter", "datagram_model"].map((name) => `--external=*/${name}.ts`);
  return {
    ...await measure(seconds, false),
    sharedRollbackMs: (await measure(seconds, true)).rollbackMs,
    bundleGzipKb,
    webTransportGzipKb: bundleGzipKb - await gzippedKb("client/mod.ts", ...withoutDatagrams),
    smallPageGzipKb: await gzippedKb("bench/small_page.ts"),
    arenaGzipKb: await gzippedKb("examples/arena/main.ts"),
  };
}
