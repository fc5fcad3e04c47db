import { BitSet, IntList, membersOf } from "../../base/arrays.ts";
import { Owner } from "../../shared/components/owner.ts";
import type { Watcher } from "../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { Roster } from "../players/roster.ts";
import type { Session } from "../players/session.ts";
import type { RegionEcs } from "../world/region_ecs.ts";
import type { HandOff } from "./format.ts";
import type { Geography } from "./geography.ts";

/** An entity that is only a little outside its region is handed off once it has been for this long. */
const DWELL_SECONDS = 1;
/** Each tick that has a hand-off costs a write to the journal, so those that can wait go together, this often. */
const BATCH_SECONDS = 0.25;
/** A request cannot follow its player, who so waits for it for up to this long. */
const REQUEST_SECONDS = 2;
/** The rest wait. It bounds a tick's work, as when a large world is first cut into regions. */
const MAX_HAND_OFFS_PER_TICK = 256;

/** What deciding needs of the sim. */
export interface DepartureContext {
  isReachable(region: number): boolean;
  /** That of the latest checkpoint. */
  readonly savedTick: number;
  /** Whether a user need wait no longer for its save. */
  isSaved(user: string): boolean;
  /** Whether its one-shots are set on this tick. */
  hasOneShots(slot: number): boolean;
}

/** Decides which of a region's entities and players are to be another's. It changes nothing. */
export class Departures {
  readonly #world: RegionEcs;
  readonly #geography: Geography;
  readonly #roster: Roster;
  readonly #viewRadius: number;
  readonly #watcher: Watcher;
  readonly #written = new IntList();
  /** The `#rootOf` each player. */
  readonly #playerRoots = new BitSet();
  /** Each with the tick since which it has been. */
  readonly #outside = new Map<Entity, number>();

