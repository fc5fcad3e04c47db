import { IntList } from "../../base/arrays.ts";
import { sameValue } from "../../base/values.ts";
import type { ComponentStore, Watcher } from "../../shared/ecs/component_store.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import type { DenseSnapshot } from "../../shared/snapshots/snapshot.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { Player } from "../api/player.ts";
import type { CarriedRow, PlayerSaves, SaveRecord, SavingPlayer, UserGrant } from "../players/player_saves.ts";
import { unpackComponent } from "../players/transfer.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import { emptyRecord, loadRecord } from "./load_record.ts";
import { hasTaken } from "./rows.ts";

type StoredValues = SaveRecord["components"];

interface UserState {
  readonly user: string;
  readonly playerId: number;
  /** The one that has the user's saved components, if any does. */
  entity: Entity | undefined;
  /** Their values while no entity has them. Otherwise only their names, each with null. It is replaced, never changed. */
  components: StoredValues;
  grants: number;
  skipped: readonly number[];
}

/** Is told of users as they come and go. A replay has none. */
export interface UserListener {
  entered(user: string): void;
  left(user: string, record: SaveRecord): void;
  handedOff(user: string, record: SaveRecord, region: string): CarriedRow;
  tookOver(user: string, row: CarriedRow | undefined): void;
}

/** The part of saves that is in the world, and that a replay repeats. */
export class SavedComponents implements PlayerSaves {
  listener: UserListener | undefined;
  readonly #host: HostedWorld;
  readonly #stores: readonly ComponentStore[];
  readonly #watchers: readonly Watcher[];
  readonly #byUser = new Map<string | undefined, UserState>();
  readonly #bySlot = new Map<number, UserState>();
  /** Those that have changed in ways that no watcher sees. */
  readonly #changed = new Set<UserState>();
  readonly #written = new IntList();
  /** As of the last cut. */
  #storageVersion = 0;

