import RAPIER from "@dimforge/rapier3d-deterministic-compat";
import { defineGame, message, system, t, Transform, type World, worldKind } from "sightline";
import { Body, Collider, createPhysics, Rotation } from "sightline/physics";
import { Ball, Car, Career, Driver, Match, TICK_RATE } from "./components.ts";
import { CONTROLS, drive, noteHits } from "./driving.ts";
import { COLLIDERS, TEAMS } from "./pitch.ts";

const PLACES = ["any", ...TEAMS, "stands"] as const;
/** Where a player wants to be: in any car, in one of a team's, or watching. */
export type Place = (typeof PLACES)[number];

export const Room = worldKind("room.*", {
  params: { goals: t.uint8({ default: 3, min: 1, max: 9 }) },
  joinParams: { place: t.enum(PLACES), isReady: t.bool() },
  listing: { host: t.string({ maxBytes: 64 }), drivers: t.uint8(), status: t.string() },
});
export const Queue = worldKind("queue");

export const Sit = message("Sit", { place: t.enum(PLACES) });
export const Ready = message("Ready", { isReady: t.bool() });

const physics = await createPhysics(RAPIER, { gravity: { x: 0, y: -24, z: 0 }, level: { colliders: COLLIDERS } });

const driveCars = system("driveCars", (world: World): void => {
  const match = world.query(Match).first();
  if (match === undefined || world.tick < world.get(match, Match).kickoffTick) return;
  for (const car of world.query(Car, game.input)) drive(world, car, world.get(car, game.input));
});

export const game = defineGame({
  name: "kickoff",
  tickRate: TICK_RATE,
  components: [Transform, Body, Collider, Rotation, Driver, Career, Car, Ball, Match],
  input: CONTROLS,
  // With the server's `predict`, this lets each page predict every car, and so the ball.
  sharedInput: true,
  messages: [Sit, Ready],
  systems: [driveCars, physics.step, system("noteHits", noteHits)],
});