  constructor(world: RegionEcs, geography: Geography, roster: Roster, viewRadius: number) {
    [this.#world, this.#geography, this.#roster, this.#viewRadius] = [world, geography, roster, viewRadius];
    this.#watcher = geography.positions.watch();
  }

  /** Whether a player is so far outside that this region has no view to give it. */
  isFarOutside({ entity }: Session): boolean {
    const world = this.#world, geography = this.#geography;
    if (entity === undefined || !world.isAlive(entity)) return false;
    const root = geography.rootOf(slotOf(entity));
    return geography.regionAt(root) !== world.index &&
      geography.distanceOutside(world.index, root) > geography.widths.slack;
  }

  /** Call it after each tick. */
  choose(context: DepartureContext): HandOff[] {
    this.#noteMoves();
    const handOffs: HandOff[] = [], taken = new Set<Entity>();
    let playerRoots: BitSet | undefined;
    for (const [root, to, sinceTick] of this.#candidates()) {
      if (handOffs.length === MAX_HAND_OFFS_PER_TICK) break;
      if (taken.has(root) || !context.isReachable(to)) continue;
      const aboard = (playerRoots ??= this.#findPlayerRoots()).has(slotOf(root)) ? this.#playersOn(slotOf(root)) : [];
      if (!aboard.every((session) => this.#isFree(session, sinceTick, context))) continue;
      if (this.#staysForNow(root, aboard.length > 0, context)) continue;
      const belongings = aboard.flatMap((session) => this.#belongingsOf(session, to, playerRoots!));
      const roots = [...new Set([root, ...belongings])].filter((entity) => !taken.has(entity));
      for (const entity of roots) taken.add(entity);
      handOffs.push({ to, roots });
    }
    return [...handOffs, ...this.#spectators(context)];
  }

  #noteMoves(): void {
    const world = this.#world, written = this.#written;
    written.length = 0;
    this.#geography.appendOuter(this.#watcher.slots, 0, written);
    this.#watcher.clear();
    for (let i = 0; i < written.length; i++) {
      const slot = written.items[i];
      if (this.#geography.regionAt(slot) === world.index) continue;
      const entity = world.storage.entities.at(slot);
      if (!this.#outside.has(entity)) this.#outside.set(entity, world.tick);
    }
  }

  *#candidates(): Generator<[root: Entity, to: number, sinceTick: number]> {
    const world = this.#world, geography = this.#geography;
    for (const [entity, sinceTick] of this.#outside) {
      const slot = slotOf(entity),
        to = world.isAlive(entity) && world.isOwn(slot) ? geography.regionAt(slot) : world.index;
      if (to === world.index) this.#outside.delete(entity);
      else if (geography.parentOf(slot) >= 0) continue;
      else if (
        (world.tick - sinceTick) * world.deltaSeconds >= DWELL_SECONDS ||
        geography.distanceOutside(world.index, slot) > geography.widths.slack
      ) yield [entity, to, sinceTick];
    }
    // A child that was given to a ghost goes to join it.
    for (const slot of membersOf(geography.parents.members)) {
      const parent = world.isOwn(slot) ? geography.parentOf(slot) : -1;
      if (parent >= 0 && world.ghosts.has(parent)) yield [world.storage.entities.at(slot), world.regionAt(parent), 0];
    }
  }

  /** The slot of the highest of its entity's ancestors that this region has, or -1 if it has no entity. */
  #rootOf({ entity }: Session): number {
    if (entity === undefined || !this.#world.isAlive(entity)) return -1;
    const slot = slotOf(entity), root = this.#geography.rootOf(slot);
    return root === slot || this.#world.isOwn(root) ? root : slot;
  }

  #findPlayerRoots(): BitSet {
    this.#playerRoots.clear();
    for (const session of this.#roster.sessions.values()) {
      const root = this.#rootOf(session);
      if (root >= 0) this.#playerRoots.add(root);
    }
    return this.#playerRoots;
  }

  #playersOn(root: number): Session[] {
    return [...this.#roster.sessions.values()].filter((session) => this.#rootOf(session) === root);
  }

  /** One who came from another world would come from there again, if this region went back to before it did. */
  #isFree(session: Session, sinceTick: number, context: DepartureContext): boolean {
    const world = this.#world, { id, isLeaving, arrivalTick = -Infinity, messages: { requests } } = session;
    if (isLeaving || arrivalTick >= context.savedTick || this.#roster.groupMoves.byPlayer.has(id)) return false;
    if (session.user !== undefined && !context.isSaved(session.user)) return false;
    return !requests.areOpen || (world.tick - sinceTick) * world.deltaSeconds >= REQUEST_SECONDS;
  }

  #staysForNow(root: Entity, hasPlayers: boolean, context: DepartureContext): boolean {
    const world = this.#world,
      geography = this.#geography,
      distance = geography.distanceOutside(world.index, slotOf(root));
    if (geography.parentOf(slotOf(root)) >= 0) return false;
    if (distance <= 2 * geography.widths.slack) {
      if (!hasPlayers && world.tick % Math.ceil(BATCH_SECONDS / world.deltaSeconds) !== 0) return true;
      // The next region's viewers would miss them, since a hand-off takes the place of the ghost's last update.
      if (context.hasOneShots(slotOf(root))) return true;
    }
    // Its owner predicts it, and so must be sent it with no delay.
    return !hasPlayers && distance <= this.#viewRadius &&
      this.#roster.sessions.has(world.tryGet(root, Owner)?.player ?? 0);
  }

  /** What a player owns, and could see from the region that it goes to. */
  #belongingsOf({ id }: Session, to: number, playerRoots: BitSet): Entity[] {
    const world = this.#world, geography = this.#geography, found: Entity[] = [];
    world.query(Owner).eachBlock((block) => {
      const owners = block.read(Owner).player;
      for (const slot of block.slots) {
        if (owners[slot] !== id || geography.parentOf(slot) >= 0 || playerRoots.has(slot)) continue;
        const isNear = !geography.positions.members.has(slot) ||
          geography.distanceOutside(to, slot) <= this.#viewRadius;
        if (isNear) found.push(block.entity(slot));
      }
    });
    return found;
  }

  /** A player with no entity goes where its focus is. */
  #spectators(context: DepartureContext): HandOff[] {
    const world = this.#world, handOffs: HandOff[] = [];
    for (const session of this.#roster.sessions.values()) {
      const { entity, assignedFocus: focus } = session.viewer;
      if (focus === undefined || (entity !== undefined && world.isAlive(entity))) continue;
      const to = world.storage.entities.isAlive(focus) ? world.regionAt(slotOf(focus)) : world.index;
      if (to !== world.index && context.isReachable(to) && this.#isFree(session, world.tick, context)) {
        handOffs.push({ to, roots: [], spectator: session.id });
      }
    }
    return handOffs;
  }
}
