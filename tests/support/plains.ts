import {
  component,
  defineGame,
  type Entity,
  event,
  message,
  Nameplate,
  request,
  system,
  t,
  Transform,
  type World,
} from "sightline";
import { defineServer, onMessage, onRequest, type Player, Players, type ServerOptions } from "sightline/server";
import { type HarnessOptions, startHarness } from "sightline/testing";
import { at } from "./small_game.ts";

// Four regions that meet at (100, 100), with players who predict their own walking.

export const SIZE = 100;
export const RADIUS = 24;
export const REGIONS = { size: SIZE, columns: 2, rows: 2 };

export const Presses = component("Presses", { count: t.uint32() });
/** How many of a player's counts the sim has had, and how many it has sent. It does not replicate. */
export const Tally = component("Tally", { heard: t.uint32(), told: t.uint32() });
export const Health = component("Health", { hp: t.int32({ default: 100 }), by: t.entity() });
export const Friend = component("Friend", { entity: t.entity() });
/** In blocks a tick. It does not replicate. */
export const Drift = component("Drift", { x: t.float64(), z: t.float64() });
export const Count = message("Count", { n: t.uint32() });
export const News = message("News", { text: t.string() });
export const Teleport = message("Teleport", { x: t.float32(), z: t.float32() });
export const Travel = message("Travel", { to: t.string() });
export const Echo = request("Echo", { n: t.uint32() }, { n: t.uint32() });
export const Hit = event<{ target: Entity; by?: Entity }>("Hit", { entities: ["target", "by"] });

const walk = system("walk", (world) => {
  for (const entity of world.query(Transform, Presses, game.input)) {
    const { position } = world.get(entity, Transform), { x, z, press } = world.get(entity, game.input);
    position.x += x / 4;
    position.z += z / 4;
    if (press) world.get(entity, Presses).count++;
  }
});

export const game = defineGame({
  name: "plains",
  components: [Transform, Nameplate, Presses, Health, Friend],
  input: { x: t.int8(), z: t.int8(), press: t.bool() },
  messages: [Count, News, Teleport, Travel, Echo],
  systems: [walk],
});

const drift = system("drift", (world) => {
  for (const entity of world.query(Transform, Drift)) {
    const { position } = world.get(entity, Transform), { x, z } = world.get(entity, Drift);
    position.x += x;
    position.z += z;
  }
});

const hurt = system("hurt", (world) => {
  for (const { target, by } of world.events(Hit)) {
    const health = world.tryGet(target, Health);
    if (health) [health.hp, health.by] = [health.hp - 1, by ?? null];
  }
});

const count = system("count", (world) => {
  for (const player of world.tick % 3 === 0 ? world.resource(Players).values() : []) {
    if (player.entity) player.send(Count, { n: ++world.get(player.entity, Tally).told });
  }
});

/** A player starts where its name says, such as "ada 90 50". */
function spawnPlayer(world: World, { name }: Player) {
  const [text, x = 50, z = 50] = name.split(" ");
  return world.spawn(at(Number(x), Number(z)), Nameplate({ text }), Presses(), Tally(), Health());
}

export function plainsServer(changes: Partial<ServerOptions> = {}, played = game) {
  return defineServer(played, {
    worlds: { main: { regions: REGIONS }, "cave.*": {} },
    viewRadius: RADIUS,
    components: [Drift, Tally],
    onJoin: spawnPlayer,
    ...changes,
    handlers: [
      onMessage(Count, (world, player) => void world.get(player.entity!, Tally).heard++),
      onMessage(Teleport, (world, player, { x, z }) => world.add(player.entity!, at(x, z))),
      onMessage(Travel, (_, player, { to }) => player.moveTo(to)),
      onRequest(Echo, (_world, _player, { n }) => ({ n })),
      ...changes.handlers ?? [],
    ],
    systems: [drift, hurt, count, ...changes.systems ?? []],
  });
}

export function findNamed(world: World, text: string, ...also: Parameters<World["query"]>) {
  return [...world.query(Nameplate, ...also)].find((entity) => world.get(entity, Nameplate).text === text);
}

export async function startPlains(changes: Partial<ServerOptions> = {}, options: HarnessOptions = {}, played = game) {
  const harness = await startHarness(played, plainsServer(changes, played), { sims: 4, ...options });
  return Object.assign(harness, {
    /** The indexes of the regions that have an entity of this name as their own. */
    authoritiesOf: (text: string) => harness.regions().flatMap((world, i) => findNamed(world, text) ? [i] : []),
    /** Its one authority, and its handle there. */
    locate(text: string) {
      const world = harness.regions().find((one) => findNamed(one, text))!;
      return { world, entity: findNamed(world, text)! };
    },
  });
}
