import { peek } from "../../../shared/ecs/authoritative_ecs.ts";
import { PlayerIds } from "../../../shared/input/control.ts";
import type { LeaseId } from "../../../shared/service/bus/registry.ts";
import type { ServiceContext } from "../../../shared/service/context.ts";
import type { RemoteClient } from "../../players/remote_client.ts";
import type { Session } from "../../players/session.ts";
import { hashColumns } from "../../regions/copied_stores.ts";
import { Departures } from "../../regions/departures.ts";
import { DueWrites } from "../../regions/due_writes.ts";
import type { BatchItem, CrossingPlayer, Cursors, Delivery, RegionBatch, RelayedEvent } from "../../regions/format.ts";
import { GhostWriter } from "../../regions/ghost_writer.ts";
import type { HostedRegion, RegionListener } from "../../regions/hosted_region.ts";
import {
  type Charter,
  type ItemKey,
  type PackedBatch,
  packPlain,
  type SavedRegion,
} from "../../regions/saved_region.ts";
import type { HostedWorld } from "../../world/hosted_world.ts";
import type { Checkpointer } from "../checkpoints/checkpointer.ts";
import { ClientPassing } from "./client_passing.ts";
import { JournalWriter } from "./journal_writer.ts";
import { PlayerRoutes } from "./player_routes.ts";
import { RegionLink } from "./region_link.ts";
import type { RegionMail } from "./region_mail.ts";
import type { Introduction } from "./region_start.ts";
import { RepeatFilter } from "./repeat_filter.ts";
import type { SharedTime } from "./shared_time.ts";

/** A region that is behind runs two ticks for each of its sim's. One that is this far behind skips them. */
const MAX_LAG_SECONDS = 1;
/** What waits for a region that is down. Past it, events and messages for that region are dropped, and that is logged. */
const MAX_OUTBOX_BYTES = 8 << 20;

/** What a region needs of its saves. */
interface RegionSaves {
  mayCross(user: string): boolean;
}

/** What a region needs of its sim. */
export interface RegionContext extends Pick<ServiceContext, "bus" | "clock"> {
  readonly time: SharedTime;
  /** Of the game: the latest whose entities this sim takes. */
  readonly latestVersion: number;
  /** It may be lost. With `isSilent`, the region may have gone to another sim. */
  send(mail: RegionMail, isSilent: boolean): void;
  /** Takes over a gateway's connection, in place of any client that this sim has under its number. */
  adoptClient(gatewayId: string, connection: number): RemoteClient;
}

/** One region's time on one sim. It runs the region in step with the others, and connects it to them. */
export class LeasedRegion implements RegionListener {
  readonly routes: PlayerRoutes;
  /** Whether the last tick's packets must not wait for the sim's next send. */
  wantsFlush = false;
  readonly #context: RegionContext;
  readonly #host: HostedWorld;
  readonly #region: HostedRegion;
  readonly #checkpointer: Checkpointer;
  readonly #charter: { -readonly [Key in keyof Charter]: Charter[Key] };
  readonly #saves: RegionSaves | undefined;
  readonly #firstTick: number;
  readonly #run: number;
  readonly #columnsHash: number;
  readonly #links = new Map<number, RegionLink>();
  readonly #ghostWriter: GhostWriter;
  readonly #departures: Departures;
  readonly #journal: JournalWriter;
  readonly #clients: ClientPassing;
  readonly #repeats: RepeatFilter;
  /** By receiver: the next batches. */
  readonly #posted = new Map<number, BatchItem[]>();
  readonly #eventKeys = new WeakMap<BatchItem, ItemKey>();
  readonly #forwarded: ItemKey[] = [];
  /** Of the components in `readOnGhosts`, when it was last sent. */
  #readCount = 0;
  /** The cursors in the checkpoints that are on their way. */
  #saving: { readonly tick: number; readonly cursors: Cursors }[] = [];
  /** By region: the highest ids that it has told of. */
  readonly #theirIds = new Map<number, Pick<Introduction, "lastId" | "lastPlayerId">>();

