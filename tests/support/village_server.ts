import { defineGame, event, message, Nameplate, request, resource, system, t, Transform } from "sightline";
import { asSeenBy, defineServer, onMessage, onRequest, Players, type ServerOptions } from "sightline/server";
import { COMPONENTS, SYSTEMS, Villager } from "./village.ts";

// The village with players, whose every way of reaching the world leaves a mark on it. A stored replay holds it, so leave
// what it declares and does as it is.

export const Rename = message("Rename", { who: t.entity(), name: t.string() });
export const Pray = request("Pray", { gold: t.int64() }, { heard: t.bool() });
export const Weather = event<{ rain: number }>("Weather");
export const Diary = resource("Diary", () => [] as unknown[]);

export const game = defineGame({
  name: "village",
  components: COMPONENTS,
  input: { move: t.int8(), look: t.press(), calls: t.oneShots(t.string()) },
  messages: [Rename, Pray],
});

const visit = system("visit", (world) => {
  const diary = world.resource(Diary);
  diary.push(...world.events(Weather));
  for (const player of world.resource(Players).values()) {
    const { move, look, calls } = world.get(player.entity!, game.input);
    world.get(player.entity!, Transform).position.x += move / 3;
    diary.push(...calls);
    if (calls.includes("kick me")) player.kick();
    if (calls.includes("ask me")) {
      player.request(Pray, {}, { timeoutMs: 400 }).then((reply) => diary.push(reply), ({ code }) => diary.push(code));
    }
    if (look.presses === 0) continue;
    const seen = asSeenBy(world, player);
    diary.push([
      seen.tick,
      Array.from(seen.query(Villager), (villager) => seen.get(villager, Transform).position.x).slice(0, 3),
    ]);
  }
  diary.push(
    ...Array.from(
      world.tick % 15 === 0 ? world.resource(Players).values() : [],
      ({ viewer }) => [...viewer.visible].length,
    ),
  );
});

export const options: ServerOptions = {
  systems: [...SYSTEMS, visit],
  viewRadius: 3,
  maxViewRadius: 64,
  handlers: [
    onMessage(
      Rename,
      (world, _, { who, name }) => who !== null && world.isAlive(who) && world.add(who, Nameplate({ text: name })),
    ),
    onRequest(Pray, (world, _, { gold }) => (world.resource(Diary).push(gold), { heard: true })),
  ],
  onJoin(world, { name }) {
    world.emit(Weather, { rain: world.random() });
    return world.spawn(Transform(), Nameplate({ text: name }));
  },
  onLeave: (world, { name }, reason) => world.resource(Diary).push(`${name} ${reason} ${world.random()}`),
};

export const server = defineServer(game, options);
