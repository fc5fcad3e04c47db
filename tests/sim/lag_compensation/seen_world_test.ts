import assert from "node:assert/strict";
import { test } from "node:test";
import { component, Nameplate, type ReadonlyWorld, system, Transform } from "sightline";
import { asSeenBy, type ServerOptions } from "sightline/server";
import { refuse } from "../../../proto/fields/fault.ts";
import { encodeInputFrames } from "../../../proto/input_frames.ts";
import { schemaOf } from "../../../shared/game.ts";
import { inputMessage } from "../../support/input_message.ts";
import { Aiming, drawFrames, Drift, stall, startShooter, xOf } from "../../support/shooter.ts";
import { at } from "../../support/small_game.ts";

/** `shoot` taps the trigger, and gives what `look` makes of the player's world on the tick that the tap applies. */
async function start(server: Partial<ServerOptions> = {}) {
  let onShot: ((seen: ReadonlyWorld) => void) | undefined;
  const referee = system("referee", (world) => {
    if (onShot && world.get(shooter.avatar, shooter.game.input).fire.presses > 0) {
      onShot(asSeenBy(world, shooter.player));
    }
  });
  const shooter = await startShooter({
    network: { roundTripMs: 150, jitterMs: 15 },
    server: { ...server, systems: [referee] },
  });
  const { world, client, until, tick } = shooter;
  const target = world.spawn(at(0), Drift({ speed: 30 }));
  drawFrames(shooter.clock, client);
  await tick(30);
  const next = <T>(look: (seen: ReadonlyWorld) => T) =>
    until(new Promise<T>((resolve) => onShot = (seen) => resolve(look(seen))));
  const shoot = <T>(
    look: (seen: ReadonlyWorld) => T,
  ) => (client.input.set({ fire: true }), client.input.set({ fire: false }), next(look));
  return { ...shooter, target, next, shoot };
}

test("a system sees a target where the player drew it, between ticks, and the player itself as it is now", async () => {
  const { client, clock, world, avatar, target, replica, shoot } = await start();
  client.input.set({ move: 1 });
  for (let i = 0; i < 10; i++) {
    await clock.advance(7);
    const drawn = xOf(client, replica(target));
    const [seen, own, real] = await shoot((
      seen,
    ) => [
      xOf({ view: seen }, target),
      xOf({ view: seen }, avatar) - xOf({ view: world }, avatar),
      xOf({ view: world }, target),
    ]);
    assert.ok(Math.abs(seen - drawn) <= 1 / 32 + 1e-9 && real - seen > 5 && own === 0, `${drawn} ${seen} ${real}`);
  }
});

test("a late shot is judged by what the player saw when firing", async () => {
  const { client, wire, clock, target, replica, shoot } = await start({ maxRewindMs: 1000 });
  clock.after(300, stall(wire, "up"));
  const drawn = xOf(client, replica(target));
  assert.ok(Math.abs(await shoot((seen) => xOf({ view: seen }, target)) - drawn) <= 1 / 32 + 1e-9);
});

test("a lying client cannot go back further than the cap, nor forward", async () => {
  for (
    const [maxRewindMs, viewLag, expected] of [[undefined, 1e6, 12], [100, 1e6, 3], [undefined, 0, 1], [
      0,
      1e6,
      0,
    ]] as const
  ) {
    const { world, wire, game, target, next } = await start({ maxRewindMs });
    wire.up = () => undefined;
    const { input } = schemaOf(game);
    const snapshot = input.toSnapshot(
      { ...input.layout.defaults, fire: { down: false, presses: 1, releases: 1 } },
      refuse,
    );
    const [frame, frames] = encodeInputFrames(input, [{ frame: world.tick + 10, viewLag, snapshot }]);
    wire.inject(inputMessage({ frame, frames }));
    assert.equal(await next((seen) => xOf({ view: world }, target) - xOf({ view: seen }, target)), expected);
  }
});

test("it has what the player saw: not what is hidden, spawned since or gone, and components as they were", async () => {
  const Secret = component("Secret");
  const { world, player, tick, avatar, target, shoot } = await start();
  const [hidden, doomed] = [world.spawn(at(1)), world.spawn(at(2))];
  player.viewer.hide(hidden);
  world.add(target, Aiming());
  await tick(15);
  const answer = shoot((seen) => [
    [...seen.query(Transform)],
    [seen.has(target, Aiming), seen.has(target, Secret), seen.tryGet(hidden, Transform)],
    seen.query(Transform).without(Drift).first(),
  ]);
  world.despawn(doomed);
  world.spawn(at(3));
  world.remove(target, Aiming);
  world.add(target, Secret());
  assert.deepEqual(await answer, [[avatar, target], [true, true, undefined], avatar]);
});