  constructor(
    context: RegionContext,
    host: HostedWorld,
    region: HostedRegion,
    saved: SavedRegion,
    lease: { readonly leaseId: LeaseId },
    checkpointer: Checkpointer,
    saves: RegionSaves | undefined,
  ) {
    const { world, geography, ghostTypes } = this.#region = region, { grid, index } = world;
    const { server: { game, maxViewRadius }, roster } = this.#host = host;
    [this.#context, this.#checkpointer, this.#firstTick, this.#run] = [
      context,
      checkpointer,
      saved.firstTick,
      host.epoch,
    ];
    this.#charter = { worldId: saved.worldId, originTick: saved.originTick, wasWhole: saved.wasWhole };
    this.#columnsHash = hashColumns(ghostTypes);
    for (const other of grid.names.keys()) {
      const [cursor, outbox] = [saved.cursors.get(other) ?? 0, saved.outboxes.get(other) ?? []];
      if (other !== index) {
        this.#links.set(other, new RegionLink(game.tickRate, grid.touch(index, other), cursor, outbox));
      }
    }
    this.routes = new PlayerRoutes(host, region, this.#links, context.bus);
    this.#ghostWriter = new GhostWriter(world, geography, ghostTypes, new DueWrites(world, host.server));
    this.#departures = new Departures(world, geography, roster, maxViewRadius);
    this.#saves = saves;
    this.#repeats = new RepeatFilter(saved.repeats);
    this.#journal = new JournalWriter(context, {
      get leaseId() {
        return lease.leaseId;
      },
      get savedTick() {
        return checkpointer.savedTick;
      },
    });
    this.#clients = new ClientPassing(
      roster,
      world,
      (to, playerId, fromClient) => context.send({ to: grid.names[to], from: index, playerId, fromClient }, false),
    );
    region.listener = this;
    checkpointer.hurry();
    host.afterSystems = () =>
      this.#ghostWriter.write((to) => this.#isOpen ? this.#links.get(to)!.demand(world.tick) : "nothing");
  }

  get isPassingClients(): boolean {
    return this.#clients.isUnderWay;
  }

  /** How many ticks to run now. */
  countDueTicks(): number {
    const { world } = this.#region, { tickCount } = this.#context.time, charter = this.#charter;
    // The registry's time has gone back, as when it is another machine's. The other regions follow.
    if ((world.tick - (tickCount - charter.originTick)) * world.deltaSeconds > MAX_LAG_SECONDS) {
      charter.originTick = tickCount - world.tick - 1;
    }
    const tick = tickCount - charter.originTick;
    if ((tick - world.tick) * world.deltaSeconds > MAX_LAG_SECONDS) {
      this.#checkpointer.excuse(tick - 1 - world.tick);
      this.#region.take({ kind: "skip", tick: tick - 1 });
    }
    return Math.min(2, tick - world.tick);
  }

  /** Runs the next tick of its world, with all that comes before and after. */
  tick(): void {
    const host = this.#host, { world } = this.#region, { tickRate, sendRate } = host.server.game;
    this.#deliver();
    for (const session of host.roster.sessions.values()) {
      session.awaitsRegion = session.connection?.flow.sequence === 0 && this.#departures.isFarOutside(session);
    }
    host.tick();
    this.wantsFlush = world.tick % (tickRate / sendRate) === 0;
    const handOffs = this.#departures.choose({
      isReachable: (to) => this.#isOpen && (this.#links.get(to)?.takesEntities(world.tick) ?? false),
      savedTick: this.#checkpointer.savedTick,
      isSaved: (user) => this.#saves?.mayCross(user) ?? true,
      hasOneShots: (slot) => this.#ghostWriter.hasOneShots(slot),
    });
    this.#region.take({ kind: "handOff", handOffs });
    this.#clients.expire();
    if (this.#isOpen) this.#send();
  }

  receive(mail: RegionMail): boolean {
    const { log } = this.#host, { world } = this.#region, link = this.#links.get(mail.from);
    if ("playerId" in mail) return this.#clients.receive(mail.playerId, mail.fromClient), false;
    const { sender, message } = mail, { ghosts } = message;
    if (link === undefined || sender.worldId !== this.#charter.worldId) {
      log.error({ region: mail.from }, "another region was stored with another world of this name, and is ignored");
      return false;
    }
    this.#charter.originTick = Math.min(this.#charter.originTick, sender.originTick);
    for (const name of sender.readOnGhosts) world.readOnGhosts.add(name);
    this.#theirIds.set(mail.from, sender);
    // While sims of two versions of the game run side by side, they may have no ghosts of each other's entities.
    const isForeign = ghosts && sender.columnsHash !== this.#columnsHash;
    return link.receive(isForeign ? { ...message, ghosts: { ...ghosts, entered: [], rows: [] } } : message, world.tick);
  }

  /** Nothing, until the charter is in a checkpoint. */
  introduce(asker: number): Introduction | undefined {
    const known = [this.#ownIds(), ...this.#theirIds.values()];
    if (!this.#isOpen) return undefined;
    return {
      ...{ ...this.#charter, knowsAsker: this.#theirIds.has(asker) || this.#links.get(asker)!.cursor > 0 },
      lastId: Math.max(...known.map(({ lastId }) => lastId)),
      lastPlayerId: Math.max(...known.map(({ lastPlayerId }) => lastPlayerId)),
    };
  }

  /** Whether the user has left, and is not yet known to be in the next region. */
  isCarrying(user: string): boolean {
    return this.#links.values().some((link) => link.isCarrying((player) => player.user === user));
  }

  /** For a checkpoint that is being taken. */
  save(): SavedRegion {
    const { world } = this.#region, cursors = this.#cursors();
    this.#saving = [...this.#saving.slice(-1), { tick: world.tick, cursors }];
    return {
      ...{ ...this.#charter, shape: world.grid.shape, firstTick: this.#firstTick, cursors },
      outboxes: new Map([...this.#links].flatMap(([to, { outbox }]) => outbox.length > 0 ? [[to, outbox]] : [])),
      repeats: this.#repeats.save(cursors),
    };
  }

  stop(): void {
    this.#journal.stop();
    this.#clients.expire(true);
  }

  post(to: number, item: BatchItem): void {
    const unsavedBytes = this.#links.get(to)!.outbox.reduce((sum, { bytes }) => sum + bytes.length, 0);
    if (item.kind !== "crossing" && unsavedBytes > MAX_OUTBOX_BYTES) {
      return this.#host.log.error(
        { region: this.#region.world.grid.names[to] },
        "a region is down, and what is sent to it is lost",
      );
    }
    if (!this.#posted.get(to)?.push(item)) this.#posted.set(to, [item]);
  }

  forwarded(event: RelayedEvent): void {
    this.#forwarded.push(this.#eventKeys.get(event)!);
  }

  mayLackEntities(): boolean {
    return this.routes.isUnsure;
  }

  entityCame(slot: number): void {
    this.#ghostWriter.admit(slot);
  }

  entityLeft(slot: number): void {
    this.#ghostWriter.release(slot);
    this.#host.stats.handOffs++;
  }

  playerLeft(id: number, client: RemoteClient | undefined, to: number): void {
    if (client) this.#clients.left(id, client, to);
    // The next region's first packet must not overtake this one's last.
    this.wantsFlush = true;
  }

  playerCame(session: Session, { connection }: CrossingPlayer): void {
    if (connection === undefined) return;
    const { roster, epoch, name } = this.#host,
      client = this.#context.adoptClient(connection.gatewayId, connection.number);
    client.entry.adopt(connection.number, epoch, name);
    roster.attach(session, client, connection);
    this.#clients.came(session.id);
  }

  goesOn(tick: number): boolean {
    return tick >= this.#firstTick;
  }

  /** Until its start is in a checkpoint, a crash would make it again under the same ids, so others are told nothing. */
  get #isOpen(): boolean {
    return this.#checkpointer.savedSerial > 0;
  }

  #cursors(): Cursors {
    return new Map([...this.#links].flatMap(([from, { cursor }]) => cursor > 0 ? [[from, cursor]] : []));
  }

  #ownIds(): Pick<Introduction, "lastId" | "lastPlayerId"> {
    const { world } = this.#region;
    return { lastId: world.lastNetworkId, lastPlayerId: peek(world, PlayerIds).last };
  }

  #deliver(): void {
    const deliveries: Delivery[] = [], { tick } = this.#region.world;
    for (const [from, link] of this.#isOpen ? this.#links : []) {
      for (const due of link.takeDue(tick, (batch) => this.#admit(from, batch))) deliveries.push({ from, ...due });
    }
    if (deliveries.length > 0) this.#region.take({ kind: "deliver", deliveries });
    for (const { players } of deliveries) if (players) this.routes.dismissReplaced(players);
  }

  /** What a later version has added would be lost here, so its batch waits until that version has this region. */
  #admit(from: number, { tick, items }: RegionBatch): RegionBatch | undefined {
    const isTakeable = (item: BatchItem): boolean =>
      item.kind !== "crossing" || (item.version <= this.#context.latestVersion &&
        this.#host.hooks.attempt("taking an entity from another region", () => this.#region.unpackEntities(item)));
    if (!items.every(isTakeable)) return undefined;
    items.forEach((item, index) => item.kind === "event" && this.#eventKeys.set(item, [from, tick, index]));
    return { tick, items: items.flatMap((item, index) => this.#repeats.filter(item, [from, tick, index]) ?? []) };
  }

  #send(): void {
    const { grid, index: from, tick } = this.#region.world, links = this.#links, ids = this.#ownIds();
    const batches = new Map(Array.from(this.#posted, ([to, items]) => [to, packBatch({ tick, items }, to)]));
    this.#posted.clear();
    for (const [to, batch] of batches) links.get(to)!.outbox.push(batch);
    const forwarded = this.#forwarded.splice(0);
    const record = batches.size > 0 ? { tick, batches, cursors: this.#cursors(), forwarded, ...ids } : undefined;
    const saved = this.#saving.findLast((one) => one.tick <= this.#checkpointer.savedTick);
    const { worldId, originTick } = this.#charter;
    this.routes.update();
    this.#region.world.noteLentColumns();
    const { readOnGhosts } = this.#region.world, hasReadMore = readOnGhosts.size > this.#readCount;
    this.#readCount = readOnGhosts.size;
    const mails: [RegionMail, isSilent: boolean][] = [];
    for (const [to, link] of links) {
      if (saved) link.savedCursor = saved.cursors.get(to) ?? 0;
      if (hasReadMore) link.owesMessage = true;
      // The first region lets players in, so it must know who is in already.
      const news = { tick, run: this.#run, ghosts: this.#ghostWriter.takeUpdate(to), isUrgent: to === 0 };
      const message = link.compose(news, () => this.routes.listed);
      if (message === undefined) continue;
      // After a loss, or a new start on either side, comes a full update.
      const read = hasReadMore || message.ghosts?.isFull ? [...readOnGhosts] : [];
      const sender = { worldId, originTick, columnsHash: this.#columnsHash, readOnGhosts: read, ...ids };
      mails.push([{ to: grid.names[to], from, sender, message }, !link.isUp(tick)]);
    }
    this.#journal.write(record, () => mails.forEach((mail) => this.#context.send(...mail)));
  }
}

function packBatch(batch: RegionBatch, region: number): PackedBatch {
  const players = batch.items.flatMap((item) => item.kind === "crossing" ? item.players : []).map((
    { saved: { id, secret, guest: { name, user }, crossings } },
  ) => ({ id, name, user, secret, region, crossingCount: crossings!.count }));
  return { tick: batch.tick, bytes: packPlain(batch), players };
}
