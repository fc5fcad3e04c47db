import {
  CombatText,
  type ComponentValue,
  type Entity,
  EntityEffects,
  Nameplate,
  NetworkId,
  Owner,
  system,
  Transform,
  type World,
} from "sightline";
import { asSeenBy, Players, sendToViewers } from "sightline/server";
import {
  BLAST_RADIUS,
  Chat,
  Down,
  explode,
  Exploded,
  Fighter,
  FIGHTER_RADIUS,
  Pickup,
  RailFired,
  Rocket,
  Scoreboard,
  Tally,
  Weapons,
} from "./game.ts";
import { distance, freeSpot, type Spot } from "./level.ts";

const RESPAWN_TICKS = 60;
const SCORE_ROWS = 12;

function somewhere(world: World): ComponentValue {
  return Transform({ position: { ...freeSpot(world.random), y: 0 } });
}

export function spawnFighter(world: World, name: string, hue: number): Entity {
  const fighter = world.spawn(somewhere(world), Nameplate({ text: name }), Fighter({ hue }), Weapons(), Tally());
  EntityEffects.add(world, fighter, "shield", { seconds: 2 });
  return fighter;
}

export function spawnPickup(world: World, kind: "health" | "haste"): void {
  world.spawn(somewhere(world), Pickup({ kind }));
}

function hurt(world: World, victim: Entity, damage: number, attacker: Entity | null): void {
  if (world.has(victim, Down) || EntityEffects.find(world, victim, "shield")) return;
  const fighter = world.get(victim, Fighter);
  fighter.health = Math.max(0, fighter.health - damage);
  CombatText.show(world, victim, { amount: -damage, color: 0xffd166 });
  if (fighter.health > 0) return;

  world.add(victim, Down({ untilTick: world.tick + RESPAWN_TICKS }), EntityEffects());
  world.get(victim, Tally).deaths++;
  if (attacker === null || !world.isAlive(attacker)) return;
  world.get(attacker, Tally).kills++;
  const text = `${world.get(attacker, Nameplate).text} took out ${world.get(victim, Nameplate).text}`;
  sendToViewers(world, victim, Chat, { text });
}

const railHits = system("railHits", (world) => {
  for (const { shooter, length } of world.events(RailFired)) {
    const player = world.resource(Players).get(world.tryGet(shooter, Owner)?.player ?? 0);
    // A player aimed at where the others were drawn, which is a little in the past.
    const seen = player ? asSeenBy(world, player) : world;
    const { position: from, yaw } = world.get(shooter, Transform);
    for (const target of seen.query(Fighter, Transform).without(Down)) {
      const { x, z } = seen.get(target, Transform).position;
      const along = (x - from.x) * Math.sin(yaw) + (z - from.z) * Math.cos(yaw);
      const aside = (x - from.x) * Math.cos(yaw) - (z - from.z) * Math.sin(yaw);
      if (target !== shooter && along > 0 && along < length && Math.abs(aside) < FIGHTER_RADIUS) {
        hurt(world, target, 30, shooter);
      }
    }
  }
});

const rocketHits = system("rocketHits", (world) => {
  for (const rocket of world.query(Rocket, Transform)) {
    const [{ shooter }, { position }] = [world.get(rocket, Rocket), world.get(rocket, Transform)];
    if (fightersNear(world, position, FIGHTER_RADIUS + 0.4).some((fighter) => fighter !== shooter)) {
      explode(world, rocket);
    }
  }
});

const blasts = system("blasts", (world) => {
  for (const { shooter, at } of world.events(Exploded)) {
    for (const victim of fightersNear(world, at, BLAST_RADIUS).filter((fighter) => fighter !== shooter)) {
      EntityEffects.add(world, victim, "dazed", { seconds: 1 });
      hurt(world, victim, Math.round(60 - 10 * distance(at, world.get(victim, Transform).position)), shooter);
    }
  }
});

const pickUp = system("pickUp", (world) => {
  for (const pickup of world.query(Pickup, Transform)) {
    const [fighter] = fightersNear(world, world.get(pickup, Transform).position, 1.5);
    if (fighter === undefined) continue;
    const { kind } = world.get(pickup, Pickup);
    if (kind === "haste") EntityEffects.add(world, fighter, "haste", { seconds: 5 });
    else world.get(fighter, Fighter).health = 100;
    CombatText.show(world, fighter, { text: kind, color: 0x6ef3a5 });
    world.despawn(pickup);
    spawnPickup(world, kind);
  }
});

const respawn = system("respawn", (world) => {
  for (const fighter of world.query(Down)) {
    if (world.tick < world.get(fighter, Down).untilTick) continue;
    world.remove(fighter, Down);
    world.add(fighter, somewhere(world));
    world.snap(fighter);
    world.get(fighter, Fighter).health = 100;
    EntityEffects.add(world, fighter, "shield", { seconds: 2 });
  }
});

/** Only the rows that differ are sent. */
const rank = system("rank", (world) => {
  if (world.tick % 15 !== 1) return;
  const rows = Array.from(world.query(Tally), (fighter) => {
    return {
      id: world.get(fighter, NetworkId).id,
      name: world.get(fighter, Nameplate).text,
      hue: world.get(fighter, Fighter).hue,
      ...world.read(fighter, Tally),
    };
  });
  const best = rows.sort((a, b) => b.kills - a.kills || a.deaths - b.deaths).slice(0, SCORE_ROWS);
  world.get(world.query(Scoreboard).first()!, Scoreboard).rows = best;
});

export function fightersNear(world: World, at: Spot, radius: number): Entity[] {
  const near: Entity[] = [];
  world.query(Fighter, Transform).without(Down).eachBlock((block) => {
    const { x, z } = block.read(Transform).position;
    for (const slot of block.slots) {
      if ((x[slot] - at.x) ** 2 + (z[slot] - at.z) ** 2 < radius ** 2) near.push(block.entity(slot));
    }
  });
  return near;
}

export const combat = [railHits, rocketHits, blasts, pickUp, respawn, rank];
