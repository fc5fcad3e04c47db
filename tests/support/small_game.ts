import { component, defineGame, Nameplate, system, t, Transform, type World } from "sightline";
import type { Client } from "sightline/client";
import { FindVisibleEntities, QueueUpdate, type ServerOptions } from "sightline/server";
import { startHarness } from "./harness.ts";

export const RADIUS = 32;
export const Health = component("Health", { hp: t.uint8({ default: 100 }), ammo: t.uint8({ sendTo: "owner" }) });
export const Secret = component("Secret", { text: t.string({ sendTo: "owner" }) });
export const Marked = component("Marked");

export const game = defineGame({
  name: "small",
  components: [Transform, Nameplate, Health, Secret, Marked],
  input: { move: t.int8(), fire: t.bool() },
});

export function at(x: number, z = 0, y = 0) {
  return Transform({ position: { x, y, z } });
}

export function spawnNamed(world: World, text: string, x: number, z = 0) {
  return world.spawn(at(x, z), Nameplate({ text }));
}

/** The nameplates in a client's view, sorted. Players have none. */
export function names({ view }: Pick<Client, "view">) {
  return [...view.query(Nameplate)].map((entity) => view.get(entity, Nameplate).text).sort();
}

/** Lists each enter and leave of a named entity from now on. */
export function watch(client: Pick<Client, "view" | "onEnter" | "onLeave">) {
  const news: string[] = [];
  const note = (what: string, entity: Parameters<Client["owns"]>[0]) => {
    if (client.view.has(entity, Nameplate)) news.push(`${client.view.get(entity, Nameplate).text} ${what}`);
  };
  client.onEnter((entity) => note("entered", entity));
  client.onLeave((entity, reason) => note(reason, entity));
  news.length = 0;
  return news;
}

export type Phase = "simulation" | "find" | "queue";

/** Players join at the origin. `during` runs a function once, on the next tick, as a system in that phase. */
export async function startSmallGame(options: Partial<ServerOptions> = {}, gatewayCount = 1) {
  const waiting: Record<Phase, (() => void)[]> = { simulation: [], find: [], queue: [] };
  const run = (phase: Phase) => () => waiting[phase].splice(0).forEach((action) => action());
  const harness = await startHarness(game, {
    viewRadius: RADIUS,
    onJoin: (world) => world.spawn(Transform(), Health()),
    ...options,
    systems: [
      system("simulate", run("simulation")),
      system("find", run("find"), { group: FindVisibleEntities }),
      system("queue", run("queue"), { group: QueueUpdate }),
      ...options.systems ?? [],
    ],
  }, gatewayCount);
  return Object.assign(harness, { during: (phase: Phase, action: () => void) => void waiting[phase].push(action) });
}