test("a shot is judged on the tick that was drawn, at any fraction of it, whatever changes before its frame", async () => {
  const { client, clock, world, target, replica, shoot } = await start();
  drawFrames(clock, { update: () => world.add(target, Nameplate({ text: `${world.tick}` })) });
  await clock.advance(1000);
  const fractions = new Set<number>();
  for (let i = 0; i < 200; i++) {
    await clock.advance(1000 / 30 / 200);
    client.update();
    const [drawn, tick] = [client.view.get(replica(target)!, Nameplate).text, client.view.tick];
    fractions.add(Math.floor(client.viewTime % 1 * 32));
    const judged = shoot((seen) => [seen.get(target, Nameplate).text, Math.floor(seen.tick)]);
    const cancel = drawFrames(clock, client, () => client.input.set({ aim: { x: clock.now(), y: 0 } }), 240);
    assert.deepEqual(await judged, [drawn, tick]);
    cancel();
  }
  assert.ok(fractions.has(31));
});

test("it has what was in view then: not what has come into it since, and still what has left it", async () => {
  const { world, player, tick, avatar, target, shoot } = await start();
  const [blinks, cloaks, uncloaks, approaches] = [at(1), at(2), at(3), at(5000)].map((place) => world.spawn(place));
  player.viewer.hide(uncloaks);
  await tick(15);
  const answer = shoot((seen) => [...seen.query(Transform)]);
  world.add(blinks, at(5000));
  world.add(approaches, at(1));
  player.viewer.hide(cloaks);
  player.viewer.show(uncloaks);
  assert.deepEqual(await answer, [avatar, target, blinks, cloaks]);
});

test("it lacks what a sync has not brought yet, and a resync loses it nothing", async () => {
  const { world, client, player, tick, replica, shoot } = await start({ bytesPerSecond: 1500 });
  const crowd = Array.from({ length: 200 }, (_, i) => world.spawn(at(i), Nameplate({ text: "x".repeat(30) })));
  await tick(30);
  const drawn = crowd.filter(replica);
  const answer = shoot((seen) => [...seen.query(Nameplate)]);
  player.viewer.clear();
  assert.deepEqual([await answer, drawn.length > 0 && drawn.length < 200, client.stats.mismatches], [drawn, true, 0]);
});

test("a slow entity is where it was drawn, through every change of rate, with interpolation or without", async () => {
  const pacings = [{ levelOfDetail: { slowerBeyond: [15, 30, 45] } }, { bytesPerSecond: 500 }];
  for (const [pacing, interpolation] of pacings.flatMap((pacing) => [[pacing, true], [pacing, false]] as const)) {
    const { world, client, clock, target, replica, shoot } = await start(pacing);
    client.interpolation = interpolation;
    world.despawn(target);
    const movers = Array.from({ length: 24 }, (_, i) => world.spawn(at(-80 + 7 * i, i), Drift()));
    const steer = () =>
      movers.forEach((mover, i) => world.get(mover, Drift).speed = 12 * Math.sin(world.tick / 9 + i) + 4);
    drawFrames(clock, { update: steer });
    await clock.advance(10_000);
    let [worst, latest] = [0, 0];
    for (let shot = 0; shot < 50; shot++) {
      if (shot % 10 === 5) world.snap(movers[shot % 24]);
      await clock.advance(37);
      client.update();
      const drawn = movers.map((mover) => xOf(client, replica(mover)));
      const [seen, real] = await shoot((seen) =>
        [seen, world].map((view) => movers.map((mover) => xOf({ view }, mover)))
      );
      worst = Math.max(worst, ...drawn.map((x, i) => Math.abs(x - seen[i])));
      latest = Math.max(latest, ...drawn.map((x, i) => Math.abs(x - real[i])));
    }
    assert.ok(worst < 0.05 && latest > 5, `${JSON.stringify(pacing)} ${interpolation}: off by ${worst} of ${latest}`);
  }
});

test("shots that are held up together are each judged by what was drawn as it was fired", async () => {
  const { client, wire, clock, target, replica, next } = await start({ maxRewindMs: 1000 });
  const release = stall(wire, "up");
  const drawn: number[] = [];
  for (const fire of [true, false, true, false]) {
    if (fire) drawn.push(xOf(client, replica(target)));
    client.input.set({ fire });
    await clock.advance(70);
  }
  const judged: number[] = [];
  release();
  while (judged.length < 2) await next((seen) => judged.push(xOf({ view: seen }, target)));
  assert.ok(drawn.every((x, i) => Math.abs(x - judged[i]) <= 1 / 16), `${drawn} ${judged}`);
});
