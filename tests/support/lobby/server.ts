import { AlwaysVisible, system, type World } from "sightline";
import {
  defineQueue,
  defineServer,
  defineWorld,
  moveTogether,
  onMessage,
  type Player,
  Players,
} from "sightline/server";
import { Arena, Fighter, game, Go, Party, Queue, Room, ROOM_SEATS } from "./game.ts";

const census = system("census", (world) => {
  const arena = world.get(world.query(Arena).first()!, Arena);
  arena.mostPlayers = Math.max(arena.mostPlayers, world.resource(Players).size);
});

const spawn = (world: World, player: Player, params = {}) =>
  world.spawn(AlwaysVisible(), Fighter({ name: player.name, ...params }));

export function lobbyServer(version = 0, graceSeconds = 20) {
  return defineServer(game, {
    ...{ version, graceSeconds },
    onJoin: (world, player) => spawn(world, player),
    // The leader asks again.
    onMoveRefused() {},
    worlds: [
      defineWorld(Room, {
        ...{ maxPlayers: ROOM_SEATS, maxWorlds: 1000, idleSeconds: 2, systems: [census] },
        onStart: (world, { map, scoreLimit }) => void world.spawn(AlwaysVisible(), Arena({ map, scoreLimit })),
        onJoin: (world, player) => spawn(world, player, player.joinParams),
        onArrive: (world, { entity, name, joinParams }) => world.add(entity!, Fighter({ name, ...joinParams })),
        listing: (world) => ({ host: [...world.resource(Players).values()][0]?.name }),
      }),
      defineWorld(Party, {
        ...{ maxPlayers: 3, maxWorlds: 1000, idleSeconds: 2 },
        handlers: [onMessage(Go, (world, _, { to, size, map }) => {
          const players = world.resource(Players);
          if (players.size !== size) return;
          if (to === "queue") moveTogether(world, players.values(), Queue.join(), Party.joinParamsOf);
          else {moveTogether(
              world,
              players.values(),
              Room.joinOrCreate({ params: { map } }),
              ({ name }) => ({ skin: name }),
            );}
        })],
      }),
      defineQueue(Queue, {
        teamSize: 2,
        skillOf: (_, player) => player.joinParams.skill,
        skillWindow: { start: 100, perSecond: 200 },
        match: () => Room.create({ private: true, params: { map: "moon", scoreLimit: 9 } }),
        joinParams: ({ name }, team) => ({ team, skin: name }),
      }),
    ],
  });
}

export default lobbyServer();
