import { IntList } from "../../base/arrays.ts";
import type { Entity } from "../../proto/fields/entity.ts";
import { definitionOf } from "../../shared/ecs/component.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import type { AnyGame } from "../../shared/game.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import { NO_SLOT } from "./interest/interest_set.ts";
import type { Scene } from "./interest/scene.ts";
import { OverrideStore } from "./override_store.ts";
import type { PublicViewer } from "./public_viewer.ts";
import type { SavedExceptions, Viewer } from "./viewer.ts";

/** All that a game has said of one viewer, as plain data. It is part of the formats of checkpoints and replays. */
export interface SavedViewer extends SavedExceptions {
  readonly entity: Entity | undefined;
  readonly focus: Entity | undefined;
  readonly team: number | undefined;
  readonly viewRadius: number | undefined;
  readonly bytesPerSecond?: number;
}

export function saveViewer(scene: Scene, viewer: PublicViewer): SavedViewer {
  const { hidden, overrides } = saveExceptions(scene, viewer);
  return {
    entity: viewer.entity,
    focus: viewer.focus,
    team: viewer.assignedTeam,
    viewRadius: viewer.assignedRadius,
    overrides,
    bytesPerSecond: viewer.assignedBytesPerSecond,
    hidden,
  };
}

/** For a viewer that is new. */
export function restoreViewer(game: AnyGame, scene: Scene, viewer: PublicViewer, saved: SavedViewer): void {
  viewer.entity = saved.entity;
  viewer.focus = saved.focus;
  viewer.assignedTeam = saved.team;
  viewer.assignedRadius = saved.viewRadius;
  if (saved.bytesPerSecond !== undefined) viewer.bytesPerSecond = saved.bytesPerSecond;
  restoreExceptions(game, scene, viewer, saved);
}

/** For an entity that is about to become absent, which the tracker will take for its death. */
export function keepExceptions(scene: Scene, viewer: Viewer, entity: Entity): void {
  if (!viewer.interest.exceptions?.hidden.has(slotOf(entity)) && !viewer.overrides?.has(slotOf(entity))) return;
  const { hidden, overrides } = saveExceptions(scene, viewer), kept = viewer.absentExceptions;
  viewer.absentExceptions = {
    hidden: [...kept?.hidden ?? [], ...hidden.filter((one) => one === entity)],
    overrides: [...kept?.overrides ?? [], ...overrides.filter(([one]) => one === entity)],
  };
}

/**
 * An override of a component that the game no longer has is left out. Those of entities that are absent become the
 * viewer's `absentExceptions`, in place of any before.
 */
export function restoreExceptions(game: AnyGame, scene: Scene, viewer: Viewer, saved: SavedExceptions): void {
  const isPresent = (entity: Entity): boolean => scene.slotOf(entity) !== NO_SLOT;
  const isAbsent = (entity: Entity): boolean => scene.isAlive(entity) && !isPresent(entity);
  const hidden = saved.hidden.filter(isAbsent), overrides = saved.overrides.filter(([entity]) => isAbsent(entity));
  viewer.absentExceptions = hidden.length + overrides.length > 0 ? { hidden, overrides } : undefined;
  for (const entity of saved.hidden.filter(isPresent)) viewer.interest.set("hidden", scene.singleOut(entity), true);
  for (const [entity, name, stored] of saved.overrides) {
    const type = game.components.find((component) => component.name === name);
    if (type === undefined || !isPresent(entity)) continue;
    const values = stored ? conformFields(definitionOf(type).layout, stored as object) : null;
    (viewer.overrides ??= new OverrideStore()).put(scene.singleOut(entity), type, values);
  }
}

function saveExceptions(scene: Scene, { interest, overrides, absentExceptions: absent }: Viewer): SavedExceptions {
  scene.noticeSpawnsAndDeaths();
  const hidden = new IntList();
  interest.exceptions?.hidden.appendTo(hidden);
  const stored: SavedExceptions["overrides"] = (overrides?.list() ?? []).map((
    [slot, type, values],
  ) => [scene.entityAt(slot), type.name, values && storeValue(definitionOf(type).layout.root, values)]);
  return {
    hidden: [...hidden.toArray().map((slot) => scene.entityAt(slot)), ...absent?.hidden ?? []],
    overrides: [...stored, ...absent?.overrides ?? []],
  };
}

/** The slots that a viewer saw just before it was cleared, for `inheritSeen`. */
export function saveSeen(scene: Scene, { seenBeforeClear }: Viewer): number[] {
  scene.noticeSpawnsAndDeaths();
  return Array.from(seenBeforeClear ?? [])
    .filter(([networkId, slot]) => scene.networkIds[slot] === networkId).map(([, slot]) => slot);
}
