import { IntList, lowestBit, sortInts } from "../../base/arrays.ts";
import type { Columns } from "../../base/columns.ts";
import { wrongType } from "../../base/values.ts";
import type { Entity } from "../../proto/fields/entity.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import { checkComponentValue, definitionOf } from "../../shared/ecs/component.ts";
import { slotOf } from "../../shared/ecs/entity.ts";
import type {
  ComponentUpdate,
  ComponentUpdateType,
  EntityViewer,
  ReadonlyEntitySet,
  VisibleSet,
} from "../api/entity_viewer.ts";
import { checkBytesPerSecond } from "../api/level_of_detail.ts";
import { checkViewRadius } from "../api/option_checks.ts";
import { NO_SLOT } from "./interest/interest_set.ts";
import type { Scene } from "./interest/scene.ts";
import { OverrideStore } from "./override_store.ts";
import { Viewer, type ViewerContext, type ViewerSettings } from "./viewer.ts";

export interface PublicViewerContext extends ViewerContext {
  /** What is to be done once this tick's packets are out. */
  readonly afterSending: (() => void)[];
  /** Why the game may keep nothing from a viewer, if it may not. */
  readonly hidingRefusal: string | undefined;
}

/** A viewer as a game has it. It checks what it is given, and speaks of entities where the tracker speaks of slots. */
export class PublicViewer extends Viewer implements EntityViewer {
  assignedTeam: number | undefined;
  assignedBytesPerSecond: number | undefined;
  readonly #context: PublicViewerContext;
  #visible: VisibleSet | undefined;
  #sent: ReadonlyEntitySet | undefined;

  constructor(context: PublicViewerContext, playerId: number, settings: ViewerSettings) {
    super(context, playerId, settings);
    this.#context = context;
  }

  get viewRadius(): number {
    return this.radius;
  }

  set viewRadius(radius: number) {
    this.assignedRadius = checkViewRadius("viewRadius", radius);
  }

  get focus(): Entity | undefined {
    return this.assignedFocus;
  }

  set focus(entity: Entity | null | undefined) {
    this.assignedFocus = entity ?? undefined;
  }

  get bytesPerSecond(): number {
    return this.assignedBytesPerSecond ?? this.settings.bytesPerSecond;
  }

  set bytesPerSecond(bytes: number) {
    this.pacer.setBudget(this.assignedBytesPerSecond = checkBytesPerSecond(bytes));
  }

  get team(): number | undefined {
    return this.assignedTeam ?? this.#context.scene.rules.teamOf(this.entity);
  }

  set team(id: number | undefined) {
    if (id !== undefined && id !== id >>> 0) throw wrongType("viewer.team", "a Team's id or undefined", id);
    this.assignedTeam = id;
  }

  get visible(): VisibleSet {
    return this.#visible ??= visibleSet(this.#context, this);
  }

  get sent(): ReadonlyEntitySet {
    return this.#sent ??= sentSet(this.#context.scene, this);
  }

  get newlyVisible(): Entity[] {
    const { scene } = this.#context;
    const entered = scene.lists.entered.items.subarray(this.interest.enteredStart, this.interest.enteredEnd);
    return Array.from(entered, (slot) => scene.entityAt(slot)).filter((entity) => this.visible.has(entity));
  }

  get hiddenCount(): number {
    return this.interest.countUnwanted(false);
  }

  get lodExcludedCount(): number {
    return this.interest.countUnwanted(true);
  }

  hide(entity: Entity): void {
    const { scene, hidingRefusal } = this.#context;
    if (hidingRefusal) throw new Error(hidingRefusal);
    if (entity === this.entity) throw new Error("Cannot hide a viewer's own entity from it");
    const slot = scene.singleOut(entity);
    if (slot !== NO_SLOT) this.interest.set("hidden", slot, true);
    else if (scene.isAlive(entity)) throw new Error(`Cannot hide entity ${entity}: remove ServerOnly first`);
  }

  show(entity: Entity): void {
    const slot = this.#context.scene.slotOf(entity);
    if (slot !== NO_SLOT) this.interest.set("hidden", slot, false);
  }

  queueUpdate(entity: Entity, update: ComponentUpdate): void {
    checkComponentValue(update);
    const { layout } = definitionOf(update.component);
    const row = this.#override(entity, update.component, update.values)!;
    if (layout.oneShots.length === 0) return;
    this.#context.afterSending.push(() => layout.resetOneShots(row, 0) && this.reroute(slotOf(entity)));
  }

  queueRemove(entity: Entity, type: ComponentUpdateType): void {
    this.#override(entity, type, null);
  }

  lift(entity: Entity, type?: ComponentUpdateType): void {
    const slot = this.#context.scene.slotOf(entity);
    if (this.overrides?.lift(slot, type)) this.reroute(slot);
  }

  despawnAll(): void {
    this.sink?.sendDespawnAll();
    this.clear();
  }

  #override(entity: Entity, type: ComponentUpdateType, values: Values | null): Columns | null {
    const { scene, game, hidingRefusal } = this.#context;
    if (hidingRefusal) throw new Error(hidingRefusal);
    if (!game.components.includes(type)) {
      throw new TypeError(`Cannot override ${type?.name}: it is not among the game's components`);
    }
    if (!this.visible.has(entity)) {
      const cause =
        `it is not visible to player ${this.playerId}. For one that is entering, use a system in QueueUpdate`;
      throw new Error(`Cannot override ${type.name} of entity ${entity}: ${cause}`);
    }
    const slot = scene.singleOut(entity);
    this.reroute(slot);
    return (this.overrides ??= new OverrideStore()).put(slot, type, values);
  }
}

function visibleSet({ scene, vetting }: ViewerContext, viewer: Viewer): VisibleSet {
  const { interest } = viewer;
  const isDeciding = (): boolean => vetting.isFinding && viewer.looks;
  const whileFinding = (entity: Entity, change: "add" | "withhold"): void => {
    if (!vetting.isFinding) {
      throw new Error("Only a system in FindVisibleEntities may change viewer.visible. Elsewhere, use hide and show");
    }
    const slot = scene.singleOut(entity);
    if (slot !== NO_SLOT && viewer.looks) interest[change](slot);
  };
  return {
    has(entity) {
      const slot = scene.slotOf(entity);
      return slot !== NO_SLOT && (isDeciding() ? interest.wants(slot) : interest.seen.has(slot));
    },
    add: (entity) => whileFinding(entity, "add"),
    delete: (entity) => whileFinding(entity, "withhold"),
    [Symbol.iterator]() {
      scene.noticeSpawnsAndDeaths();
      const entities: Entity[] = [];
      for (let word = 0; word * 32 < scene.networkIds.length; word++) {
        for (
          let bits = isDeciding() ? interest.wantedWord(word) : interest.seen.word(word);
          bits !== 0;
          bits &= bits - 1
        ) {
          entities.push(scene.entityAt(word * 32 + lowestBit(bits)));
        }
      }
      return entities.values();
    },
  };
}

function sentSet(scene: Scene, { body }: Viewer): ReadonlyEntitySet {
  return {
    has(entity) {
      const slot = scene.slotOf(entity);
      return slot !== NO_SLOT && body.positionOf(scene.networkIds[slot]) >= 0;
    },
    [Symbol.iterator]() {
      scene.noticeSpawnsAndDeaths();
      const slots = new IntList();
      for (const chain of body.toArray()) if (body.channel.slotOf(chain) >= 0) slots.push(body.channel.slotOf(chain));
      sortInts(slots);
      return slots.toArray().map((slot) => scene.entityAt(slot)).values();
    },
  };
}
