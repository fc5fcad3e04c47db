import { AlwaysVisible, component, defineGame, message, t, worldKind } from "sightline";

// A 2v2 game with every way in: a room browser, codes, parties and a queue.

const map = t.enum(["ice", "sand", "moon"]);

export const Room = worldKind("room.*", {
  params: { map, scoreLimit: t.uint8({ default: 5, min: 1, max: 50 }), skill: t.uint16() },
  joinParams: { team: t.int8({ default: -1 }), skin: t.string({ maxBytes: 16 }) },
  listing: { host: t.string({ maxBytes: 64 }) },
});
export const Party = worldKind("party.*", { joinParams: { skill: t.uint16() } });
export const Queue = worldKind("queue", { joinParams: { skill: t.uint16() } });

export const Fighter = component("Fighter", { name: t.string(), team: t.int8(), skin: t.string() });
/** What the room's `onStart` was given, and the most players that it has ever had. */
export const Arena = component("Arena", { map, scoreLimit: t.uint8(), mostPlayers: t.uint8() });

/** From a party's leader, once it sees `size` players. */
export const Go = message("Go", { to: t.enum(["queue", "room"]), size: t.uint8(), map });

export const ROOM_SEATS = 4;

export const game = defineGame({
  name: "lobby",
  tickRate: 10,
  components: [Fighter, Arena, AlwaysVisible],
  messages: [Go],
});
