import { sameBytes } from "../../base/arrays.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { ValueCodec } from "../../proto/fields/value_codec.ts";
import { encodeSteps } from "../../proto/frame.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { schemaOf } from "../../shared/game.ts";
import type { InputBuffer } from "../../shared/input/input_buffer.ts";
import { restoreDense, saveDense } from "../../shared/snapshots/dense.ts";
import type { DenseSnapshot } from "../../shared/snapshots/snapshot.ts";
import type { Receiver } from "../confirmed/receiver.ts";
import { FrameWorld, type FrameWorldOptions, type Happening } from "./frame_world.ts";

/**
 * Runs ahead of the confirmed world, on this player's input and the guess that the others hold theirs. Going back is a
 * copy of the confirmed world, so no frame needs saving.
 */
export class RollbackWorld extends FrameWorld {
  /** Whether it has to start again from the confirmed world. That waits for its next frame, so a burst costs one. */
  isWrong = true;
  readonly #playerId: number;
  readonly #codec: ValueCodec;
  readonly #fromMirror: EntityMap;
  /** By frame: the steps that it ran with. */
  readonly #guesses = new Map<number, Uint8Array>();
  #spare: DenseSnapshot | undefined;

  constructor({ game, playerId, mirror }: Receiver, options: FrameWorldOptions) {
    super(game, options);
    this.#playerId = playerId;
    this.#codec = schemaOf(game).input;
    this.#fromMirror = (entity) => this.fromNetworkId(mirror.world.storage.toNetworkId(entity)!);
  }

  confirm(frame: number, steps: Uint8Array): void {
    const guess = this.#guesses.get(frame);
    this.#guesses.delete(frame);
    this.isWrong ||= guess === undefined || !sameBytes(guess, steps);
  }

  /** `inputs` is the player's buffer as of the confirmed world's frame. */
  runTo(
    last: number,
    confirmed: Ecs,
    inputs: InputBuffer,
    note: (frame: number, happenings: readonly Happening[]) => void,
  ): void {
    if (this.isWrong) {
      restoreDense(this.ecs, this.#spare = saveDense(confirmed, 0, this.#spare));
      this.#guesses.clear();
      this.isWrong = false;
    }
    for (let frame = confirmed.tick + 1; frame <= last; frame++) {
      const controls = inputs.advance(frame, []);
      if (frame <= this.ecs.tick) continue;
      const happenings = this.run([], () => {
        const step = this.steps.stepFor(this.#playerId, this.#codec.mapEntities(controls, this.#fromMirror));
        this.#guesses.set(frame, encodeSteps(this.#codec, step ? [step] : []));
        return step;
      });
      note(frame, happenings);
    }
  }
}
