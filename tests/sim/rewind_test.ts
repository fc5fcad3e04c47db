import assert from "node:assert/strict";
import { test } from "node:test";
import { component, type ReadonlyWorld, system, Transform } from "sightline";
import { asSeenBy, type ServerOptions } from "sightline/server";
import { refuse } from "../../proto/fields/fault.ts";
import { encodeInputFrames } from "../../proto/input_frames.ts";
import { schemaOf } from "../../shared/game.ts";
import { inputMessage } from "../support/input_message.ts";
import { Aiming, drawFrames, Drift, stall, startShooter, xOf } from "../support/shooter.ts";
import { at } from "../support/small_game.ts";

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
