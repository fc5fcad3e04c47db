// This is never run. Each @ts-expect-error is a mistake that must not compile, and all else must.
import { defineGame, message, request, t, type World, worldKind } from "sightline";
import { connect } from "sightline/client";
import { listWorlds } from "sightline/lobby";
import { Backend, defineQueue, defineServer, defineWorld, moveTogether, onCall, onPublish } from "sightline/server";

const Duel = worldKind("duel.*", {
  params: { map: t.enum(["ice", "sand"]), skill: t.uint16() },
  joinParams: { team: t.uint8(), side: t.enum(["red", "blue"]) },
  listing: { host: t.string(), phase: t.enum(["waiting", "playing"]) },
});
const Ranked = worldKind("ranked", { joinParams: { skin: t.string() } });
const game = defineGame({ name: "types", components: [] });
const News = message("News", { text: t.string() }),
  Count = request("Count", {}, { count: t.uint8(), mood: t.enum(["calm", "wild"]) });

const client = await connect("", game, {
  world: Duel.joinOrCreate({ where: { skill: { min: 1 }, host: "a" }, params: { map: "ice" } }),
});
Duel.paramsOf(client).map satisfies "ice" | "sand";
(await listWorlds("", game, Duel, { where: { map: "ice" } })).worlds[0].listing.host satisfies string;
// @ts-expect-error: no such map
Duel.create({ params: { map: "lava" } });
// @ts-expect-error: text has no range
Duel.join({ where: { host: { min: 1 } } });
// @ts-expect-error: a code only joins
Duel.joinOrCreate({ code: "B" });
// @ts-expect-error: no such field
await listWorlds("", game, Duel, { where: { size: 1 } });
// @ts-expect-error: params are fixed
Duel.paramsOf(client).skill = 1;

defineServer(game, {
  handlers: [
    onPublish(News, (_, { text }) => text satisfies string),
    onCall(Count, ({ tick }) => ({ count: 1, mood: tick ? "calm" : "wild" })),
  ],
  worlds: [
    "main",
    defineWorld(Duel, {
      listing: (world) => ({ phase: world.tick > 9 ? "playing" : "waiting" }),
      beforeJoin: ({ joinParams }, _, { skill }) => Promise.resolve(joinParams.team + skill),
      onJoin: (
        _,
        player,
        loaded,
        { map },
      ) => ([player.joinParams.team, loaded, map] satisfies [number, number, "ice" | "sand"], null),
    }),
    // @ts-expect-error: a host is text
    defineWorld(Duel, { listing: () => ({ host: 1 }) }),
    defineQueue(Ranked, {
      teamSize: 2,
      match: () => Duel.create(),
      joinParams: ({ joinParams }, team) => ({ team: team + joinParams.skin.length, side: team ? "red" : "blue" }),
    }),
    // @ts-expect-error: a duel has no such join param
    defineQueue("other", { teamSize: 2, match: () => Duel.create(), joinParams: () => ({ size: 1 }) }),
  ],
});

export async function inWorld(world: World): Promise<void> {
  (await world.resource(Backend).call("main", Count)).count satisfies number;
  moveTogether(world, [], Duel.create(), ({ id }) => ({ side: id % 2 ? "red" : "blue" }));
  // @ts-expect-error: a team is a number
  moveTogether(world, [], Duel.create(), () => ({ team: "red" }));
}
