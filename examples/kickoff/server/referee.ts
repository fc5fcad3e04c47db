import { AlwaysVisible, resource, system, Transform, type ValuesOf, type World } from "sightline";
import { Body, Collider, Rotation } from "sightline/physics";
import { Ball, Car, Career, Driver, Match, TICK_RATE } from "../components.ts";
import { Room } from "../game.ts";
import { BALL_RADIUS, PITCH } from "../pitch.ts";
import { addBots, lineUp, playersInCars } from "./seats.ts";

const MATCH_SECONDS = 180, COUNTDOWN_SECONDS = 3, CELEBRATION_SECONDS = 2;

const Timers = resource("Timers", () => ({ ticksLeft: 0, celebratesUntil: 0 }));

export function matchOf(world: World): ValuesOf<typeof Match.fields> {
  return world.get(world.query(Match).first()!, Match);
}

export function isUnderWay(world: World): boolean {
  return ["play", "goal"].includes(matchOf(world).phase);
}

export function setUpRoom(world: World): void {
  const size = { x: 2 * BALL_RADIUS, y: 2 * BALL_RADIUS, z: 2 * BALL_RADIUS };
  world.spawn(AlwaysVisible(), Match({ secondsLeft: MATCH_SECONDS }));
  world.spawn(AlwaysVisible(), Ball(), Collider({ shape: "ball", size, bounce: 0.6, reportsContacts: true }));
  centreBall(world);
  addBots(world);
}

export const referee = system("referee", (world) => {
  const match = matchOf(world), timers = world.resource(Timers);
  const { x } = world.get(world.query(Ball).first()!, Transform).position;
  const isGoal = Math.abs(x) > PITCH.length / 2 + BALL_RADIUS;
  const { blue, orange } = match.score;

  if (match.phase === "play") {
    if (world.tick >= match.kickoffTick && timers.ticksLeft > 0) timers.ticksLeft--;
    match.secondsLeft = Math.ceil(timers.ticksLeft / TICK_RATE);
    if (isGoal) {
      match.score[match.lastScorer = x > 0 ? "blue" : "orange"]++;
      match.phase = "goal";
      timers.celebratesUntil = world.tick + CELEBRATION_SECONDS * TICK_RATE;
    } else if (timers.ticksLeft === 0 && blue !== orange) finish(world);
  } else if (match.phase === "goal") {
    if (world.tick < timers.celebratesUntil) return;
    // After a draw at full time, the next goal wins.
    const isWon = Math.max(blue, orange) >= Room.paramsOf(world).goals || (timers.ticksLeft === 0 && blue !== orange);
    if (isWon) finish(world);
    else kickOff(world);
  } else if (areAllReady(world)) {
    match.score = { blue: 0, orange: 0 };
    timers.ticksLeft = MATCH_SECONDS * TICK_RATE;
    kickOff(world);
  } else if (isGoal) centreBall(world);
});

function areAllReady(world: World): boolean {
  const drivers = playersInCars(world);
  return drivers.length > 0 && drivers.every((entity) => world.get(entity, Driver).isReady);
}

function kickOff(world: World): void {
  const match = matchOf(world);
  match.phase = "play";
  match.kickoffTick = world.tick + COUNTDOWN_SECONDS * TICK_RATE;
  centreBall(world);
  for (const entity of world.query(Car)) {
    const { team, seat } = world.get(entity, Car);
    lineUp(world, entity, team, seat);
  }
}

function finish(world: World): void {
  const match = matchOf(world), winner = match.score.blue > match.score.orange ? "blue" : "orange";
  match.phase = "over";
  for (const entity of world.query(Driver)) world.get(entity, Driver).isReady = false;
  // This is all that it takes to save a win.
  for (const entity of world.query(Car, Career)) {
    if (world.get(entity, Car).team === winner) world.get(entity, Career).wins++;
  }
}

function centreBall(world: World): void {
  const ball = world.query(Ball).first()!;
  const body = Body({ mass: 0.6, damping: 0.3, spinDamping: 0.5, gravityScale: 0.7 });
  world.add(ball, Transform({ position: { x: 0, y: BALL_RADIUS, z: 0 } }), Rotation(), body);
  world.snap(ball);
}
