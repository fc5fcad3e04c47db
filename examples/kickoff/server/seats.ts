// A room always has four cars. A bot has each seat that no player does.
import { AlwaysVisible, type Entity, Transform, type World } from "sightline";
import { Body, Collider } from "sightline/physics";
import { Car, Driver } from "../components.ts";
import { game, type Place } from "../game.ts";
import { CAR_SIZE, kickoffPose, SEATS_PER_TEAM, type Team, TEAMS } from "../pitch.ts";

const BOT_NAMES = { blue: ["Bolt", "Breeze"], orange: ["Ember", "Rusty"] };

export function playersInCars(world: World): Entity[] {
  return [...world.query(Car, Driver)].filter((entity) => !world.get(entity, Driver).isBot);
}

export function addBots(world: World): void {
  for (const team of TEAMS) {
    for (let seat = 0; seat < SEATS_PER_TEAM; seat++) lineUp(world, spawnBot(world, team, seat), team, seat);
  }
}

/** Gives a player a bot's car, if one fits `place`. Otherwise the player stays where it is. */
export function sit(world: World, entity: Entity, place: Place): void {
  if (place === "stands") return standUp(world, entity);
  const botsOn = (team: Team): Entity[] =>
    [...world.query(Car, Driver)].filter((car) => world.get(car, Driver).isBot && world.get(car, Car).team === team)
      .sort((a, b) => world.get(a, Car).seat - world.get(b, Car).seat);
  const [[bot]] = (place === "any" ? TEAMS : [place]).map(botsOn).sort((a, b) => b.length - a.length);
  if (bot === undefined || world.tryGet(entity, Car)?.team === world.get(bot, Car).team) return;
  standUp(world, entity);
  handOver(world, bot, entity);
  world.despawn(bot);
}

/** Leaves a player's car, if it has one, to a bot. */
export function standUp(world: World, entity: Entity): void {
  const car = world.tryGet(entity, Car);
  if (car) handOver(world, entity, spawnBot(world, car.team, car.seat));
}

/** Puts a car in its place for a kickoff, at rest and with a full tank. */
export function lineUp(world: World, entity: Entity, team: Team, seat: number): void {
  world.add(
    entity,
    Car({ team, seat }),
    Transform(kickoffPose(team, seat)),
    Body({ mass: 4, keepsSpin: true }),
    Collider({ size: CAR_SIZE, friction: 0 }),
  );
  world.snap(entity);
}

function spawnBot(world: World, team: Team, seat: number): Entity {
  return world.spawn(AlwaysVisible(), Driver({ name: BOT_NAMES[team][seat], isBot: true }), game.input());
}

/** The car goes on just as it was, so that to join or leave does not disturb the play. */
function handOver(world: World, from: Entity, to: Entity): void {
  world.add(
    to,
    Car(world.read(from, Car)),
    Transform(world.read(from, Transform)),
    Body(world.read(from, Body)),
    Collider(world.read(from, Collider)),
  );
  world.remove(from, Car, Transform, Body, Collider);
  world.snap(to);
}
