import { inflate } from "../../proto/deflate.ts";
import { type ConfirmedFrame, decodeSteps, type FrameStart } from "../../proto/frame.ts";
import { MalformedError } from "../../proto/malformed.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { schemaOf } from "../../shared/game.ts";
import { checksumOf } from "../../shared/snapshots/checksum.ts";
import { decodeSnapshot } from "../../shared/snapshots/decode.ts";
import { saveDense } from "../../shared/snapshots/dense.ts";
import { differenceOf } from "../../shared/snapshots/difference.ts";
import { updateStateFromSnapshot } from "../../shared/snapshots/snapshots.ts";
import type { Receiver } from "../confirmed/receiver.ts";
import { FrameWorld, type FrameWorldOptions, type Happening } from "./frame_world.ts";

const MAX_SNAPSHOT_BYTES = 256 * 1024 * 1024;

/** Where a client's world had parted from the referee's. By the time it is told, the client has been healed. */
export interface Desync {
  /** The frame whose checksum differed. The rest is as of the referee's snapshot, a round trip later. */
  readonly tick: number;
  /** The first that differs, by its handle in the strategy's `world`, unless it is something of the world's own. */
  readonly entity: Entity | undefined;
  /** As in a `Difference`, such as `Unit.health`. It is `unknown` if the two had met again, or frames were lost. */
  readonly path: string;
  readonly ours: unknown;
  readonly referee: unknown;
}

/** The world as of the latest confirmed frame. Nothing is ever guessed in it, so a wrong checksum is a true desync. */
export class ConfirmedWorld extends FrameWorld {
  readonly #receiver: Receiver;
  readonly #onDesync: (desync: Desync) => void;
  #started = false;
  #desyncTick: number | undefined;

  constructor(receiver: Receiver, options: FrameWorldOptions, onDesync: (desync: Desync) => void) {
    super(receiver.game, options);
    this.#receiver = receiver;
    this.#onDesync = onDesync;
  }

  take({ steps, checksum, start }: ConfirmedFrame): readonly Happening[] {
    const receiver = this.#receiver;
    const follows = this.#started && receiver.tick === this.ecs.tick + 1;
    const happenings = follows ? this.run(decodeSteps(schemaOf(receiver.game).input, steps)) : [];
    if (follows && checksum !== undefined && this.#desyncTick === undefined) {
      const matched = checksumOf(this.ecs) === checksum;
      receiver.noteCheck(matched);
      if (!matched) this.#desyncTick = receiver.tick;
    }
    if (start) this.#restart(start, follows);
    // It runs on meanwhile, so that it has the same frame as the snapshot to compare.
    else if (this.#desyncTick !== undefined) receiver.requestFullSync();
    return happenings;
  }

  #restart({ snapshot }: FrameStart, comparable: boolean): void {
    const { game } = this.#receiver;
    const loaded = decodeSnapshot(inflate(snapshot, MAX_SNAPSHOT_BYTES), {
      components: [...game.components, game.input],
    });
    if (loaded.tick !== this.#receiver.tick) throw new MalformedError("a snapshot is of another frame");
    const tick = this.#desyncTick;
    const ours = tick !== undefined && comparable ? saveDense(this.ecs, 0, undefined) : undefined;
    updateStateFromSnapshot(this.ecs, loaded);
    [this.#started, this.#desyncTick] = [true, undefined];
    if (tick === undefined) return;
    const difference = ours && differenceOf(ours, saveDense(this.ecs, 0, undefined));
    const { entity, path = "unknown", first, second } = difference ?? {};
    this.#onDesync({ tick, entity, path, ours: first, referee: second });
  }
}
