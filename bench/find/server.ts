import { defineServer, defineWorld } from "sightline/server";
import { game, Room } from "./game.ts";

export default defineServer(game, {
  worlds: [defineWorld(Room, { maxPlayers: 100, maxWorlds: 20_000, idleSeconds: 1 })],
  onJoin: () => null,
});
