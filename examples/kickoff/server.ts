import { AlwaysVisible, component, type Entity, system, t, type World } from "sightline";
import { Body } from "sightline/physics";
import {
  defineQueue,
  defineServer,
  defineWorld,
  leaveQueue,
  moveTogether,
  onMessage,
  type Player,
  Players,
} from "sightline/server";
import { sqliteStore } from "sightline/stores";
import { Career, Driver, TICK_RATE } from "./components.ts";
import { game, type Place, Queue, Ready, Room, Sit } from "./game.ts";
import { SEATS_PER_TEAM, TEAMS } from "./pitch.ts";
import { bots } from "./server/bots.ts";
import { loginRoutes } from "./server/login.ts";
import { isUnderWay, matchOf, referee, setUpRoom } from "./server/referee.ts";
import { playersInCars, sit, standUp } from "./server/seats.ts";

const SEATS = TEAMS.length * SEATS_PER_TEAM, SPECTATORS = 8;
/** After this long in the queue, a player plays with whoever else has given up, and bots. */
const PATIENCE_SECONDS = 15;

const Waiting = component("Waiting", { untilTick: t.tick() });

function spawnDriver(world: World, { name, id }: Player): Entity {
  return world.spawn(AlwaysVisible(), Driver({ name: name.trim() || `Driver ${id}` }), Career());
}

function enter(world: World, entity: Entity, { place, isReady }: { place: Place; isReady: boolean }): Entity {
  world.remove(entity, Waiting);
  world.get(entity, Driver).isReady = isReady;
  sit(world, entity, place);
  return entity;
}

const room = defineWorld(Room, {
  maxPlayers: SEATS + SPECTATORS,
  systems: [referee, bots],
  handlers: [
    onMessage(Ready, (world, player, { isReady }) => {
      world.get(player.entity!, Driver).isReady = isReady;
    }),
    onMessage(Sit, (world, { entity }, { place }) => {
      // Nobody changes sides to be on the winning one.
      if (!isUnderWay(world)) sit(world, entity!, place);
    }),
  ],
  onStart: setUpRoom,
  onJoin: (world, player) => enter(world, spawnDriver(world, player), player.joinParams),
  onArrive: (world, player) => void enter(world, player.entity!, player.joinParams),
  onLeave: (world, player) => standUp(world, player.entity!),
  isOpen: (world) => playersInCars(world).length < SEATS,
  listing(world) {
    const [host] = world.resource(Players).values(), { blue, orange } = matchOf(world).score;
    const status = isUnderWay(world) ? `${blue}–${orange}` : "warming up";
    return { host: host && world.get(host.entity!, Driver).name, drivers: playersInCars(world).length, status };
  },
});

const giveUp = system("giveUp", (world) => {
  for (const player of world.resource(Players).values()) {
    if (world.tick >= world.get(player.entity!, Waiting).untilTick) leaveQueue(world, player);
  }
});

const queue = defineQueue(Queue, {
  teamSize: SEATS_PER_TEAM,
  systems: [giveUp],
  skillOf: (world, player) => world.get(player.entity!, Career).wins,
  skillWindow: { start: 5, perSecond: 5 },
  match: () => Room.create({ private: true }),
  joinParams: (_player, team) => ({ place: TEAMS[team], isReady: true }),
  onJoin(world, player) {
    const entity = spawnDriver(world, player);
    world.add(entity, Waiting({ untilTick: world.tick + PATIENCE_SECONDS * TICK_RATE }));
    return entity;
  },
  onCancel: (world, players) => moveTogether(world, players, Room.joinOrCreate({ joinParams: { isReady: true } })),
  onMoveRefused(_world, players, { reason }) {
    for (const player of players) player.kick(reason);
  },
});

export default defineServer(game, {
  worlds: [room, queue],
  components: [Waiting],
  predict: [Body],
  saves: { components: [Career], store: sqliteStore("saves.db") },
  routes: loginRoutes,
});
