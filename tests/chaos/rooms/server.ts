import { system } from "sightline";
import { Players } from "sightline/server";
import { cavesServer } from "../../support/caves.ts";

const portal = system("portal", (world) => {
  for (const player of world.resource(Players).values()) if (world.random() < 0.001) player.moveTo("room.hall");
});

export default cavesServer({
  worlds: { "room.*": { maxPlayers: 4, maxWorlds: 1000, idleSeconds: 1 } },
  graceSeconds: 2,
  systems: [portal],
});
