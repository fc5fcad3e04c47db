import { component, system, t, Transform, type World } from "sightline";
import { fightersNear, spawnFighter } from "./combat.ts";
import { game, walk } from "./game.ts";
import { clearance, distance } from "./level.ts";

const NAMES = ["Ampere", "Bolt", "Cog", "Diode", "Ember", "Flux", "Gizmo"];
const SIGHT = 20;

export const Bot = component("Bot", { heading: t.angle() });

export function spawnBots(world: World): void {
  NAMES.forEach((name, index) =>
    world.add(spawnFighter(world, `${name} (bot)`, (215 + index * 32) % 360), Bot(), game.input())
  );
}

/** A bot has the same controls as a player, and the same systems obey them. */
export const think = system("think", (world) => {
  for (const bot of world.query(Bot)) {
    const [mind, controls, { position }] = [world.get(bot, Bot), world.get(bot, game.input), world.get(bot, Transform)];
    const stuck = [-0.6, 0, 0.6].some((turn) => clearance(position, mind.heading + turn, 2) < 2);
    if (stuck || world.random() < 0.02) mind.heading = world.random() * 2 * Math.PI;
    controls.move = { x: 0.7 * Math.sin(mind.heading), y: 0.7 * Math.cos(mind.heading) };

    const [target] = fightersNear(world, position, SIGHT).filter((other) => other !== bot)
      .map((other) => world.get(other, Transform).position)
      .sort((a, b) => distance(a, position) - distance(b, position));
    const bearing = target ? Math.atan2(target.x - position.x, target.z - position.z) : mind.heading;
    const turn = Math.atan2(Math.sin(bearing - controls.aim), Math.cos(bearing - controls.aim));
    controls.aim += turn * 0.2;
    const gap = target ? distance(target, position) : Infinity;
    const inSight = Math.abs(turn) < 0.3 && clearance(position, bearing, SIGHT) >= gap;
    controls.rail.down = inSight && world.random() < 0.04;
    controls.rocket.down = inSight && world.random() < 0.03;
  }
}, { before: [walk] });
