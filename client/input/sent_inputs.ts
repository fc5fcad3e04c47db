import type { ValueCodec } from "../../proto/fields/value_codec.ts";
import { encodeInputFrames, type InputFrame, MAX_INPUT_FRAMES } from "../../proto/input_frames.ts";
import { InputBuffer, type StampedInput } from "../../shared/input/input_buffer.ts";
import type { Controls, InputRules } from "../../shared/input/input_rules.ts";

export interface SentInput extends InputFrame, StampedInput {
  /** False for one that only says that the client is still there. */
  readonly isChange: boolean;
}

/** The inputs that the confirmed state does not show yet: to send again, and to replay. */
export class SentInputs {
  appliedFrame = 0;
  /** How many changes did not apply on their frame. */
  lateCount = 0;
  /** What the sim's systems were given on the confirmed tick. */
  appliedControls: Controls;
  readonly #codec: ValueCodec;
  readonly #rules: InputRules;
  readonly #unapplied: SentInput[] = [];

  #arrivedFrame = 0;
  #lastLateFrame = 0;

  constructor(codec: ValueCodec, rules: InputRules) {
    this.#codec = codec;
    this.#rules = rules;
    this.appliedControls = rules.layout.defaults;
  }

  get full(): boolean {
    return this.#unapplied.length >= MAX_INPUT_FRAMES;
  }

  add(input: SentInput): void {
    this.#unapplied.push(input);
  }

  /** Those that have not arrived, packed, and the last one's frame. */
  encode(): [frame: number, bytes: Uint8Array] {
    const last = this.#unapplied.at(-1);
    const due = this.#unapplied.filter((input) =>
      input.frame > this.#arrivedFrame && (input.isChange || input === last)
    );
    return due.length > 0 ? encodeInputFrames(this.#codec, due) : [this.#arrivedFrame, new Uint8Array()];
  }

  /** Forgets every input, and returns the controls of those after `appliedFrame`. Another world's frames start anew. */
  restart(appliedFrame = 0, isSameWorld: boolean): Controls[] {
    const missed = this.#unapplied.splice(0).filter(({ frame }) => frame > appliedFrame);
    this.appliedFrame = this.#arrivedFrame = this.#lastLateFrame = isSameWorld ? appliedFrame : 0;
    return missed.map(({ controls }) => controls);
  }

  noteArrival(frame: number): void {
    this.#arrivedFrame = Math.max(this.#arrivedFrame, frame);
  }

  /**
   * Takes what a tick says was the last input to apply, if it says. Returns whether a change was due by then that did
   * not apply on its frame. After a gap in the ticks, one that has applied gets the benefit of the doubt.
   */
  confirm(tick: number, appliedFrame = this.appliedFrame, afterGap: boolean): boolean {
    let late = false;
    for (const { frame, isChange } of this.#unapplied) {
      if (frame > tick) break;
      if (!isChange || (frame <= appliedFrame && (frame === tick || afterGap))) continue;
      late = true;
      if (frame > this.#lastLateFrame) this.lateCount++;
      this.#lastLateFrame = Math.max(this.#lastLateFrame, frame);
    }
    this.appliedControls = this.#rules.held(this.appliedControls);
    while (this.#unapplied[0]?.frame <= appliedFrame) {
      const { controls } = this.#unapplied.shift()!;
      this.appliedControls = this.#rules.merged(this.appliedControls, controls) ?? controls;
    }
    this.noteArrival(this.appliedFrame = appliedFrame);
    return late;
  }

  /** The sim's buffer as of the confirmed tick, if all that is on its way arrives before the next. */
  asBuffer(): InputBuffer {
    const buffer = new InputBuffer(this.#rules, this.appliedControls);
    buffer.waiting.push(...this.#unapplied);
    return buffer;
  }
}
