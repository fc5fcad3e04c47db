import { membersOf } from "../../base/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import { definitionOf } from "../../shared/ecs/component.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { AnyGame } from "../../shared/game.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { InputInFlight } from "../players/input/player_input.ts";
import type { RemoteClient } from "../players/remote_client.ts";
import { savePlayer } from "../players/saved_player.ts";
import type { Session } from "../players/session.ts";
import { withReferences } from "../players/transfer.ts";
import type { SavedViewer } from "../tracker/saved_viewer.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import type { RegionEcs } from "../world/region_ecs.ts";
import type { CrossingPlayer, Cursors } from "./format.ts";

/** Takes a session out of its region. Its client is yet to be passed on. */
export function packPlayer(
  host: HostedWorld,
  session: Session,
  to: number,
  toId: EntityMap,
  heard: () => Cursors,
): [CrossingPlayer, RemoteClient | undefined] {
  const { server: { game }, inputRules: { layout }, roster, messages: queue } = host, world = host.world as RegionEcs;
  session.messages.failUnanswered("The player crossed into another region");
  queue.dismiss(session.messages);
  const seen = membersOf(session.viewer.interest.seen).map((slot) => world.idAt(slot));
  const { address } = session, connection = session.connection?.handOff();
  const input = mapControls(session.input.handOff(), (controls) => storeRenamed(layout, controls, toId));
  session.crossingCount++;
  const saved = savePlayer(host, session, undefined, true);
  const player = { saved: { ...saved, seen, viewer: mapViewer(game, saved.viewer, toId) }, input, connection, address };
  const row = host.saves?.handOff(session, world.grid.names[to]);
  return [{ ...player, row, heard: heard() }, roster.release(session)];
}

/** Unless it `goesOn`, the client may have been sent more since, by a sim that has died, and so starts afresh. */
export function unpackPlayer(
  host: HostedWorld,
  { saved, input, address, row }: CrossingPlayer,
  toHandle: EntityMap,
  goesOn: boolean,
): Session {
  const { server: { game }, inputRules: { layout }, roster } = host, world = host.world as RegionEcs;
  const seen = saved.seen!.flatMap((id) => world.withId(id) ?? []).filter((entity) =>
    host.tracker.scene.slotOf(entity) >= 0
  );
  const session = roster.restore(
    { ...saved, seen: seen.map(slotOf), viewer: mapViewer(game, saved.viewer, toHandle) },
    goesOn,
  );
  session.address = address;
  host.saves?.takeOver(session, row);
  if (!goesOn) return session;
  session.viewer.inheritedRange = seen;
  session.input.takeOver(
    mapControls(input, (stored) => withReferences(layout, conformFields(layout, stored), toHandle)),
  );
  return session;
}

function mapControls<From, To>(input: InputInFlight<From>, map: (controls: From) => To): InputInFlight<To> {
  return {
    ...input,
    last: map(input.last),
    waiting: input.waiting.map((one) => ({ ...one, controls: map(one.controls) })),
  };
}

function mapViewer(
  game: AnyGame,
  { entity, focus, hidden, overrides, ...rest }: SavedViewer,
  rename: EntityMap,
): SavedViewer {
  const renamed = (named: Entity | undefined): Entity | undefined => named && (rename(named) ?? undefined);
  return {
    ...{ ...rest, entity: renamed(entity), focus: renamed(focus), hidden: hidden.flatMap((one) => rename(one) ?? []) },
    overrides: overrides.flatMap(([named, name, stored]) => {
      const target = rename(named), type = game.components.find((component) => component.name === name);
      if (target === null || type === undefined) return [];
      const { layout } = definitionOf(type);
      return [[target, name, stored && storeRenamed(layout, conformFields(layout, stored), rename)] as const];
    }),
  };
}

function storeRenamed(layout: Layout, values: Readonly<Record<string, unknown>>, rename: EntityMap): object {
  return storeValue(layout.root, withReferences(layout, values, rename)) as object;
}
