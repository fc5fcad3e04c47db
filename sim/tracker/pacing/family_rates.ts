import { cadenceAt, EVERY_TICK, isDue, levelOf } from "../../../proto/chain/cadence.ts";
import type { Entity } from "../../../shared/ecs/entity.ts";
import type { Scene } from "../interest/scene.ts";
import type { PacedViewer, Pacer } from "./pacer.ts";

interface RoutedViewer extends PacedViewer {
  readonly pacer: Pacer;
  readonly overrides: ReadonlyMap<number, unknown> | undefined;
}

/** How one viewer is to be sent a family from this tick on. */
export interface FamilyPlan {
  /** The slots that it is sent. */
  readonly members: readonly number[];
  /** Undefined if each is to stay as it is, until a tick on which the family is due. */
  readonly cadence: number | undefined;
  /** Whether its client is to put them all where they are at once, since they cannot glide there together. */
  readonly jumps: boolean;
}

/**
 * Keeps a parent and its children on one cadence. A slow entity is drawn late, so a rider that was sent at another
 * rate than its horse, or on other ticks, would be drawn beside it. A child with no position is paced by itself.
 */
export class FamilyRates {
  readonly #scene: Scene;
  /** By root, for the viewer that is being routed. */
  readonly #plans = new Map<number, FamilyPlan>();
  #snapped: ReadonlySet<Entity> = new Set();

  constructor(scene: Scene) {
    this.#scene = scene;
  }

  /** Call it before each viewer is routed, once it is known what that is sent. */
  begin(snapped: ReadonlySet<Entity>): void {
    if (this.#plans.size > 0) this.#plans.clear();
    this.#snapped = snapped;
  }

  /** The slot whose number decides on which ticks this one is due. */
  rootOf(slot: number): number {
    const { positions, rules } = this.#scene;
    return positions.index.has(slot) ? rules.families.rootOf(slot) : slot;
  }

  /** Undefined for an entity that is paced by itself. */
  planFor(viewer: RoutedViewer, slot: number, tick: number): FamilyPlan | undefined {
    const { positions, rules: { families, ruledCount } } = this.#scene;
    if (ruledCount === 0 || !positions.index.has(slot) || families.isTooDeep(slot)) return undefined;
    const root = families.rootOf(slot);
    if (families.childrenOf(root) === undefined) return undefined;
    let plan = this.#plans.get(root);
    if (plan === undefined) this.#plans.set(root, plan = this.#plan(viewer, root, tick));
    return plan;
  }

  #plan(viewer: RoutedViewer, root: number, tick: number): FamilyPlan {
    const { positions, rules: { families }, details, networkIds, entities } = this.#scene;
    const { body, pacer, interest: { seen } } = viewer;
    const family = [root];
    for (const slot of family) families.childrenOf(slot)?.forEach((child) => family.push(child));
    const members = family.filter((slot) => seen.has(slot) && positions.index.has(slot) && !pacer.backlog?.holds(slot));
    const currents = members.map((slot) => {
      const chain = body.chainOf(networkIds[slot]);
      return chain < 0 ? 0 : body.table.cadences[chain];
    });
    const isApart = currents.some((current) => levelOf(current) !== levelOf(currents[0])) ||
      members.some((slot) => this.#snapped.has(entities[slot] as Entity));
    const isPressing = (slot: number): boolean =>
      pacer.isVital(slot) || details.isUrgent(slot, tick) || (viewer.overrides?.has(slot) ?? false);
    if (isApart || members.length === 0 || members.some(isPressing)) {
      return { members, cadence: EVERY_TICK, jumps: isApart && currents.some((current) => current > EVERY_TICK) };
    }
    const foremost = members.reduce((a, b) => details.importanceOf(b) > details.importanceOf(a) ? b : a);
    const cadence = pacer.cadenceFor(foremost, currents[0], tick, root);
    if (isDue(cadence, tick) && cadence === cadenceAt(levelOf(cadence), root)) {
      return { members, cadence, jumps: false };
    }
    // Chains that are not due may have been opened on different ticks.
    return { members, cadence: currents[0] === 0 ? EVERY_TICK : undefined, jumps: false };
  }
}