  constructor(host: HostedWorld) {
    const { world: { storage }, server } = this.#host = host;
    this.#stores = server.saves!.components.map((type) => storage.storeOf(type));
    this.#watchers = this.#stores.map((store) => store.watch());
    const { onDestroy } = storage;
    storage.onDestroy = (slot) => (this.#detach(this.#bySlot.get(slot)), onDestroy?.(slot));
  }

  enter(player: SavingPlayer, { tick, grants, skipped = [], components }: SaveRecord, isAll = false): void {
    const user = player.user!, shift = this.#host.world.tick - tick;
    const shifted = this.#stores.flatMap(({ component, layout }) => {
      const stored = components.get(component.name);
      const values = stored && storeValue(layout.root, unpackComponent(component, stored, shift).values) as object;
      return values === undefined ? [] : [[component.name, values] as const];
    });
    const state = { user, playerId: player.id, entity: undefined, components: new Map(shifted), grants, skipped };
    this.#byUser.set(user, state);
    const entity = this.#entityOf(player);
    if (isAll && entity !== undefined) {
      this.#host.world.remove(
        entity,
        ...this.#stores.map(({ component }) => component),
      );
    }
    this.#moveTo(state, entity);
    this.listener?.entered(user);
  }

  follow(player: SavingPlayer): void {
    const state = this.#stateOf(player), entity = this.#entityOf(player);
    if (state === undefined || state.entity === entity) return;
    if (entity !== undefined) this.#warnOfLoss(entity);
    this.#moveTo(state, entity);
  }

  leave(player: SavingPlayer): void {
    const state = this.#stateOf(player);
    if (state === undefined) return;
    this.#forget(state);
    this.listener?.left(state.user, this.#recordOf(state));
  }

  revoke(player: SavingPlayer): void {
    const state = this.#stateOf(player), entity = state?.entity;
    if (state) this.#forget(state);
    if (entity === undefined) return;
    const slot = slotOf(entity);
    for (const store of this.#stores) if (store.members.has(slot)) store.put(slot, store.layout.defaults);
  }

  grant(player: SavingPlayer, grant: UserGrant): boolean {
    const state = this.#stateOf(player), { number } = grant;
    if (state?.entity === undefined || hasTaken(state, grant)) return false;
    this.#host.roster.recorder?.grant(player.id, grant);
    const isGiven = this.#give(player as Player, state, grant);
    if (!isGiven && number <= state.grants) return false;
    state.skipped = isGiven ? state.skipped.filter((other) => other !== number) : [...state.skipped, number];
    state.grants = Math.max(state.grants, number);
    this.#changed.add(state);
    return isGiven;
  }

  save(player: SavingPlayer): SaveRecord | undefined {
    const state = this.#stateOf(player);
    return state && this.#recordOf(state);
  }

  restore(player: SavingPlayer, record: SaveRecord | undefined): void {
    const { server } = this.#host, { user } = player, entity = this.#entityOf(player);
    if (user === undefined) return;
    const { components, grants, skipped = [] } = loadRecord(server, record ?? emptyRecord(server.version));
    const state = { user, playerId: player.id, entity: undefined, components, grants, skipped };
    this.#byUser.set(user, state);
    if (entity !== undefined) this.#attach(state, entity);
  }

  handOff(player: SavingPlayer, region: string): CarriedRow | undefined {
    const state = this.#stateOf(player);
    if (state === undefined) return undefined;
    this.#forget(state);
    return this.listener?.handedOff(state.user, this.#recordOf(state), region);
  }

  takeOver({ user }: SavingPlayer, row: CarriedRow | undefined): void {
    if (user !== undefined) this.listener?.tookOver(user, row);
  }

  /** The users whose records have changed since the last call, each with whether only its position has. */
  takeChanged(): Map<string, boolean> {
    const written = this.#written, { position } = this.#host.server;
    const users = new Map<string, boolean>(Array.from(this.#changed, ({ user }) => [user, false]));
    this.#changed.clear();
    this.#watchers.forEach((watcher, index) => {
      const isPosition = this.#stores[index].component === position.component;
      written.length = 0;
      watcher.drainInto(written);
      for (let i = 0; i < written.length; i++) {
        const user = this.#bySlot.get(written.items[i])?.user;
        if (user !== undefined) users.set(user, isPosition && (users.get(user) ?? true));
      }
    });
    this.#storageVersion = this.#host.world.storage.version;
    return users;
  }

  /** Returns what reads a user's record out of a snapshot that has just been taken. That may be done later. */
  readerOf(user: string, snapshot: DenseSnapshot): () => SaveRecord {
    const state = this.#byUser.get(user)!, { entity } = state, record = this.#recordOf(state);
    if (entity === undefined) return () => record;
    return () => {
      const components = new Map(record.components), slot = slotOf(entity);
      for (const { component, layout: { root } } of this.#stores) {
        const { members, columns } = snapshot.stores.get(component)!;
        if ((members[slot >>> 5] & (1 << slot)) === 0) continue;
        components.set(component.name, storeValue(root, root.load(columns, slot)) as object);
      }
      return { ...record, components };
    };
  }

  /** A game may still have the object of a player who has left, and whose user is back. */
  #stateOf({ id, user }: SavingPlayer): UserState | undefined {
    const state = this.#byUser.get(user);
    return state?.playerId === id ? state : undefined;
  }

  /** Returns whether it has. If the handler throws, the saved components are as they were. */
  #give(player: Player, state: UserState, { type, values }: UserGrant): boolean {
    const { world, server, code, hooks, log } = this.#host, handler = code.backendHandlers.get(type);
    if (handler?.kind !== "grant") {
      if (!server.worlds.all.some((rule) => server.codeFor(rule).backendHandlers.get(type)?.kind === "grant")) {
        log.error({ user: state.user, type }, "a grant waits, since the server has no onGrant for it");
      }
      return false;
    }
    const before = this.#read(state.entity!, state.components), step = `the grant of ${type}`;
    const give = (): unknown => handler.handle(world, conformFields(handler.layouts[0], values), player);
    if (hooks.attempt(step, () => hooks.call(step, give))) return true;
    if (state.entity === undefined) state.components = before;
    else {
      for (const store of this.#stores) if (!before.has(store.component.name)) store.delete(slotOf(state.entity));
      this.#write(state.entity, before);
    }
    return false;
  }

  /** A new body's own values are only those that any body starts with. An older entity's, such as a cart's, are a loss. */
  #warnOfLoss(entity: Entity): void {
    const { world: { storage }, log } = this.#host, slot = slotOf(entity);
    if (!storage.aliveSince(slot, this.#storageVersion)) return;
    const lost = this.#stores.filter((store) =>
      store.members.has(slot) && !sameValue(store.read(slot), store.layout.defaults)
    );
    if (lost.length === 0) return;
    log.warn(
      { components: lost.map(({ component }) => component.name) },
      "control has put a user's saved components over an entity's own",
    );
  }

  #entityOf({ entity }: SavingPlayer): Entity | undefined {
    return entity !== undefined && this.#host.world.isAlive(entity) ? entity : undefined;
  }

  #recordOf({ components, grants, skipped }: UserState): SaveRecord {
    const { world: { tick }, server } = this.#host;
    return { gameVersion: server.version, tick, grants, ...skipped.length > 0 && { skipped }, components };
  }

  #moveTo(state: UserState, entity: Entity | undefined): void {
    const previous = state.entity;
    this.#detach(state);
    if (previous !== undefined) this.#host.world.remove(previous, ...this.#stores.map(({ component }) => component));
    if (entity === undefined) return;
    this.#detach(this.#bySlot.get(slotOf(entity)));
    this.#write(entity, state.components);
    this.#attach(state, entity);
  }

  #attach(state: UserState, entity: Entity): void {
    const slot = slotOf(entity);
    const had = this.#stores.filter(({ component, members }) =>
      members.has(slot) || state.components.has(component.name)
    );
    [state.entity, state.components] = [entity, new Map(had.map(({ component }) => [component.name, null]))];
    this.#bySlot.set(slot, state);
    this.#changed.add(state);
  }

  #detach(state: UserState | undefined): void {
    if (state?.entity === undefined) return;
    this.#bySlot.delete(slotOf(state.entity));
    [state.components, state.entity] = [this.#read(state.entity, state.components), undefined];
    this.#changed.add(state);
  }

  #forget(state: UserState): void {
    this.#detach(state);
    this.#byUser.delete(state.user);
    this.#changed.delete(state);
  }

  #read(entity: Entity, had: StoredValues): StoredValues {
    const components = new Map(had), slot = slotOf(entity);
    for (const store of this.#stores) {
      if (!store.members.has(slot)) continue;
      components.set(store.component.name, storeValue(store.layout.root, store.read(slot)) as object);
    }
    return components;
  }

  /** One that the user has never had stays as the game gave it. */
  #write(entity: Entity, components: StoredValues): void {
    const { world } = this.#host;
    for (const { component } of this.#stores) {
      const stored = components.get(component.name);
      if (stored === null) world.remove(entity, component);
      else if (stored) world.add(entity, unpackComponent(component, stored, 0));
    }
  }
}
