import { membersOf } from "../../base/arrays.ts";
import { toPackable } from "../../proto/plain_data.ts";
import { type ComponentType, type ComponentValue, definitionOf } from "../../shared/ecs/component.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { emitNamed } from "../../shared/ecs/events.ts";
import { NetworkId } from "../../shared/ecs/network_id.ts";
import { schemaOf } from "../../shared/game.ts";
import { DistantPlayers } from "../api/player.ts";
import { LOGGED_IN_ELSEWHERE } from "../players/admission.ts";
import type { RemoteClient } from "../players/remote_client.ts";
import type { Session } from "../players/session.ts";
import { packComponents, unpackComponents, withReferences } from "../players/transfer.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import type { AddressedEvent, RegionEcs } from "../world/region_ecs.ts";
import { Broadcasts } from "./broadcasts.ts";
import { ghostTypesOf, LOCAL_TYPES } from "./copied_stores.ts";
import { packPlayer, unpackPlayer } from "./crossing_players.ts";
import { handleOf, toHandles, toIds } from "./entity_ids.ts";
import type { BatchItem, Crossing, CrossingPlayer, Delivery, HandOff, RegionStep, RelayedEvent } from "./format.ts";
import { Geography } from "./geography.ts";
import { Ghosts } from "./ghosts.ts";
import { entryOf, PlayerDirectory } from "./player_directory.ts";

/** An event that is ahead of its entity, as after a crash, goes to and fro, a hop a tick, for up to this long. */
const MAX_HOP_SECONDS = 30;

/** What a region tells whoever connects it to the others. In a replay there is nobody. */
export interface RegionListener {
  /** Puts an item in this tick's batch for a region. */
  post(to: number, item: BatchItem): void;
  forwarded(event: RelayedEvent): void;
  /** Whether some that it was given may be yet to come, since it has missed messages or gone back. */
  mayLackEntities(): boolean;
  entityCame(slot: number): void;
  entityLeft(slot: number): void;
  playerLeft(id: number, client: RemoteClient | undefined, to: number): void;
  /** For a player whose client can go on just as it was. */
  playerCame(session: Session, player: CrossingPlayer): void;
  /** Whether a player who crossed on that tick can have been sent nothing since, but by this timeline. */
  goesOn(tick: number): boolean;
}

/** The part of a region that a replay repeats: what comes across its borders, and what leaves. */
export class HostedRegion {
  readonly world: RegionEcs;
  readonly geography: Geography;
  readonly ghostTypes: ReadonlyMap<string, ComponentType>;
  readonly directory: PlayerDirectory;
  listener: RegionListener | undefined;
  /** Told of each step before it is taken. */
  onStep: ((step: RegionStep) => void) | undefined;
  readonly #host: HostedWorld;
  readonly #broadcasts: Broadcasts;
  #ghosts!: Ghosts;

