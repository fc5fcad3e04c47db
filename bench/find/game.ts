import { defineGame, t, worldKind } from "sightline";

export const Room = worldKind("room.*", {
  params: { map: t.enum(["ice", "sand", "moon"]), skill: t.uint16(), title: t.string() },
});

export const game = defineGame({ name: "find", components: [] });
