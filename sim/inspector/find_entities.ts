import { Nameplate } from "../../shared/components/nameplate.ts";
import { Parent } from "../../shared/components/parent.ts";
import type { ComponentStore } from "../../shared/ecs/component_store.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import type { HostedEcs } from "../world/hosted_ecs.ts";
import { Identity } from "../world/region_ecs.ts";
import type { WorldReport } from "./reports.ts";

const MOST_FOUND = 100;
const MOST_WORDS = 8;

/** Those that match every word: by their handles, a part of their names, or a part of a component's. */
export function findEntities(world: HostedEcs, search: string): Pick<WorldReport, "found" | "foundCount"> {
  const { storage } = world, names = storage.stores.get(Nameplate), parents = storage.stores.get(Parent);
  const stores = [...storage.stores.values()].filter(({ component }) =>
    component !== NetworkId && component !== Identity
  );
  const nameAt = (slot: number): string => names?.members.has(slot) ? `${names.read(slot).text}` : "";
  const tests = search.toLowerCase().split(/\s+/).filter(Boolean).slice(0, MOST_WORDS).map((word) => {
    const named = stores.filter(({ component }) => component.name.toLowerCase().includes(word)), handle = Number(word);
    return (slot: number): boolean =>
      storage.entities.at(slot) === handle || named.some(({ members }) => members.has(slot)) ||
      nameAt(slot).toLowerCase().includes(word);
  });
  const found = [...world.queryWithGhosts([])].filter((entity) =>
    world.isAlive(entity) && tests.every((test) => test(slotOf(entity)))
  );
  const label = (slot: number): string => {
    const has = ({ members }: ComponentStore): boolean => members.has(slot);
    const under = parents && has(parents) ? `under ${parents.read(slot).entity}` : "";
    const components = stores.filter(has).map(({ component }) => component.name).join(", ");
    return [nameAt(slot), under, components].filter(Boolean).join(" · ");
  };
  return {
    foundCount: found.length,
    found: found.slice(0, MOST_FOUND).map((entity) => [entity, label(slotOf(entity))]),
  };
}
