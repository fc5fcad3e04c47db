// This runs on the sim and in each page's prediction, so it uses stableMath.
import { type Entity, stableMath, t, Transform, type ValuesOf, type World } from "sightline";
import { Body, Contact } from "sightline/physics";
import { Ball, Car, FULL_BOOST } from "./components.ts";
import { CAR_SIZE } from "./pitch.ts";

const axis = t.float32({ step: 1 / 4, min: -1, max: 1, smoothing: "clamp" });
export const CONTROLS = { throttle: axis, steer: axis, boost: t.bool(), jump: t.press() };

// In blocks, radians and seconds.
const TOP_SPEED = 17, BOOSTED_SPEED = 28, REVERSE_SPEED = 11;
const ACCELERATION = 30, BOOSTED_ACCELERATION = 50, ROLLING_DRAG = 10;
const TURN_RATE = 3.2, JUMP_SPEED = 11;
/** The share of its slide, and of the gap to the turn that it wants, that a car loses on each tick. */
const GRIP = 0.16, STEERING = 0.3;
/** Of the tank, on each tick. One unit comes back on any other. */
const BOOST_USE = 3;
const HARDEST_HIT = 16, SOFTEST_HIT = 2;

export function drive(world: World, entity: Entity, { throttle, steer, boost, jump }: ValuesOf<typeof CONTROLS>): void {
  const [car, { position, yaw }, { velocity, spin }] = [
    world.get(entity, Car),
    world.get(entity, Transform),
    world.get(entity, Body),
  ];
  const [cos, sin] = [stableMath.cos(yaw), stableMath.sin(yaw)];
  let [ahead, aside] = [velocity.x * cos - velocity.z * sin, velocity.x * sin + velocity.z * cos];
  const isOnGround = position.y < CAR_SIZE.y * 0.6;

  car.isBoosting = boost && car.boost >= BOOST_USE;
  if (car.isBoosting) car.boost -= BOOST_USE;
  else if (!boost) car.boost = Math.min(FULL_BOOST, car.boost + 1);

  if (car.isBoosting) ahead = toward(ahead, BOOSTED_SPEED, BOOSTED_ACCELERATION * world.deltaSeconds);
  else if (isOnGround) {
    const wanted = throttle * (throttle > 0 ? TOP_SPEED : REVERSE_SPEED);
    ahead = toward(ahead, wanted, (throttle === 0 ? ROLLING_DRAG : ACCELERATION) * world.deltaSeconds);
  }
  if (isOnGround) aside *= 1 - GRIP;
  if (isOnGround && jump.presses > 0) velocity.y = JUMP_SPEED;
  [velocity.x, velocity.z] = [ahead * cos + aside * sin, aside * cos - ahead * sin];
  spin.y += (steer * (throttle < 0 && ahead < 0 ? TURN_RATE : -TURN_RATE) - spin.y) * STEERING;
}

/** A one-shot, so that a page plays each hit once however often it replays that tick. */
export function noteHits(world: World): void {
  for (const { entity, impulse } of world.events(Contact)) {
    const ball = world.tryGet(entity, Ball);
    if (ball && impulse >= SOFTEST_HIT) ball.hits = [Math.min(1, Math.ceil(4 * impulse / HARDEST_HIT) / 4)];
  }
}

function toward(value: number, target: number, most: number): number {
  return value + Math.max(-most, Math.min(most, target - value));
}
