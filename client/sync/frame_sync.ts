import { Listeners, throwLater } from "../../base/listeners.ts";
import { describeValue } from "../../base/values.ts";
import { type ConfirmedFrame, decodeFrame } from "../../proto/frame.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { peek } from "../../shared/ecs/authoritative_ecs.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import type { Resource } from "../../shared/ecs/resource.ts";
import type { ReadonlyWorld, World } from "../../shared/ecs/world.ts";
import { checksumOf } from "../../shared/snapshots/checksum.ts";
import { ConfirmedFrames } from "../../shared/sync/frames.ts";
import type { StateTarget, SyncStrategy } from "../../shared/sync/strategy.ts";
import type { Receiver } from "../confirmed/receiver.ts";
import type { Desync } from "./confirmed_world.ts";
import { FrameSimulation, type SimulationSettings } from "./frame_simulation.ts";

const MAX_INPUT_DELAY_FRAMES = 240;

/** What a `FrameSyncStrategy` is made with. */
export interface FrameSyncOptions {
  /**
   * Default `"lockstep"`: the view shows confirmed frames alone, so input is delayed by the round trip. With
   * `"rollback"` it runs ahead, and goes back when another player's input proves it wrong.
   */
  readonly mode?: "lockstep" | "rollback";
  /** With rollback: each frame of delay to the player's own input is one fewer to guess. Default 0. */
  readonly inputDelayFrames?: number;
  /** Rolls each confirmed frame back and runs it again, and tells `onError` which system then differs. It is slow. */
  readonly syncTest?: boolean;
  /** Default: a warning on the console. */
  onDesync?(desync: Desync): void;
  /** Told of what a shared system or hook throws. Default: the first is thrown, uncaught. */
  onError?(error: unknown): void;
}

/** Only inputs travel, and the client simulates the game, which must have `frameSync`. Make one for each client. */
export class FrameSyncStrategy extends ConfirmedFrames implements SyncStrategy<ConfirmedFrame> {
  readonly #settings: SimulationSettings;
  #simulation: FrameSimulation | undefined;

  constructor(options: FrameSyncOptions = {}) {
    super();
    const { mode = "lockstep", inputDelayFrames = 0, syncTest = false } = options;
    if (mode !== "lockstep" && mode !== "rollback") {
      throw new TypeError(`mode must be "lockstep" or "rollback", not ${describeValue(mode)}`);
    }
    if (!(Number.isInteger(inputDelayFrames) && inputDelayFrames >= 0 && inputDelayFrames <= MAX_INPUT_DELAY_FRAMES)) {
      const given = describeValue(inputDelayFrames);
      throw new RangeError(`inputDelayFrames must be a whole number from 0 to ${MAX_INPUT_DELAY_FRAMES}, not ${given}`);
    }
    let errorCount = 0;
    const [desyncs, errors] = [new Listeners<[Desync]>(), new Listeners<[unknown]>()];
    desyncs.add(options.onDesync ?? ((desync) => console.warn("This client had parted from the referee:", desync)));
    errors.add(options.onError ?? ((error) => errorCount++ === 0 && throwLater(error)));
    this.#settings = {
      ...{ rollback: mode === "rollback", inputDelayFrames, syncTest },
      onDesync: (desync) => desyncs.emit(desync),
      onError: (error) => errors.emit(error),
    };
  }

  /** The whole world as of the latest confirmed frame. Its handles are the sim's, and mean nothing in the view. */
  get world(): ReadonlyWorld {
    return this.#confirmed as World;
  }

  /** That world's. It equals `checksumOf` the sim's on the same tick. */
  get checksum(): number {
    return checksumOf(this.#confirmed);
  }

  /** A resource of that world, to read. */
  resource<Value>(resource: Resource<Value>): Readonly<Value> {
    // To create it there would be to differ from the referee.
    return peek(this.#confirmed, resource);
  }

  receiveState(bytes: Uint8Array): ConfirmedFrame {
    return decodeFrame(bytes);
  }

  handleStateUpdate(frame: ConfirmedFrame, target: StateTarget): void {
    const receiver = target as Receiver;
    if (receiver.afterGap !== (frame.start !== undefined)) throw new MalformedError("a snapshot is out of place");
    this.#simulation =
      (receiver.simulation ??= new FrameSimulation(receiver, frame.start!, this.#settings)) as FrameSimulation;
    this.#simulation.take(frame);
  }

  get #confirmed(): Ecs {
    if (this.#simulation === undefined) throw new Error("This strategy has no world yet: connect with it first");
    return this.#simulation.confirmed.ecs;
  }
}
