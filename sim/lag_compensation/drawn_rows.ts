import { EVERY_TICK, glideTicks, isDue, lastDue } from "../../proto/chain/cadence.ts";
import { sendToOf } from "../../proto/schema.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { schemaOf } from "../../shared/game.ts";
import type { PublicViewer } from "../tracker/public_viewer.ts";
import type { ViewChange } from "../tracker/view_log.ts";
import type { History, PastRow } from "./history.ts";

/** What a client had of a slow entity on one tick. */
interface GlideStep {
  /** The tick that its latest values were from. */
  readonly sampledOn: number;
  /** As `glideTicks` gives. */
  readonly ticksLeft: number;
}

/**
 * What one client's view held of each entity on a past tick. For an entity that is sent on every tick, that is the
 * history's row. A slow one is drawn late, so this does again what the client's `Glider` did.
 */
export class DrawnRows {
  readonly #history: History;
  readonly #viewer: PublicViewer;
  readonly #glides: boolean;
  readonly #anySlow: boolean;
  /** A glide that began before this has ended by any tick that may be asked for. */
  readonly #firstTick: number;
  readonly #changes: ReadonlyMap<Entity, readonly ViewChange[]>;

  /** No tick before `tick` may be asked for. */
  constructor(history: History, viewer: PublicViewer, tick: number, slowestPeriod: number, glides: boolean) {
    this.#history = history;
    this.#viewer = viewer;
    this.#glides = glides;
    this.#anySlow = slowestPeriod > 1;
    this.#firstTick = this.#anySlow ? tick - 2 * slowestPeriod : tick;
    this.#changes = viewer.log?.since(this.#firstTick) ?? new Map();
  }

  /** Those that have entered or left the view, or changed their rate. */
  get changed(): Iterable<Entity> {
    return this.#changes.keys();
  }

  /** That of the chain that the client followed as of `tick`, or 0 if it had none. */
  cadenceOn(entity: Entity, tick: number): number {
    const later = this.#changes.get(entity)?.find((change) => change.tick > tick);
    if (later) return later.before;
    const { body } = this.#viewer;
    const chain = body.chainOf(this.#history.world.storage.toNetworkId(entity) ?? 0);
    return chain < 0 ? 0 : body.table.cadences[chain];
  }

  /** Whether nothing was drawn between the tick before and this one. */
  jumpedOn(entity: Entity, tick: number): boolean {
    return this.#history.snappedOn(entity, tick) ||
      (this.#changes.get(entity)?.some((change) => change.jumps && change.tick === tick) ?? false);
  }

  has(entity: Entity, component: ComponentType, tick: number): boolean {
    const sampledOn = this.#stepsTo(entity, tick)?.at(-1)?.sampledOn ?? tick;
    return this.#history.rowAt(component, slotOf(entity), sampledOn) !== undefined;
  }

  rowAt(entity: Entity, component: ComponentType, tick: number): PastRow | undefined {
    const history = this.#history, { game } = history;
    const steps = this.#stepsTo(entity, tick);
    const schema = schemaOf(game).components[game.components.indexOf(component)];
    if (steps === undefined || schema === undefined) return history.rowAt(component, slotOf(entity), tick);
    let shown: PastRow | undefined;
    for (const { sampledOn, ticksLeft } of steps) {
      const latest = history.rowAt(component, slotOf(entity), sampledOn);
      shown = latest && history.blend(component, shown ?? latest, latest, 1 / ticksLeft, latest);
    }
    // Fields that are not for everyone are never slowed.
    const exact = history.rowAt(component, slotOf(entity), tick);
    for (const field of shown && exact ? schema.fields : []) {
      if (sendToOf(field) !== "all") field.place.store(shown!.columns, 0, field.place.load(exact!.columns, exact!.row));
    }
    return shown;
  }

  /** From the last tick on which a glide ended, up to `tick`. Undefined if that is `tick`, with its own values. */
  #stepsTo(entity: Entity, tick: number): GlideStep[] | undefined {
    if (!this.#anySlow) return;
    const changes = this.#changes.get(entity) ?? [];
    if (this.cadenceOn(entity, tick) === EVERY_TICK && changes.every(({ before }) => before <= EVERY_TICK)) return;
    const steps: GlideStep[] = [];
    for (let at = this.#firstTick, sampledOn: number | undefined, ticksLeft = 1; at <= tick; at++) {
      const cadence = this.cadenceOn(entity, at) || EVERY_TICK;
      const change = changes.findLast((change) => change.tick === at);
      sampledOn = isDue(cadence, at) ? at : change?.sampledOn ?? sampledOn ?? lastDue(cadence, at);
      ticksLeft = this.#glides && !this.jumpedOn(entity, at) ? glideTicks(ticksLeft, cadence, at) : 1;
      // What enters is put where it is.
      if (ticksLeft === 1 || this.cadenceOn(entity, at - 1) === 0) steps.length = 0;
      steps.push({ sampledOn, ticksLeft });
    }
    return steps;
  }
}

/** The first release's answer: whatever is in view now, as if it had been sent on every tick. */
export class PresentRows extends DrawnRows {
  readonly #viewer: PublicViewer;

  constructor(history: History, viewer: PublicViewer) {
    super(history, viewer, Infinity, 1, false);
    this.#viewer = viewer;
  }

  override cadenceOn(entity: Entity): number {
    return this.#viewer.visible.has(entity) ? EVERY_TICK : 0;
  }
}
