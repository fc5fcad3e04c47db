import assert from "node:assert/strict";
import { test } from "node:test";
import { Audio, system, Transform } from "sightline";
import type { NetworkConditioner } from "sightline/client";
import type { Session } from "../../../sim/players/session.ts";
import { drawFrames, Drift, Heat, stall, startShooter, xOf } from "../../support/shooter.ts";
import { at } from "../../support/small_game.ts";

/** With another entity, which moves a block a tick unless told otherwise. */
async function start(options: Parameters<typeof startShooter>[0] = {}, speed = 30) {
  const shooter = await startShooter({ ...options, server: { viewRadius: 4096, ...options.server } });
  const mover = shooter.world.spawn(at(shooter.world.tick * speed / 30), Drift({ speed }), Heat());
  await shooter.tick(15);
  return { ...shooter, mover, shown: shooter.replica(mover)! };
}

test("a steady mover is drawn where it was at the view's time, at any frame rate, and never steps backward", async () => {
  for (const framesPerSecond of [24, 144]) {
    const { client, clock, shown, world } = await start({ network: { roundTripMs: 150, jitterMs: 25 } });
    const drawn: number[] = [];
    drawFrames(clock, client, () => {
      drawn.push(xOf(client, shown));
      assert.ok(drawn.at(-1)! <= client.viewTime + 1e-9 && world.tick - client.viewTime < 5);
    }, framesPerSecond);
    await clock.advance(5000);
    const speeds = drawn.slice(1).map((x, i) => (x - drawn[i]) * framesPerSecond / 30);
    assert.ok(speeds.every((speed) => speed >= 0));
    assert.ok(speeds.filter((speed) => Math.abs(speed - 1) > 0.101).length <= speeds.length / 100);
  }
});

test("the view's delay follows the jitter, and its clock never runs backward, whatever the network does", async () => {
  const { client, clock, world } = await start({ network: { roundTripMs: 100 } });
  let latest = 0;
  drawFrames(clock, client, () => {
    assert.ok(client.viewTime >= latest);
    latest = client.viewTime;
  });
  const delays = [];
  for (
    const conditions of [{ jitterMs: 0 }, { jitterMs: 45 }, { jitterMs: 0 }, { roundTripMs: 900, loss: 0.05 }, {
      roundTripMs: 100,
      loss: 0,
    }]
  ) {
    (client.network.adapter as NetworkConditioner).set(conditions);
    await clock.advance(6000);
    delays.push([world.tick + 0.5 - client.viewTime, client.network.jitterMs]);
  }
  const [calm, rough, calmAgain, , atLast] = delays;
  assert.ok(rough[0] > calm[0] + 1 && rough[1] > 10 && calm[1] < 1, `${delays}`);
  for (const [delay] of [calmAgain, atLast]) assert.ok(Math.abs(delay - calm[0]) < 0.6, `${delays}`);
});

test("the predicted clock is steered by at most a tenth, and settles without overshooting", async () => {
  const { client, clock, world } = await startShooter({ network: { roundTripMs: 300 } });
  const leads = [];
  (client.network.adapter as NetworkConditioner).set({ roundTripMs: 600 });
  for (let i = 0; i < 15; i++) {
    leads.push(client.input.frame - world.tick);
    await clock.advance(1000 / 3);
  }
  assert.ok(leads.every((lead, i) => i === 0 || (lead >= leads[i - 1] && lead <= leads[i - 1] + 2)), `${leads}`);
  assert.ok(Math.abs(leads.at(-1)! - leads[0] - 4.5) <= 0.5, `${leads}`);
});

