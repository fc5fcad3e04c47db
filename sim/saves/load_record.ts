import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import { expect } from "../../shared/snapshots/stored_body.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { Server } from "../api/server.ts";
import type { SaveRecord } from "../players/player_saves.ts";
import { standIn } from "../players/transfer.ts";

type Stored = Record<string, unknown> | null;

/** Brings a record to this version of the game, as a checkpoint would be. Throws if any of it would be lost by mistake. */
export function loadRecord(
  { version, hooks, saves }: Server,
  record: SaveRecord,
  latestVersion = Infinity,
  onDrop?: (names: string[]) => void,
): SaveRecord {
  const { gameVersion } = record, isForeign = gameVersion !== version;
  expect(
    gameVersion <= latestVersion,
    `version ${gameVersion} of the game wrote it: start a sim of that version, or set ROLLBACK_FROM to it`,
  );
  const present = new Map(structuredClone([...record.components].filter(([, values]) => values) as [string, Stored][]));
  if (isForeign && present.size > 0) {
    hooks.migrate?.({ gameVersion, entities: new Map([[standIn(0), present]]), resources: new Map() });
  }
  const types = new Map(saves!.components.map((type) => [type.name, type]));
  const components = new Map([...record.components].filter(([name, values]) => values === null && types.has(name)));
  for (const [name, values] of present) {
    const type = types.get(name);
    const dropped = type ? unknownFields(type, values).map((key) => `${name}.${key}`) : [name];
    expect(
      isForeign || dropped.length === 0,
      `it has ${
        dropped.join(", ")
      }, which is not saved now: raise the server's version, and unless that is to be lost, convert it in migrate`,
    );
    if (dropped.length > 0) onDrop?.(dropped);
    if (type) components.set(name, values && conformed(type, values));
  }
  return { ...record, gameVersion: version, components };
}

export function emptyRecord(gameVersion: number): SaveRecord {
  return { gameVersion, tick: 0, grants: 0, components: new Map() };
}

function unknownFields(type: ComponentType, values: Stored): string[] {
  return Object.keys(values ?? {}).filter((key) => !Object.hasOwn(type.fields, key));
}

function conformed(type: ComponentType, values: object): object {
  const { layout } = definitionOf(type);
  return storeValue(layout.root, conformFields(layout, values)) as object;
}
