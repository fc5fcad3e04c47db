import { IntList } from "../../base/arrays.ts";
import type { Entity } from "../../proto/fields/entity.ts";
import { definitionOf } from "../../shared/ecs/component.ts";
import type { AnyGame } from "../../shared/game.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { Scene } from "./interest/scene.ts";
import { OverrideStore } from "./override_store.ts";
import type { PublicViewer } from "./public_viewer.ts";
import type { Viewer } from "./viewer.ts";

/** All that a game has said of one viewer, as plain data. It is part of the formats of checkpoints and replays. */
export interface SavedViewer {
  readonly entity: Entity | undefined;
  readonly focus: Entity | undefined;
  readonly team: number | undefined;
  readonly viewRadius: number | undefined;
  readonly bytesPerSecond?: number;
  readonly hidden: readonly Entity[];
  /** Null where the component is removed. */
  readonly overrides: readonly (readonly [entity: Entity, component: string, values: unknown])[];
}

export function saveViewer(scene: Scene, viewer: PublicViewer): SavedViewer {
  scene.noticeSpawnsAndDeaths();
  const hidden = new IntList();
  viewer.interest.exceptions?.hidden.appendTo(hidden);
  return {
    entity: viewer.entity,
    focus: viewer.focus,
    team: viewer.assignedTeam,
    viewRadius: viewer.assignedRadius,
    overrides: (viewer.overrides?.list() ?? []).map((
      [slot, type, values],
    ) => [scene.entityAt(slot), type.name, values && storeValue(definitionOf(type).layout.root, values)]),
    bytesPerSecond: viewer.assignedBytesPerSecond,
    hidden: hidden.toArray().map((slot) => scene.entityAt(slot)),
  };
}

/** For a viewer that is new. An override of a component that the game no longer has is left out. */
export function restoreViewer(game: AnyGame, scene: Scene, viewer: PublicViewer, saved: SavedViewer): void {
  viewer.entity = saved.entity;
  viewer.focus = saved.focus;
  viewer.assignedTeam = saved.team;
  viewer.assignedRadius = saved.viewRadius;
  if (saved.bytesPerSecond !== undefined) viewer.bytesPerSecond = saved.bytesPerSecond;
  for (const entity of saved.hidden) viewer.interest.set("hidden", scene.singleOut(entity), true);
  for (const [entity, name, stored] of saved.overrides) {
    const type = game.components.find((component) => component.name === name);
    if (type === undefined) continue;
    const values = stored ? conformFields(definitionOf(type).layout, stored as object) : null;
    (viewer.overrides ??= new OverrideStore()).put(scene.singleOut(entity), type, values);
  }
}

/** The slots that a viewer saw just before it was cleared, for `inheritSeen`. */
export function saveSeen(scene: Scene, { seenBeforeClear }: Viewer): number[] {
  scene.noticeSpawnsAndDeaths();
  return Array.from(seenBeforeClear ?? [])
    .filter(([networkId, slot]) => scene.networkIds[slot] === networkId).map(([, slot]) => slot);
}
