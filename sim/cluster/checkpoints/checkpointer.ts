import { runSteps, type Steps } from "../../../base/steps.ts";
import { delay } from "../../../shared/clock.ts";
import type { LeaseId } from "../../../shared/service/bus/registry.ts";
import type { ServiceContext } from "../../../shared/service/context.ts";
import type { Log } from "../../../shared/service/log.ts";
import type { Server } from "../../api/server.ts";
import type { WorldRule } from "../../api/world_rules.ts";
import type { EncodedCheckpoint } from "./format.ts";
import { runInSlices } from "./slices.ts";

/** However many are wanted at once. */
const MIN_INTERVAL_SECONDS = 0.1;
/** A world whose checkpoint is this late is not being saved. */
const OVERDUE_SECONDS = 10;

/** What a checkpointer needs of its world. */
export interface SavedWorld {
  readonly world: { readonly tick: number };
  readonly server: Pick<Server, "game" | "version" | "checkpointSeconds">;
  readonly rule: Pick<WorldRule, "persistent">;
  readonly log: Pick<Log, "error">;
  readonly stats: { checkpointBytes: number };
}

/** Its epoch may change. */
interface HeldLease {
  readonly leaseId: LeaseId;
}

/** As `CheckpointWriter.take`. */
type CheckpointSource = (isFinal: boolean) => Steps<EncodedCheckpoint>;

/** Saves one world now and then, one checkpoint at a time. They are numbered from 1. */
export class Checkpointer {
  /** The latest that is known to be in the registry. */
  savedSerial = 0;
  /** Whether the next must never expire, though its world is not persistent. */
  mustLast: () => boolean = () => false;
  readonly #context: ServiceContext;
  readonly #host: SavedWorld;
  readonly #lease: HeldLease;
  readonly #take: CheckpointSource;
  #serial = 0;
  #wantedSerial = 1;
  #lastTick = -Infinity;
  /** So that worlds that start together do not all save on one tick. */
  readonly #phase: number;
  #isBusy = false;
  /** That of the latest checkpoint in the registry, or else the one at which the world started here. */
  savedTick: number;
  /** Ticks since then that the world did not run. */
  #skippedTicks = 0;
  #failure: unknown;

  constructor(context: ServiceContext, host: SavedWorld, lease: HeldLease, phase: number, take: CheckpointSource) {
    this.#context = context;
    this.#host = host;
    this.#lease = lease;
    this.#phase = phase;
    this.#take = take;
    this.savedTick = host.world.tick;
  }

  /** How much play a crash would lose now. */
  get ageSeconds(): number {
    const { world, server } = this.#host;
    return Math.max(0, world.tick - this.savedTick - this.#skippedTicks) / server.game.tickRate;
  }

  get isOverdue(): boolean {
    return this.ageSeconds > this.#host.server.checkpointSeconds + OVERDUE_SECONDS;
  }

  /** For a region that skips ticks. No play is lost with those. */
  excuse(tickCount: number): void {
    this.#skippedTicks += tickCount;
    this.hurry();
  }

  /** Asks for one as soon as may be, and returns the number of the first that will have the world as it is now. */
  hurry(): number {
    return this.#wantedSerial = this.#serial + 1;
  }

  /** Call it after each tick. If it begins one, it returns whether that comes to be saved. */
  saveIfDue(): Promise<boolean> | undefined {
    const { world: { tick }, server: { checkpointSeconds, game: { tickRate } } } = this.#host;
    if ((tick + this.#phase) % Math.ceil(checkpointSeconds * tickRate) === 0) this.hurry();
    if (this.isOverdue) {
      const err = this.#failure ?? new Error("Its checkpoint is still on its way");
      this.#host.log.error({ err }, "the world is not being saved");
    }
    const isDue = this.#wantedSerial > this.savedSerial && tick - this.#lastTick >= MIN_INTERVAL_SECONDS * tickRate;
    if (!isDue || this.#isBusy) return undefined;
    [this.#isBusy, this.#lastTick] = [true, tick];
    return this.save(false).finally(() => this.#isBusy = false);
  }

  /** It never rejects. */
  async save(isFinal: boolean): Promise<boolean> {
    const [{ bus, clock }, host, serial] = [this.#context, this.#host, ++this.#serial];
    const { tick } = host.world, skippedTicks = this.#skippedTicks;
    let checkpoint: EncodedCheckpoint;
    try {
      const steps = this.#take(isFinal);
      // The tick that has just run is sent first.
      checkpoint = isFinal ? runSteps(steps) : await delay(clock, 0).then(() => runInSlices(clock, steps));
    } catch (error) {
      host.log.error({ err: this.#failure = error }, "the world cannot be saved");
      // Until its next turn, since it would only fail again.
      this.#wantedSerial = this.savedSerial;
      return false;
    }
    const startMs = clock.now();
    const { bytes, isIncrement } = checkpoint;
    const write = {
      ...{ bytes, serial, version: host.server.version, persistent: host.rule.persistent || this.mustLast() },
      ...isIncrement && { follows: serial - 1 },
    };
    const isSaved = await bus.registry.save(this.#lease.leaseId, write).catch((error) => {
      // Only a write that fails while the bus works is news.
      if (bus.steadyMs > clock.now() - startMs) {
        host.log.error({ err: error }, "Redis did not take the world's checkpoint");
      }
      this.#failure = error;
      return false;
    });
    if (!isSaved) return false;
    checkpoint.confirm();
    [this.savedTick, this.#failure] = [Math.max(this.savedTick, tick), undefined];
    this.#skippedTicks -= skippedTicks;
    host.stats.checkpointBytes += bytes.length;
    this.savedSerial = Math.max(this.savedSerial, serial);
    return true;
  }
}
