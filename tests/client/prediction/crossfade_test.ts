import assert from "node:assert/strict";
import { test } from "node:test";
import { component, defineGame, system, t, Transform } from "sightline";
import { defineServer } from "sightline/server";
import { startHarness } from "sightline/testing";

const Mover = component("Mover", { speed: t.float32({ step: 1 / 16 }), facing: t.quaternion() });
const FRAME_MS = 1000 / 60, SPEED = 15, STEP = SPEED / 60;

const move = system("move", (world) => {
  for (const entity of world.query(Mover)) {
    const [mover, transform] = [world.get(entity, Mover), world.get(entity, Transform)];
    transform.position.x += mover.speed * world.deltaSeconds;
    const angle = transform.yaw = transform.position.x / 4;
    mover.facing = { x: 0, y: Math.sin(angle / 2), z: 0, w: Math.cos(angle / 2) };
  }
});
const game = defineGame({ name: "crossfade", components: [Transform, Mover], systems: [move] });

async function start(options = {}) {
  const server = defineServer(game, { viewRadius: 500, onJoin: (world) => world.spawn(Transform()) });
  const harness = await startHarness(game, server), world = harness.world();
  const { client, replica } = await harness.join({ network: { roundTripMs: 200 }, interpolation: true, ...options });
  const mover = world.spawn(Transform(), Mover({ speed: SPEED }));
  await harness.tick(90);
  const shown = replica(mover), frames = [];
  const draw = async (count) => {
    for (let i = 0; i < count; i++) {
      await harness.clock.advance(FRAME_MS);
      client.update();
      const { position: { x }, yaw } = client.view.read(shown, Transform);
      const { y, w } = client.view.get(shown, Mover).facing;
      frames.push({ x, yaw, facing: 2 * Math.atan2(y, w) });
    }
  };
  const shortWay = (angle) => Math.atan2(Math.sin(angle), Math.cos(angle));
  /** From frame to frame, as a multiple of the steady step. */
  const steps = (key) =>
    frames.slice(1).map((frame, i) => frame[key] - frames[i][key])
      .map((step) => (key === "x" ? step : 4 * shortWay(step)) / STEP);
  const lead = () => frames.at(-1).x - world.get(mover, Transform).position.x;
  await draw(10);
  return { client, world, mover, shown, draw, steps, lead };
}

test("a mover that passes to predicted and back neither jumps nor turns back, in any field", async () => {
  const { client, shown, draw, steps, lead } = await start();
  client.predict(shown);
  await draw(60);
  assert.ok(lead() > 1, `${lead()}`);
  client.predict(shown, false);
  await draw(60);
  assert.ok(lead() < -1, `${lead()}`);
  // And again, before the first has ended.
  client.predict(shown);
  await draw(25);
  client.predict(shown, false);
  await draw(60);
  for (const key of ["x", "yaw", "facing"]) {
    assert.deepEqual(steps(key).filter((step) => !(step > -0.1 && step < 2.1)), [], key);
  }
});

test("with fading off, it jumps", async () => {
  const { client, shown, draw, steps } = await start({ correctionMs: 0 });
  client.predict(shown);
  await draw(60);
  assert.ok(Math.max(...steps("x")) > 10);
});

test("one that stops while it fades ends just where the sim has it", async () => {
  const { client, world, mover, shown, draw, lead } = await start();
  client.predict(shown);
  await draw(60);
  client.predict(shown, false);
  world.get(mover, Mover).speed = 0;
  await draw(60);
  assert.equal(lead(), 0);
});
