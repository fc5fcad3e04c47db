// A bot only presses controls. They are shared like a player's, so each page predicts its car too.
import { type Entity, system, Transform, type Vec3, type World } from "sightline";
import { Body } from "sightline/physics";
import { Ball, Car, Driver } from "../components.ts";
import { game } from "../game.ts";
import { attackOf, BALL_RADIUS, PITCH } from "../pitch.ts";
import { isUnderWay } from "./referee.ts";

/** Each change of mind is a correction in every page, so bots think no faster than people. */
const THINK_TICKS = 8;

export const bots = system("bots", (world) => {
  if (world.tick % THINK_TICKS !== 0) return;
  for (const bot of world.query(Car, Driver)) {
    if (!world.get(bot, Driver).isBot) continue;
    if (isUnderWay(world)) steer(world, bot, targetOf(world, bot));
    else world.add(bot, game.input());
  }
});

/** The nearer car of a team goes for the ball, and the other waits between it and their goal. */
function targetOf(world: World, bot: Entity): Vec3 {
  const ballEntity = world.query(Ball).first()!, { velocity } = world.get(ballEntity, Body);
  const { position } = world.get(ballEntity, Transform), { team } = world.get(bot, Car), attack = attackOf(team);
  const ball = { x: position.x + velocity.x / 4, y: 0, z: position.z + velocity.z / 4 };
  const rangeOf = (car: Entity): number => distance(world.get(car, Transform).position, ball);
  const isCover = [...world.query(Car)].some((car) =>
    world.get(car, Car).team === team && rangeOf(car) < rangeOf(bot) - 6
  );
  if (isCover) return { x: (ball.x - attack * PITCH.length / 2) / 2, y: 0, z: ball.z / 2 };

  const goal = { x: attack * PITCH.length / 2, y: 0, z: 0 }, car = world.get(bot, Transform).position;
  const isPast = (car.x - ball.x) * attack > 0;
  // It aims behind the ball, on the line to the goal. From the wrong side, it goes round.
  const behind = (isPast ? 5 : Math.min(rangeOf(bot) / 2, 6) + BALL_RADIUS / 2) / distance(ball, goal);
  const aside = isPast ? 4 * Math.sign(car.z - ball.z) : 0, edge = PITCH.width / 2 - 1;
  return {
    x: ball.x + (ball.x - goal.x) * behind,
    y: 0,
    z: Math.max(-edge, Math.min(edge, ball.z + ball.z * behind + aside)),
  };
}

function steer(world: World, bot: Entity, target: Vec3): void {
  const { position, yaw } = world.get(bot, Transform), { velocity } = world.get(bot, Body);
  const turn = Math.atan2(position.z - target.z, target.x - position.x) - yaw;
  const toLeft = Math.atan2(Math.sin(turn), Math.cos(turn)), controls = world.get(bot, game.input);
  // One that is stuck backs off, for a time that is left to chance.
  const isStuck = Math.hypot(velocity.x, velocity.z) < 1.5 && controls.throttle > 0;
  const backsOff = world.random() < (controls.throttle < 0 ? 0.7 : isStuck ? 0.4 : 0);
  controls.throttle = backsOff ? -1 : Math.abs(toLeft) > 1.2 ? 0.5 : 1;
  controls.steer = Math.max(-1, Math.min(1, Math.round(-toLeft * 4) / 2)) * (backsOff ? -1 : 1) + 0;
  controls.boost = !backsOff && Math.abs(toLeft) < 0.2 && distance(position, target) > 14;
}

function distance(a: Vec3, b: Vec3): number {
  return Math.hypot(a.x - b.x, a.z - b.z);
}
