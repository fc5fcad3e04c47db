import { CloseCode, type Closure } from "../../proto/close_code.ts";
import type { Locator } from "../../shared/service/bus/locator.ts";
import { type ClaimedLease, LEASE_MS, type Parting, type SetAside } from "../../shared/service/bus/registry.ts";
import type { SimLinks } from "../../shared/service/bus/sim_links.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { WorldSetup } from "../api/world_setup.ts";
import { Advertiser } from "./advertiser.ts";
import { progressOf, type SavesProgress } from "./checkpoints/format.ts";
import { Lease } from "./lease.ts";
import { type ClusterContext, LeasedWorld, type LeasedWorldContext, type WorldGrant } from "./leased_world.ts";
import { Listings } from "./listings.ts";
import { type CompletedMove, MoveJournal } from "./move_journal.ts";
import { decodeMoveMessage, sendToSim, sendToWorld } from "./move_messages.ts";
import type { MoveMessage } from "./moves.ts";
import type { FoundWorld, WakeResult } from "./saves.ts";

/** A world that would not start is left alone for this long. */
const BROKEN_MS = 10_000;

/** Why a world will not run, for its clients. `error` is what the game's `onStart` threw. */
export interface Refusal extends Closure {
  readonly error?: unknown;
  /** Whether it is this one world's trouble, so that another of its kind would do. */
  readonly isOwn?: boolean;
}

/** `absent`: it has no checkpoint, and was not to be made. `busy`: not here, or not now, so ask again. */
export type OpenResult = LeasedWorld | Refusal | "absent" | "busy";

export interface OpenOptions {
  /** Whether to make it if it has no checkpoint: not at all, within its kind's limit, or whatever the limit. */
  readonly create: "never" | "withinLimit" | "always";
  readonly knownEpoch?: number;
  /** Whether to start one that has a checkpoint even past its kind's limit. */
  readonly isUnlimited?: boolean;
  /** What to make it with. Default: its kind's default params. */
  readonly setup?: WorldSetup;
  /** Asked before it is started within the limit. Returns why the one who wants it may not start it. */
  readonly forbid?: () => Refusal | undefined;
}

/** The worlds that one sim has, and how it comes by more. */
export class LeasedWorlds {
  readonly held = new Map<string, LeasedWorld>();
  readonly advertiser: Advertiser;
  readonly listings: Listings;
  readonly #context: LeasedWorldContext;
  readonly #onEnd: () => void;
  readonly #opening = new Map<string, Promise<OpenResult>>();
  readonly #broken = new Map<string, Refusal & { readonly untilMs: number; saves?: SavesProgress }>();