test("an entity that teleports, then moves before the next draw, is never drawn in between", async () => {
  for (const [distance, snap] of [[100, false], [3, true]] as const) {
    for (const framesPerSecond of [11, 144]) {
      const { client, clock, tick, world, mover, shown } = await start({}, 0);
      const drawn: number[] = [];
      drawFrames(clock, client, () => drawn.push(xOf(client, shown)), framesPerSecond);
      world.add(mover, at(distance), Drift({ speed: 3 }));
      if (snap) world.snap(mover);
      await tick(20);
      assert.deepEqual([drawn[0], drawn.filter((x) => x > 0 && x < distance), drawn.at(-1)! > distance], [0, [], true]);
    }
  }
});

test("a spawn, a one-shot and a death at a tick happen when the view reaches that tick", async () => {
  const { client, clock, tick, world, mover } = await start();
  const news: [string, number, number][] = [];
  const note = (what: string) => () => void news.push([what, Math.floor(client.viewTime + 0.5), client.confirmed.tick]);
  client.onEnter(note("entered"));
  client.onOneShot(Audio, "sounds", note("sounded"));
  client.onLeave(note("left"));
  news.length = 0;
  drawFrames(clock, client, () => {}, 240);
  const ticks = [];
  for (const action of [() => world.spawn(at(1)), () => Audio.play(world, mover, "hum"), () => world.despawn(mover)]) {
    action();
    ticks.push(world.tick + 1);
    await tick(2);
  }
  await tick(10);
  assert.deepEqual(news.map(([what, viewTick]) => [what, viewTick]), [["entered", ticks[0]], ["sounded", ticks[1]], [
    "left",
    ticks[2],
  ]]);
  assert.ok(news.every(([, viewTick, confirmedTick]) => confirmedTick > viewTick));
});

test("when ticks stop coming, a field that extrapolates goes on for a bounded time, and one that does not holds", async () => {
  let rising = true;
  const warm = system("warm", (world) => {
    for (const entity of world.query(Heat)) if (rising) world.get(entity, Heat).level = world.tick;
  });
  const { client, clock, wire, world, shown } = await start({ server: { systems: [warm] } });
  drawFrames(clock, client);
  const resume = stall(wire, "down");
  const last = world.tick;
  rising = false;
  await clock.advance(600);
  assert.deepEqual([client.view.get(shown, Heat).level, xOf(client, shown)], [last + 3, last]);
  resume();
  await clock.advance(500);
  assert.equal(client.view.get(shown, Heat).level, last);
});

test("a game's own hook, or an Interpolatable, draws a component in place of the engine, on the view alone", async () => {
  const { client, clock, shown } = await start();
  const draw = async () => (await clock.advance(25), client.update(), client.viewTime);
  const stop = client.onInterpolation(Transform, (previous, next, progress) => ({
    position: { x: previous.position.x, y: next.position.x, z: progress },
  }));
  const time = await draw();
  assert.deepEqual(client.view.read(shown, Transform).position, {
    x: Math.floor(time),
    y: Math.floor(time) + 1,
    z: time % 1,
  });
  assert.throws(
    () => client.onInterpolation(Transform, () => ({})),
    /Transform has an interpolation of its own already/,
  );
  stop();

  const saves: number[] = [];
  client.makeInterpolatable(Transform, ({ position }, entity) => {
    let previous = 0;
    return {
      savePreviousState: () => entity === shown && saves.push(previous = position.x),
      applyInterpolation: (factor) => position.x = previous + (position.x - previous) * factor ** 2,
    };
  });
  for (let i = 0; i < 8; i++) {
    const time = await draw();
    assert.ok(Math.abs(xOf(client, shown) - Math.floor(time) - (time % 1) ** 2) < 1e-9);
  }
  assert.deepEqual(saves, saves.map((_, i) => saves[0] + i));
  assert.equal(client.confirmed.get(shown, Transform).position.x, client.confirmed.tick);
});

test("without interpolation the view is the latest tick, and it can be switched back on", async () => {
  const { client, tick, shown } = await start();
  client.interpolation = false;
  await tick();
  assert.deepEqual([client.viewTime, xOf(client, shown)], [client.confirmed.tick, client.confirmed.tick]);
  client.interpolation = true;
  await tick(10);
  assert.ok(client.viewTime < client.confirmed.tick);
});

