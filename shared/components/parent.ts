import { t } from "../../proto/fields/types/t.ts";
import { component, definitionOf } from "../ecs/component.ts";
import type { Entity } from "../ecs/entity.ts";
import { Root } from "../ecs/schedule.ts";
import { type System, system } from "../ecs/system.ts";

/** Makes an entity a child: it is seen just when its parent is, wherever it is itself, and is despawned with it. */
export const Parent = component("Parent", { entity: t.entity() });

/** Runs after a game's own systems. Each pass takes one generation. */
export const DespawnOrphans: System = system("DespawnOrphans", (world) => {
  const orphans: Entity[] = [];
  do {
    for (const orphan of orphans.splice(0)) world.despawn(orphan);
    world.query(Parent).eachBlock((block) => {
      const parents = block.read(Parent).entity;
      for (const slot of block.slots) {
        const parent = parents[slot];
        if (parent !== null && !world.isAlive(parent)) orphans.push(block.entity(slot));
      }
    });
  } while (orphans.length > 0);
}, { group: Root });
definitionOf(Parent).upkeep = DespawnOrphans;
