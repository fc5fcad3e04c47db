import { component, defineGame, type ReadonlyWorld, system, t, Transform, type Vec2, type World } from "sightline";
import { asSeenBy, Players } from "sightline/server";
import { seededRandom } from "../shared/random.ts";
import type { Session } from "../sim/players/session.ts";
import { startHarness } from "../tests/support/harness.ts";
import { drawFrames } from "../tests/support/shooter.ts";

const NETWORK = { roundTripMs: 150, jitterMs: 15 };
const TARGET = { radius: 0.5, speed: 5, range: 20 };
const SHOT_INTERVAL_FRAMES = 7;

const Target = component("Target");

const walk = system("walk", (world: World): void => {
  for (const player of world.query(Transform, game.input)) {
    const [{ move }, { position }] = [world.get(player, game.input), world.get(player, Transform)];
    position.x += move.x * 6 * world.deltaSeconds;
    position.z += move.y * 2 * world.deltaSeconds;
  }
});

const game = defineGame({
  name: "latency",
  components: [Transform, Target],
  input: { move: t.vec2({ step: 1 / 256 }), aim: t.vec2({ step: 1 / 64 }), fire: t.press() },
  systems: [walk],
});

const cross = system("cross", (world) => {
  for (const target of world.query(Target)) {
    world.get(target, Transform).position.x += TARGET.speed * world.deltaSeconds;
  }
});

function targetIn(world: ReadonlyWorld): Vec2 {
  const { x, z } = world.get(world.query(Target).first()!, Transform).position;
  return { x, y: z };
}

/** Whether the line from `from` through `aim` passes within the target. */
function hits(from: Vec2, aim: Vec2, target: Vec2) {
  const [dx, dy] = [aim.x - from.x, aim.y - from.y];
  return Math.abs((target.x - from.x) * dy - (target.y - from.y) * dx) / Math.hypot(dx, dy) <= TARGET.radius;
}

/** A player who keeps pace with a crossing target, weaves, aims at it as drawn, and fires. */
async function play(seconds: number, maxRewindMs: number | undefined) {
  const tally = { shots: 0, hits: 0, corrections: 0, backwardSteps: 0, firstFrameMoves: 0 };
  const referee = system("referee", (world) => {
    for (const player of world.resource(Players).values()) {
      const [{ aim, fire }, { position }] = [
        world.get(player.entity!, game.input),
        world.get(player.entity!, Transform),
      ];
      if (fire.presses === 0) continue;
      tally.shots++;
      tally.hits += Number(hits({ x: position.x, y: position.z }, aim, targetIn(asSeenBy(world, player))));
    }
  });
  const { clock, join } = await startHarness(game, {
    systems: [cross, referee],
    maxRewindMs,
    onStart: (world) => world.spawn(Transform({ position: { x: 0, y: 0, z: TARGET.range } }), Target()),
    onJoin: (world) => world.spawn(Transform()),
  });
  const { client, player } = await join({ interpolation: true, network: NETWORK });
  const ownX = () => client.view.get(client.entity!, Transform).position.x;
  client.onPredictionError(({ lateInput }) => tally.corrections += Number(!lateInput));
  const margins = new Map<number, number>();
  const { input } = player as Session;
  const receive = input.receive.bind(input);
  input.receive = (message, time, resolve) => {
    if (!margins.has(message.frame)) margins.set(message.frame, message.frame - time);
    return receive(message, time, resolve);
  };

  // First, key presses at odd moments, each from rest.
  const random = seededRandom(1);
  let onFrame = () => {};
  drawFrames(clock, client, () => onFrame());
  await clock.advance(500);
  const presses = 10;
  for (let i = 0; i < presses; i++) {
    await clock.advance(200 + 40 * random());
    const restingX = ownX();
    client.input.set({ move: { x: 1, y: 0 } });
    onFrame = () => (tally.firstFrameMoves += Number(ownX() > restingX), onFrame = () => {});
    await clock.advance(100);
    client.input.set({ move: { x: 0, y: 0 } });
  }

  const stamped: number[] = [];
  const lateBefore = client.stats.lateInputs;
  const stopCounting = client.input.onInput((_, frame) => stamped.push(frame));
  let [frames, lastTargetX] = [0, -Infinity];
  onFrame = () => {
    const aim = targetIn(client.view);
    tally.backwardSteps += Number(aim.x < lastTargetX);
    lastTargetX = aim.x;
    const move = { x: Math.tanh(aim.x - ownX()) + 0.3 * Math.sin(frames / 9), y: Math.cos(frames / 14) };
    client.input.set({ move, aim, fire: ++frames % SHOT_INTERVAL_FRAMES === 0 });
  };
  await clock.advance(seconds * 1000);
  stopCounting();
  onFrame = () => {};
  await clock.advance(500);
  if (stamped.length < seconds * game.tickRate * 0.99) throw new Error(`Only ${stamped.length} frames had new input`);
  return {
    corrections: tally.corrections,
    inputsOnTime: 1 - (client.stats.lateInputs - lateBefore) / stamped.length,
    meanMarginTicks: stamped.reduce((sum, frame) => sum + margins.get(frame)!, 0) / stamped.length,
    hitRate: tally.hits / tally.shots,
    shots: tally.shots,
    firstFrameMoves: tally.firstFrameMoves / presses,
    backwardSteps: tally.backwardSteps,
  };
}

/** A minute on the virtual clock, so every figure is exact and the same on any machine. */
export async function latency(): Promise<Record<string, number>> {
  return { ...await play(60, undefined), hitRateUncompensated: (await play(60, 0)).hitRate };
}
