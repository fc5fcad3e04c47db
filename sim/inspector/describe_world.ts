import { countBits, IntList } from "../../base/arrays.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { locatePosition } from "../../shared/position_field.ts";
import type { Session } from "../players/session.ts";
import { Centre } from "../tracker/interest/centres.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import { findEntities } from "./find_entities.ts";
import { asJson } from "./plain_json.ts";
import { Profiler } from "./profiler.ts";
import type { GroupReport, LoadReport, PlayerReport, Question, WorldReport } from "./reports.ts";

const MOST_ENTITIES = 20_000;
const MOST_PLAYERS = 1000;
const MOST_TEXT_LENGTH = 4000;

/** It changes nothing that the game can see. */
export function describeWorld(host: HostedWorld, { player, entity, search = "" }: Question): WorldReport {
  const { world, world: { storage }, roster: { sessions }, server } = host;
  const position = locatePosition(server.position);
  const { members, columns: { numbers } } = storage.storeOf(position.component);
  const seen = sessions.get(player ?? 0)?.viewer.interest.seen;
  const slots = new IntList();
  members.appendTo(slots);
  const stores = [...storage.stores.values()].filter(({ members }) => members.has(slotOf(entity as Entity)));
  const components = stores.map((
    store,
  ) => [store.component.name, JSON.stringify(store.read(slotOf(entity as Entity)), asJson).slice(0, MOST_TEXT_LENGTH)]);
  return {
    ...Profiler.keepOn(host).figures,
    tick: world.tick,
    epoch: host.epoch,
    ...describeLoad(host),
    ...findEntities(world, search),
    entities: slots.toArray().slice(0, MOST_ENTITIES).map((
      slot,
    ) => [
      storage.entities.at(slot),
      rounded(numbers[position.x][slot]),
      rounded(numbers[position.z][slot]),
      seen?.has(slot) ?? false,
      world.ghosts?.has(slot) ?? false,
    ]),
    players: [...sessions.values()].slice(0, MOST_PLAYERS).map((session) => describePlayer(host, session)),
    listing: Object.fromEntries(
      Object.entries({ ...host.setup.params, ...host.vacancies.fields }).map((
        [name, value],
      ) => [name, JSON.stringify(value)]),
    ),
    keptSeats: host.vacancies.keptCount,
    groups: describeGroups(host),
    components: world.isAlive(entity as Entity) ? Object.fromEntries(components) : null,
  };
}

export function describeLoad({ world, roster: { sessions }, load }: HostedWorld): LoadReport {
  const ghostCount = world.ghosts?.words.reduce((count, bits) => count + countBits(bits), 0) ?? 0;
  return { load, playerCount: sessions.size, entityCount: world.query().size, ghostCount };
}

function describeGroups({ roster: { sessions, groupMoves }, world }: HostedWorld): GroupReport[] {
  const groups = Map.groupBy(
    sessions.values().filter(({ id, ticket }) => ticket || groupMoves.byPlayer.has(id)).take(MOST_PLAYERS),
    ({ id, ticket }) => groupMoves.byPlayer.get(id) ?? ticket!.party,
  );
  return Array.from(groups, ([group, players]) => ({
    players: players.map(({ id, name }) => `${id} ${name}`),
    state: typeof group === "number"
      ? `queued for ${Math.floor((world.tick - players[0].ticket!.sinceTick) * world.deltaSeconds)} s`
      : `moving to ${group.search.name ?? group.search.kind}`,
  }));
}

function describePlayer(
  { tracker, server }: HostedWorld,
  { id, name, connected, entity, viewer, connection, stats }: Session,
): PlayerReport {
  const [{ numbers }, { at }] = [tracker.centres, viewer.interest.range];
  return {
    ...{ id, name, connected, entity, ...stats },
    centre: Number.isNaN(numbers[at + Centre.X])
      ? null
      : [rounded(numbers[at + Centre.X]), rounded(numbers[at + Centre.Z])],
    radius: viewer.viewRadius,
    seenCount: viewer.interest.seen.words.reduce((count, bits) => count + countBits(bits), 0),
    roundTripMs: Math.round((connection?.flow.roundTripTicks ?? 0) * 1000 / server.game.tickRate),
  };
}

function rounded(value: number): number {
  return Math.round(value * 100) / 100;
}
