import { AlwaysVisible } from "sightline";
import { broadcast, defineServer, onMessage, type Player } from "sightline/server";
import { Bot, spawnBots, think } from "./bots.ts";
import { combat, spawnFighter, spawnPickup } from "./combat.ts";
import { Flight, flutter, spawnFireflies } from "./fireflies.ts";
import { Chat, game, Say, Scoreboard } from "./game.ts";

function nameOf({ name, id }: Player): string {
  return name.trim() || `Player ${id}`;
}

export default defineServer(game, {
  systems: [think, flutter, ...combat],
  components: [Bot, Flight],
  graceSeconds: 10,
  viewRadius: 32,
  maxViewRadius: 96,
  handlers: [onMessage(Say, (world, player, { text }) => broadcast(world, Chat, { name: nameOf(player), text }))],
  maxMessagesPerSecond: 2,
  onStart(world) {
    world.spawn(Scoreboard(), AlwaysVisible());
    spawnBots(world);
    spawnFireflies(world);
    for (const kind of ["health", "health", "health", "haste", "haste"] as const) spawnPickup(world, kind);
  },
  onJoin: (world, player) => spawnFighter(world, nameOf(player), 90 + player.id * 83 % 110),
});
