import { component, defineGame, message, system, t, Transform } from "sightline";
import { defineServer, onMessage, type Player, Players, type ServerOptions } from "sightline/server";

// A town that always runs, and caves that start on demand. A stored checkpoint holds it, so leave what it declares as it is.

export const Purse = component("Purse", {
  owner: t.string(),
  /** How many of the client's counts have been heard, the last of them, and how many it has been told. */
  heard: t.uint32(),
  lastHeard: t.uint32(),
  told: t.uint32(),
});
export const Charm = component("Charm", { readyAt: t.tick(), friend: t.entity() });
export const Count = message("Count", { n: t.uint32() });
export const Travel = message("Travel", { to: t.string() });

const walk = system("walk", (world) => {
  for (const entity of world.query(Transform, game.input)) {
    const { position } = world.get(entity, Transform);
    position.x = Math.max(-20, Math.min(20, position.x + world.get(entity, game.input).move / 4));
  }
});

export const game = defineGame({
  name: "caves",
  components: [Transform, Purse],
  input: { move: t.int8() },
  messages: [Count, Travel],
  systems: [walk],
});

const count = system("count", (world) => {
  if (world.tick % 10 !== 0) return;
  for (const player of world.resource(Players).values()) {
    if (player.entity) player.send(Count, { n: ++world.get(player.entity, Purse).told });
  }
});

export function cavesServer<Loaded>(changes: Partial<ServerOptions<never, Loaded>> = {}, serverGame = game) {
  return defineServer(serverGame, {
    worlds: { main: { persistent: true }, "cave.*": { idleSeconds: 1 } },
    components: [Charm],
    handlers: [
      onMessage(Travel, (_, player, { to }) => player.moveTo(to)),
      onMessage(Count, (world, player, { n }) => {
        const purse = world.get(player.entity!, Purse);
        if (n <= purse.lastHeard) throw new Error(`${purse.owner}'s count ${n} came after ${purse.lastHeard}`);
        purse.lastHeard = n;
        purse.heard++;
      }),
    ],
    onStart: (world) => world.spawn(Transform({ position: { x: 0, y: 0, z: world.random() * 9 } })),
    onJoin: (world, { name }: Player) => world.spawn(Transform(), Purse({ owner: name })),
    ...changes,
    systems: [count, ...changes.systems ?? []],
  });
}