  /** `onEnd` is called after each world's end. */
  constructor(
    context: ClusterContext & Pick<LeasedWorldContext, "seats">,
    locator: Locator,
    sims: SimLinks,
    onEnd: () => void,
  ) {
    this.#context = {
      ...context,
      journal: new MoveJournal(
        context,
        () => this.advertiser.peers,
        (simId, message) => sendToSim(sims, simId, message),
      ),
      send: (message) => sendToWorld(context.server, locator, sims, message),
      reserve: (world) => this.#reserve(world),
      allowsIncrements: () => this.advertiser.allReadIncrements,
    };
    this.#onEnd = onEnd;
    this.advertiser = new Advertiser(context, this.held, () => [...this.broken, ...this.unsaved]);
    this.listings = new Listings(context);
  }

  get isDraining(): boolean {
    return this.advertiser.isDraining;
  }

  /** The worlds that it has lately been unable to start. */
  get broken(): string[] {
    return [...this.#broken].filter(([, { untilMs }]) => untilMs > this.#context.clock.now()).map(([name]) => name);
  }

  /** The worlds whose checkpoints are overdue. */
  get unsaved(): string[] {
    return [...this.held].filter(([, { checkpointer }]) => checkpointer.isOverdue).map(([name]) => name);
  }

  /** The server must have a rule for the world. It never rejects. */
  async open(name: string, options: OpenOptions): Promise<OpenResult> {
    const { bus, clock } = this.#context;
    while (this.#opening.has(name)) await this.#opening.get(name);
    const leased = this.held.get(name);
    if (leased) return leased.isRunning ? leased : "busy";
    for (const [other, { untilMs }] of this.#broken) if (untilMs <= clock.now()) this.#broken.delete(other);
    if (this.#broken.has(name)) return this.#broken.get(name)!;
    // After an outage, a world's last holder gets a lease's length in which to take it again.
    if (this.isDraining || bus.steadyMs < LEASE_MS || this.advertiser.wasForgotten) return "busy";
    const opening = this.#claim(name, options).catch((): OpenResult => "busy").finally(() =>
      this.#opening.delete(name)
    );
    this.#opening.set(name, opening);
    return await opening;
  }

  /** For a user's record, which the world may have. That is no new use of the world, so no limit applies. */
  async wake(name: string): Promise<WakeResult> {
    const rule = this.#context.server.worlds.ruleFor(name);
    const opened = rule
      ? await this.open(name, { create: rule.onDemand ? "never" : "always", isUnlimited: true })
      : "absent";
    if (opened instanceof LeasedWorld) return "running";
    if (typeof opened === "string") return opened;
    return opened.code === CloseCode.Unavailable ? "busy" : { saves: this.#broken.get(name)?.saves };
  }

  /** Call it several times in each lease's length. */
  keepUp(): void {
    for (const leased of this.held.values()) void leased.keepUp();
    this.listings.renew();
    this.#context.journal.keepUp();
  }

  /** Takes what another sim, or this one, says of a move. Throws a `MalformedError`. */
  receiveMove(bytes: Uint8Array): void {
    const message = decodeMoveMessage(bytes);
    if ("journal" in message) this.#context.journal.receive(message);
    else if (this.#context.server.worlds.ruleFor(message.to)) void this.#deliver(message);
  }

  /** Takes no more worlds, and ends each that it has. */
  async drain(end: (leased: LeasedWorld) => Promise<void>): Promise<void> {
    this.advertiser.isDraining = this.listings.isDraining = true;
    this.listings.renew();
    await Promise.allSettled([this.advertiser.advertise(), ...this.#opening.values()]);
    await Promise.all(Array.from(this.held.values(), end));
  }

  async #deliver(message: MoveMessage): Promise<void> {
    const { kind, id, from, to } = message;
    if (kind === "settled" && !this.held.has(to)) return;
    // Only a running world can refuse a move, since its source must know that no earlier copy of it will be taken.
    const result = await this.open(
      to,
      message.kind === "transfer" ? { create: "always", setup: message.group?.setup } : { create: "never" },
    );
    if (result instanceof LeasedWorld && result.isRunning) result.moves.receive(message);
    // A world with no checkpoint has nothing to send again.
    else if (result === "absent" && kind !== "settled") this.#context.send({ kind: "settled", id, from: to, to: from });
  }

  /** For a move. Makes room for a world, on whichever sim, and resolves to why it cannot start, if it cannot. */
  async #reserve(name: string): Promise<string | undefined> {
    const { bus, server } = this.#context;
    if (this.advertiser.isFailing(name)) return "it does not start, or is not being saved";
    if (this.held.has(name)) return undefined;
    const { holder, setAside } = await bus.registry.leaseOf({ game: server.game.name, world: name });
    if (setAside?.isFinal && this.#heeds(setAside)) return "it hung a sim, and is set aside";
    const rule = server.worlds.ruleFor(name)!;
    if (holder !== undefined || !rule.onDemand) return undefined;
    return (await this.#checkRunning(name, rule) ?? await this.#checkStored(name, rule, rule.maxStoredWorlds))?.reason;
  }

  async #claim(name: string, options: OpenOptions): Promise<OpenResult> {
    const context = this.#context, { create, knownEpoch = 0, setup, forbid } = options;
    const { id: holder, bus: { registry }, clock, server, latestVersion } = context;
    const [world, rule] = [{ game: server.game.name, world: name }, server.worlds.ruleFor(name)!];
    const { setAside } = await registry.leaseOf(world);
    if (setAside && this.#heeds(setAside)) {
      return setAside.isFinal ? this.#noteBroken(name, "the world hung a sim, and is set aside", true) : "busy";
    }
    const askedAtMs = clock.now();
    const claimed = await registry.claim(world, holder, latestVersion, knownEpoch);
    if (claimed === undefined) return "busy";
    const lease = new Lease(context, { ...world, holder, epoch: claimed.epoch }, askedAtMs);
    let isLimited = false;
    const giveUp = async (
      result: OpenResult,
      parting: Parting = claimed.checkpoint ? "kept" : "discarded",
    ): Promise<OpenResult> => {
      if (isLimited) this.listings.cancel(name, rule);
      await registry.release(lease.leaseId, parting).catch(() => {});
      return result;
    };
    const found = context.saves && await lease.keepDuring(context.saves.findWorld(name, claimed.checkpoint));
    if (found && "code" in found) {
      const { code, reason, cause } = found;
      return await giveUp(code === CloseCode.ServerError ? this.#noteBroken(name, reason, true, cause) : found);
    }
    const grant: ClaimedLease & FoundWorld = { ...claimed, ...found }, storedEpoch = grant.head?.epoch ?? 0;
    // A registry that is this process's own counts its epochs from when the process began.
    if (storedEpoch > grant.epoch) {
      await giveUp("busy");
      return await this.#claim(name, { ...options, knownEpoch: storedEpoch });
    }
    const isNew = grant.checkpoint === undefined;
    // It may be new only because the registry has just been emptied, with the world running on another sim.
    if (claimed.checkpoint === undefined || context.journal.isNeeded) await this.advertiser.advertise();
    if (this.advertiser.wasForgotten) return await giveUp("busy");
    const lostMoves = context.journal.isNeeded ? await this.#findLostMoves(name, grant) : [];
    const hasPlayers = lostMoves.some(({ to }) => to === name);
    if (isNew && create === "never" && !hasPlayers) return await giveUp("absent");
    // A world that was cut off, or handed over, is running already as far as its players know.
    isLimited = create !== "always" && !options.isUnlimited && !hasPlayers && (isNew || rule.persistent) &&
      rule.onDemand;
    const refusal = (isLimited ? forbid?.() ?? await this.#checkRunning(name, rule) : undefined) ??
      await this.#checkStored(name, rule, isLimited && isNew ? rule.maxStoredWorlds : Infinity);
    if (refusal || this.isDraining) return await giveUp(refusal ?? "busy");
    const region = rule.grid && await lease.keepDuring(context.regions!.prepare(name, rule, !isNew)).catch(() => {});
    if (rule.grid && !region) return await giveUp("busy");
    const promised = lostMoves.find(({ to, group }) => to === name && group)?.group?.setup;
    const result = await this.#start(lease, { ...grant, ...region && { region } }, lostMoves, promised ?? setup);
    if (result instanceof LeasedWorld) return result;
    if (isNew && rule.persistent) await registry.uncountStored(world, rule.pattern);
    return await giveUp(result, isNew ? "discarded" : "pinned");
  }

  async #findLostMoves(world: string, { checkpoint }: ClaimedLease): Promise<CompletedMove[]> {
    const { journal } = this.#context;
    if (checkpoint === undefined) return await journal.ask({ world, savedAt: { epoch: 0, tick: 0 }, outgoing: [] });
    // One that does not open is reported when the world starts.
    return await Promise.try(() => {
      const { epoch, tick = Number.MAX_VALUE, moves } = progressOf(checkpoint);
      return journal.ask({ world, savedAt: { epoch, tick }, outgoing: [...moves.outgoing.keys()] });
    }).catch(() => []);
  }

  /** Another version of the game may not hang, whether it is a later one or one to go back to. */
  #heeds({ version: hung }: SetAside): boolean {
    const { latestVersion, server: { version } } = this.#context;
    return hung === version || hung > latestVersion;
  }

  async #checkRunning(name: string, rule: WorldRule): Promise<Refusal | undefined> {
    const unlisted = this.advertiser.unlistedWorlds.filter((world) =>
      this.#context.server.worlds.ruleFor(world) === rule
    );
    const limit = Math.max(0, rule.maxWorlds - unlisted.length);
    if (unlisted.includes(name) || await this.listings.reserve(name, rule, limit)) return undefined;
    return {
      code: CloseCode.Unavailable,
      reason: `all ${rule.maxWorlds} worlds of the kind ${rule.pattern} are running`,
    };
  }

  async #checkStored(world: string, rule: WorldRule, limit: number): Promise<Refusal | undefined> {
    const { bus: { registry }, server: { game } } = this.#context;
    const { pattern, persistent, onDemand } = rule;
    if (!persistent || !onDemand || await registry.countStored({ game: game.name, world }, pattern, limit)) {
      return undefined;
    }
    return { code: CloseCode.Unavailable, reason: `${limit} worlds of the kind ${pattern} are stored already` };
  }

  async #start(
    lease: Lease,
    grant: WorldGrant,
    lostMoves: readonly CompletedMove[],
    setup: WorldSetup | undefined,
  ): Promise<LeasedWorld | Refusal> {
    const { log } = this.#context;
    const { game, world, epoch } = lease.leaseId;
    try {
      const leased: LeasedWorld = await LeasedWorld.open(this.#context, lease, grant, lostMoves, setup, () => {
        this.held.delete(world);
        this.listings.remove(leased);
        this.#onEnd();
      });
      this.held.set(world, leased);
      this.listings.add(leased);
      log.info({ game, world, epoch, tick: leased.host.world.tick }, "hosting a world");
      return leased;
    } catch (err) {
      if (!grant.checkpoint) return { ...this.#noteBroken(world, "the game's onStart failed", false, err), error: err };
      const progress = await Promise.try(progressOf, grant.checkpoint).catch(() => undefined);
      return this.#noteBroken(world, "the world's checkpoint does not load", true, err, progress?.saves);
    }
  }

  #noteBroken(world: string, reason: string, isOwn: boolean, err?: unknown, saves?: SavesProgress): Refusal {
    const { log, clock } = this.#context;
    log.error({ world, err }, isOwn && err ? `${reason}, and is kept as it is` : reason);
    const refusal = { code: CloseCode.ServerError, reason: `${reason}: see the sim's log`, isOwn };
    this.#broken.set(world, { ...refusal, saves, untilMs: clock.now() + BROKEN_MS });
    return refusal;
  }
}
