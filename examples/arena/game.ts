// Both sides run this file: the sim for everyone, and each page for its own player, to hide the latency.
import {
  CombatText,
  component,
  defineGame,
  type Entity,
  EntityEffects,
  event,
  message,
  Nameplate,
  Owner,
  system,
  t,
  Transform,
  type World,
} from "sightline";
import { clearance, isBlocked, type Spot } from "./level.ts";

export const FIGHTER_RADIUS = 0.8;
export const BLAST_RADIUS = 4;
export const RELOAD_TICKS = { rail: 18, rocket: 30 };
const WALK_SPEED = 9;
const ROCKET_SPEED = 22;
const RAIL_RANGE = 30;

export const Fighter = component("Fighter", { hue: t.uint16({ max: 359 }), health: t.uint8({ default: 100 }) });
export const Down = component("Down", { untilTick: t.tick() });
export const Weapons = component("Weapons", {
  railReadyTick: t.tick({ sendTo: "owner" }),
  rocketReadyTick: t.tick({ sendTo: "owner" }),
  beams: t.oneShots(t.struct({ yaw: t.angle({ bits: 12 }), length: t.uint8() })),
});
export const Rocket = component("Rocket", { shooter: t.entity(), ticksLeft: t.uint8({ default: 36 }) });
export const Pickup = component("Pickup", { kind: t.enum(["health", "haste"]) });
export const Firefly = component("Firefly");
export const Tally = component("Tally", {
  kills: t.uint32({ sendTo: "owner" }),
  deaths: t.uint32({ sendTo: "owner" }),
});
/** The best fighters, each by its NetworkId. */
export const Scoreboard = component("Scoreboard", {
  rows: t.list(
    t.struct({ id: t.uint32(), name: t.string(), hue: t.uint16({ max: 359 }), kills: t.uint32(), deaths: t.uint32() }),
  ),
});

export const Say = message("Say", { text: t.string({ maxBytes: 400 }) });
export const Chat = message("Chat", { name: t.string(), text: t.string({ maxBytes: 400 }) });

// What these do to others is for the sim alone to decide: see combat.ts.
export const RailFired = event<{ shooter: Entity; length: number }>("RailFired");
export const Exploded = event<{ shooter: Entity | null; at: Spot }>("Exploded");

export const walk = system("walk", (world: World): void => {
  for (const fighter of world.query(Transform, game.input).without(Down)) {
    const { move, aim } = world.get(fighter, game.input);
    const transform = world.get(fighter, Transform);
    const { position } = transform;
    const pace = (EntityEffects.find(world, fighter, "haste") ? 1.5 : 1) *
      (EntityEffects.find(world, fighter, "dazed") ? 0.5 : 1);
    const stride = pace * WALK_SPEED * world.deltaSeconds / Math.max(1, Math.hypot(move.x, move.y));
    // An axis at a time, so that a fighter slides along a wall.
    if (!isBlocked(position.x + move.x * stride, position.z, FIGHTER_RADIUS)) position.x += move.x * stride;
    if (!isBlocked(position.x, position.z + move.y * stride, FIGHTER_RADIUS)) position.z += move.y * stride;
    transform.yaw = aim;
  }
});

const shoot = system("shoot", (world: World): void => {
  for (const shooter of world.query(Transform, Weapons, game.input).without(Down)) {
    const { rail, rocket } = world.get(shooter, game.input);
    const { position, yaw } = world.get(shooter, Transform);
    const weapons = world.get(shooter, Weapons);
    if ((rail.down || rail.presses > 0) && world.tick >= weapons.railReadyTick) {
      const length = Math.round(clearance(position, yaw, RAIL_RANGE));
      weapons.railReadyTick = world.tick + RELOAD_TICKS.rail;
      weapons.beams = [{ yaw, length }];
      world.emit(RailFired, { shooter, length });
    }
    if ((rocket.down || rocket.presses > 0) && world.tick >= weapons.rocketReadyTick) {
      weapons.rocketReadyTick = world.tick + RELOAD_TICKS.rocket;
      // With its shooter's Owner, it is predicted too. Bots have none.
      world.spawn(Transform({ position, yaw }), Rocket({ shooter }), Owner(world.tryGet(shooter, Owner)));
    }
  }
});

const fly = system("fly", (world) => {
  for (const rocket of world.query(Transform, Rocket)) {
    const { position, yaw } = world.get(rocket, Transform);
    position.x += Math.sin(yaw) * ROCKET_SPEED * world.deltaSeconds;
    position.z += Math.cos(yaw) * ROCKET_SPEED * world.deltaSeconds;
    if (--world.get(rocket, Rocket).ticksLeft === 0 || isBlocked(position.x, position.z, 0)) explode(world, rocket);
  }
});

export function explode(world: World, rocket: Entity): void {
  world.emit(Exploded, { shooter: world.get(rocket, Rocket).shooter, at: world.read(rocket, Transform).position });
  world.despawn(rocket);
}

export const game = defineGame({
  name: "arena",
  components: [
    Transform,
    Nameplate,
    Fighter,
    Down,
    Weapons,
    Rocket,
    Pickup,
    Firefly,
    Tally,
    Scoreboard,
    EntityEffects,
    CombatText,
  ],
  input: {
    move: t.vec2({ step: 1 / 16, min: -1, max: 1 }),
    aim: t.angle({ bits: 12 }),
    rail: t.press(),
    rocket: t.press(),
  },
  messages: [Say, Chat],
  systems: [walk, shoot, fly],
});