test("a tab that is hidden for minutes keeps its queues bounded, and is back in step within a second", async () => {
  let hidden = false;
  // A hidden tab draws nothing, and its timers run once a minute. Its socket still delivers.
  const deferred: (() => void)[] = [];
  const { clock, game, dial, until, world } = await startShooter({ server: { viewRadius: 4096 } });
  const throttled = {
    now: () => clock.now(),
    after(delayMs: number, callback: () => void) {
      let cancelled = false;
      const run = () => cancelled || callback();
      clock.after(delayMs, () => hidden ? deferred.push(run) : run());
      return () => void (cancelled = true);
    },
  };
  const client = await until(dial({ clock: throttled, interpolation: true, delayMs: 60 }, game).connecting);
  let ticks = 0;
  client.onTick(() => ticks++);
  hidden = true;
  for (let second = 1; second <= 180; second++) {
    await clock.advance(1000);
    assert.ok(client.confirmed.tick - client.view.tick <= 3 && client.input.frame - client.confirmed.tick <= 10);
    if (second % 60 === 0) deferred.splice(0).forEach((run) => run());
  }
  hidden = false;
  drawFrames(clock, client);
  await clock.advance(1000);
  const before = client.stats.lateInputs;
  client.input.set({ move: 1 });
  await clock.advance(20);
  assert.ok(xOf(client, client.entity) > 0 && world.tick - client.viewTime < 4 && ticks >= 180 * 30);
  await clock.advance(500);
  assert.deepEqual([client.stats.lateInputs, client.stats.resyncs], [before, 0]);
});

test("a page that freezes for seconds is back in step within one of waking", async () => {
  const { client, clock, wire, world, shown } = await start({ network: {} });
  const resumes = [stall(wire, "down"), stall(wire, "up")];
  // Long enough to be paused. Any longer, and the client would take a new socket.
  await clock.advance(4800);
  assert.ok(client.input.frame - client.confirmed.tick <= 31);
  resumes.forEach((resume) => resume());
  drawFrames(clock, client);
  await clock.advance(1000);
  assert.ok(
    world.tick - xOf(client, shown) < 5 && client.input.frame - world.tick <= 6,
    `${world.tick} ${client.viewTime} ${client.input.frame}`,
  );
  const before = client.stats.lateInputs;
  client.input.set({ move: 1 });
  await clock.advance(500);
  assert.equal(client.stats.lateInputs, before);
});

test("nothing changes when ticks pass 2^32 and sequence numbers wrap, nor for an entity that idles meanwhile", async () => {
  const onStart = (world: { tick: number }) => void (world.tick = 2 ** 32 - 150);
  const { client, clock, tick, world, replica, player, wire, sim } = await startShooter({
    network: {},
    server: { onStart },
  });
  const idler = world.spawn(at(7));
  const { flow } = (player as Session).connection!;
  client.input.set({ move: 1 });
  await tick(100);
  client.input.set({ move: 0 });
  assert.ok(world.tick > 2 ** 32 && sim.worlds.size === 1);
  while (flow.sequence < 2 ** 16 + 30) {
    await tick(1000);
    wire.sent.length = wire.downstream.length = 0;
  }
  const drawn: number[] = [];
  drawFrames(clock, client, () => drawn.push(xOf(client, replica(idler))), 144);
  world.get(idler, Transform).position.x = 8;
  client.input.set({ move: -1 });
  await tick(10);
  const between = drawn.filter((x) => x > 7 && x < 8).length;
  assert.ok(between >= 4 && between <= 5, "it moved in one tick, not over the time that it stood");
  const { corrections, lateInputs, resyncs, mismatches } = client.stats;
  assert.deepEqual([corrections, lateInputs, resyncs, mismatches], [0, 0, 0, 0]);
});