  /** Call it before any of the game's code runs, and `begin` once the world has its first state. */
  constructor(host: HostedWorld) {
    const { server, storedTypes, messages } = this.#host = host, world = this.world = host.world as RegionEcs;
    this.geography = new Geography(world, server);
    this.ghostTypes = ghostTypesOf(storedTypes);
    this.directory = new PlayerDirectory(world.index, server.game.tickRate);
    this.#broadcasts = new Broadcasts(
      world,
      messages,
      this.geography,
      (to, message) => this.listener?.post(to, message),
    );
    world.provide(DistantPlayers, () => this.directory.all());
  }

  /** As for `RegionEcs.reindex`. */
  begin(renumbers = false): void {
    this.world.reindex(renumbers);
    this.#ghosts = new Ghosts(this.world, this.geography, this.#host.tracker, this.ghostTypes);
    this.#host.beforeStep = () => this.#ghosts.expire();
  }

  take(step: RegionStep): void {
    this.onStep?.(step);
    if (step.kind === "skip") this.#host.skipTo(step.tick);
    else if (step.kind === "deliver") this.#deliver(step.deliveries);
    else this.#endTick(step.handOffs);
  }

  /** Throws if this version of the game cannot take them. */
  unpackEntities({ entities, version }: Crossing): ComponentValue[][] {
    const host = this.#host, isForeign = version !== host.server.version;
    const stored = entities.map(({ components }) => isForeign ? structuredClone(components) : components);
    if (isForeign) {
      const byId = new Map(stored.map((components, i) => [entities[i].id as Entity, components]));
      host.server.hooks.migrate?.({ gameVersion: version, entities: byId, resources: new Map() });
    }
    return stored.map((components) => unpackComponents(host, components, 0, isForeign));
  }

  /** For a region that has gone back to its checkpoint: lets go again of what it had handed off since. */
  forget({ entities, players }: Crossing, to: number): void {
    const { world } = this;
    const bodies = players.flatMap(({ saved }) => this.#dropStale(saved.id, saved.crossings!.count, to) ?? []);
    for (const { id, epoch } of entities) {
      const slot = slotOf(handleOf(world, id, to));
      if (world.identityAt(slot).epoch >= epoch) continue;
      this.#ghosts.makeAbsent(slot, to);
      world.setIdentity(slot, { epoch });
    }
    // The entity that a player had then, if it has changed to another since.
    for (const body of bodies) if (world.isOwn(slotOf(body))) world.despawn(body);
  }

  /** Lets go of a player of whom another region has a later copy, and returns its entity. */
  #dropStale(id: number, crossingCount: number, region: number): Entity | undefined {
    const { roster, saves } = this.#host, session = roster.sessions.get(id);
    if (session === undefined || session.crossingCount >= crossingCount) return undefined;
    saves?.handOff(session, this.world.grid.names[region]);
    roster.release(session)?.redirect({ cause: "unknown" });
    return session.entity;
  }

  #deliver(deliveries: readonly Delivery[]): void {
    const ghosts = this.#ghosts, { world } = this;
    // Only a region that has lost its journal has any.
    const bodies = deliveries.flatMap(({ players }) => [...players?.entries.values() ?? []]).flatMap((entry) =>
      entry && entry.region !== world.index ? this.#dropStale(entry.id, entry.crossingCount, entry.region) ?? [] : []
    );
    for (const { from, ghosts: update } of deliveries) if (update) ghosts.write(from, update);
    for (const { from, batches } of deliveries) {
      for (const { tick, items } of batches) {
        this.#broadcasts.take(from, tick, items.filter((item) => item.kind === "message"));
        for (const item of items) {
          if (item.kind === "crossing") this.#admit(item, from, tick);
          else if (item.kind === "event") this.#takeEvent(item, from);
        }
      }
    }
    for (const { from, players } of deliveries) if (players) this.directory.update(from, players);
    for (const body of bodies) if (world.isOwn(slotOf(body))) world.despawn(body);
    ghosts.settle();
  }

  #admit(crossing: Crossing, from: number, tick: number): void {
    const { world, listener } = this, host = this.#host, toHandle = toHandles(world, crossing.whereabouts, from);
    this.unpackEntities(crossing).forEach((components, i) => {
      const { id, epoch } = crossing.entities[i], entity = handleOf(world, id, world.index), slot = slotOf(entity);
      this.#ghosts.promote(slot, epoch);
      this.#ghosts.keepOnly(slot, new Set(components.map(({ component }) => component)));
      for (const { component, values } of components) {
        // To the tracker, a write of that is a death and a spawn.
        if (component === NetworkId && world.storage.toNetworkId(entity) === values.id) continue;
        world.storage.storeOf(component).put(slot, withReferences(definitionOf(component).layout, values, toHandle));
      }
    });
    for (const { id } of crossing.entities) listener?.entityCame(world.slotWithId(id));
    const goesOn = crossing.schemaHash === schemaOf(host.server.game).hash && (listener?.goesOn(tick) ?? true);
    for (const player of crossing.players) {
      const { id, guest: { user } } = player.saved;
      this.#dropStale(id, Infinity, world.index);
      const rival = host.roster.ofUser(user);
      if (rival) host.roster.leave(rival, "kicked", LOGGED_IN_ELSEWHERE.code, LOGGED_IN_ELSEWHERE.reason);
      const session = unpackPlayer(host, player, toHandle, goesOn);
      if (!goesOn) continue;
      this.#broadcasts.catchUp(session.messages, player.heard);
      listener?.playerCame(session, player);
    }
  }

  #takeEvent(event: RelayedEvent, from: number): void {
    const { world } = this, { name, entities, payload, whereabouts, hops } = event;
    const target = world.withId(payload[entities[0]] as number);
    // Its entity has died.
    if (target === undefined && !this.listener?.mayLackEntities()) return;
    if (target !== undefined && world.isOwn(slotOf(target))) {
      return emitNamed(world.eventLog, name, renameEntities(event, toHandles(world, whereabouts, from)));
    }
    const to = target === undefined ? from : world.regionAt(slotOf(target));
    if (hops * world.deltaSeconds >= MAX_HOP_SECONDS) {
      return this.#host.log.error({ event: name }, "an event could not find its entity's region");
    }
    this.listener?.forwarded(event);
    this.listener?.post(to, { ...event, hops: hops + 1 });
  }

  #endTick(handOffs: readonly HandOff[]): void {
    const { world, geography } = this, { hooks } = this.#host;
    this.#broadcasts.endTick();
    if (handOffs.length > 0) {
      const own = membersOf(geography.parents.members).filter((slot) => world.isOwn(slot));
      const children = Map.groupBy(own, (slot) => geography.parentOf(slot));
      for (const handOff of handOffs) hooks.attempt("a hand-off", () => this.#handOff(handOff, children));
    }
    for (const event of world.addressedEvents.splice(0)) {
      hooks.attempt(`sending the event ${event.name}`, () => this.#sendEvent(event));
    }
    this.directory.expire(world.tick);
  }

  /** Throws, having changed nothing, if an entity has a component that the next region could not make again. */
  #handOff({ to, roots, spectator }: HandOff, children: ReadonlyMap<number, readonly number[]>): void {
    const { world, listener } = this, host = this.#host, { server: { game, version }, roster } = host;
    const slots = new Set(roots.filter((root) => world.isAlive(root as Entity)).map((root) => slotOf(root as Entity)));
    // The loop also visits what it adds.
    for (const slot of slots) children.get(slot)?.forEach((child) => slots.add(child));
    const whereabouts = new Map<number, number>(), toId = toIds(world, whereabouts);
    const entities = Array.from(slots, (slot) => {
      const { id, epoch } = world.identityAt(slot);
      const components = packComponents(host, world.storage.entities.at(slot), toId, LOCAL_TYPES);
      return { id, epoch: epoch + 1, components: components as Crossing["entities"][0]["components"] };
    });
    const isAboard = ({ id, entity }: Session): boolean =>
      id === spectator || (entity !== undefined && slots.has(slotOf(entity)) && world.isAlive(entity));
    const players = [...roster.sessions.values()].filter(isAboard).map((session) => {
      const [player, client] = packPlayer(host, session, to, toId, () => this.#broadcasts.heardBy(session.messages));
      this.directory.noteDeparture(entryOf(session, to), world.tick);
      listener?.playerLeft(session.id, client, to);
      return player;
    });
    [...slots].forEach((slot, i) => {
      listener?.entityLeft(slot);
      this.#ghosts.demote(slot, to, entities[i].epoch);
    });
    listener?.post(to, { kind: "crossing", version, schemaHash: schemaOf(game).hash, entities, players, whereabouts });
  }

  /** Throws if the payload is not plain data, even where this region has the entity, so that it shows at once. */
  #sendEvent(event: AddressedEvent): void {
    const { world } = this, { name, entities, payload } = event, target = payload[entities[0]] as Entity;
    toPackable(payload);
    const to = world.storage.entities.isAlive(target) ? world.regionAt(slotOf(target)) : world.index;
    if (to === world.index) return emitNamed(world.eventLog, name, payload);
    const whereabouts = new Map<number, number>(),
      sent = structuredClone(renameEntities(event, toIds(world, whereabouts)));
    this.listener?.post(to, { kind: "event", name, entities, payload: sent, whereabouts, hops: 0 });
  }
}

function renameEntities(
  { entities, payload }: AddressedEvent,
  rename: (entity: Entity) => Entity | null,
): Record<string, unknown> {
  const renamed = entities.filter((key) => typeof payload[key] === "number").map((
    key,
  ) => [key, rename(payload[key] as Entity)]);
  return { ...payload, ...Object.fromEntries(renamed) };
}
