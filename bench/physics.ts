import RAPIER from "@dimforge/rapier2d-deterministic-compat";
import { component, defineGame, type ReadonlyWorld, stableMath, system, t, Transform, type World } from "sightline";
import type { Client } from "sightline/client";
import { Body, Collider, createPhysics } from "sightline/physics";
import { defineServer } from "sightline/server";
import { startHarness } from "sightline/testing";
import { seededRandom } from "../shared/random.ts";
import { median } from "./measure.ts";

const TICK_RATE = 60, TICKS = 900, ROUND_TRIP_MS = 120, CHOICE_TICKS = 9;
const INPUT_DELAY_TICKS = 2;
const PITCH = { length: 40, width: 24 };
const ACCELERATION = 18, TURN_RATE = 3;

const Ball = component("Ball");

const { length, width } = PITCH;
const physics = await createPhysics(RAPIER, {
  level: {
    colliders: [-1, 1].flatMap((side) => [
      { position: { x: side * (length + 1) / 2, y: 0, z: 0 }, size: { x: 1, y: 1, z: width } },
      { position: { x: 0, y: 0, z: side * (width + 1) / 2 }, size: { x: length, y: 1, z: 1 } },
    ]),
  },
});

const drive = system("drive", (world: World): void => {
  for (const car of world.query(Body, game.input)) {
    const [{ throttle, steer }, { yaw }, body] = [
      world.get(car, game.input),
      world.get(car, Transform),
      world.get(car, Body),
    ];
    body.velocity.x += stableMath.cos(yaw) * throttle * ACCELERATION * world.deltaSeconds;
    body.velocity.z -= stableMath.sin(yaw) * throttle * ACCELERATION * world.deltaSeconds;
    body.spin.y += (steer * TURN_RATE - body.spin.y) * 0.3;
  }
});

const game = defineGame({
  name: "physics",
  tickRate: TICK_RATE,
  components: [Transform, Body, Collider, Ball],
  input: { throttle: t.int8({ min: -1, max: 1 }), steer: t.int8({ min: -1, max: 1 }) },
  sharedInput: true,
  systems: [drive, physics.step],
});

const server = defineServer(game, {
  predict: [Body],
  onStart(world) {
    world.spawn(
      Transform(),
      Ball(),
      Body({ mass: 0.5, damping: 0.4 }),
      Collider({ shape: "ball", size: { x: 1.6, y: 1.6, z: 1.6 }, bounce: 0.7 }),
    );
  },
  onJoin: (world, { id }) =>
    world.spawn(
      Transform({ position: { x: id % 2 ? -10 : 10, y: 0, z: id <= 2 ? -4 : 5 }, yaw: id % 2 ? 0 : Math.PI }),
      Body({ mass: 2, damping: 1.5 }),
      Collider({ size: { x: 2, y: 1, z: 1 } }),
    ),
});

/** Toward the ball as its client draws it, with now and then a wrong turn. */
function chase({ view, entity, input }: Client<typeof game.input.fields>, random: () => number): void {
  const [{ position: car, yaw }, { position: ball }] = [entity!, view.query(Ball).first()!].map((one) =>
    view.get(one, Transform)
  );
  const turn = Math.atan2(car.z - ball.z, ball.x - car.x) - yaw, off = Math.atan2(Math.sin(turn), Math.cos(turn));
  input.set({
    throttle: 1,
    steer: random() < 0.1 ? Math.floor(random() * 3) - 1 : Math.abs(off) < 0.25 ? 0 : Math.sign(off),
  });
}

function motionOf(view: ReadonlyWorld, car: Client["entity"]): { x: number; z: number; speed: number } {
  const [{ position: { x, z } }, { velocity }] = [view.get(car!, Transform), view.get(car!, Body)];
  return { x, z, speed: Math.hypot(velocity.x, velocity.z) };
}

/** Four bots chase a ball, each predicting every body. The figures are the first one's. */
export async function playPhysics(seed: number, inputDelayTicks: number) {
  const harness = await startHarness(game, server, { seed }), random = seededRandom(seed), clients = [];
  for (let i = 0; i < 4; i++) {
    const { client } = await harness.join({
      network: { roundTripMs: ROUND_TRIP_MS },
      interpolation: true,
      correctionMs: 0,
      inputDelayTicks,
    });
    clients.push(client);
  }
  await harness.tick(TICK_RATE);
  const [client] = clients, before = { ...client.stats }, rollbacksMs: number[] = [];
  client.update();
  let last = motionOf(client.view, client.entity), largestJump = 0;
  for (let tick = 0; tick < TICKS; tick++) {
    if (tick % CHOICE_TICKS === 0) { for (const bot of clients) chase(bot, random); }
    await harness.tick();
    for (const bot of clients) bot.update();
    const now = motionOf(client.view, client.entity), explained = Math.max(last.speed, now.speed) / TICK_RATE;
    largestJump = Math.max(largestJump, Math.hypot(now.x - last.x, now.z - last.z) - explained);
    last = now;
  }
  const { corrections, bytesReceived, mismatches } = client.stats;
  // To switch prediction on again costs just one rollback and its replay.
  for (let i = 0; i < 60; i++) {
    await harness.tick();
    client.update();
    const { rollbacks } = client.stats, startMs = performance.now();
    for (const isOn of [false, true]) client.prediction = isOn;
    client.update();
    if (client.stats.rollbacks > rollbacks) rollbacksMs.push(performance.now() - startMs);
  }
  return {
    ...{ largestJump, corrections: corrections - before.corrections, rollbackMs: median(rollbacksMs) },
    ...{ bytesPerClientSecond: (bytesReceived - before.bytesReceived) * TICK_RATE / TICKS, mismatches },
  };
}

/** Each figure is the worst of five matches, since collisions are a matter of chance. */
export async function physicsFigures(quick: boolean): Promise<Record<string, number>> {
  const worstOf = async (inputDelayTicks: number) => {
    const matches: Record<string, number>[] = [];
    for (let seed = 1; seed <= (quick ? 1 : 5); seed++) matches.push(await playPhysics(seed, inputDelayTicks));
    return Object.fromEntries(
      Object.keys(matches[0]).map((name) => [name, Math.max(...matches.map((one) => one[name]))]),
    );
  };
  return { ...await worstOf(INPUT_DELAY_TICKS), largestJumpWithNoDelay: (await worstOf(0)).largestJump };
}
