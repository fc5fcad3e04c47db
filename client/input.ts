import { sameBytes } from "../proto/arrays.ts";
import { BitWriter } from "../proto/bit_stream.ts";
import type { Layout } from "../proto/fields/layout.ts";
import { ValueCodec } from "../proto/fields/value_codec.ts";
import type { Controls } from "../shared/input_buffer.ts";

/** The player's controls, and the frame for which they were last stamped. A frame gets at most one change. */
export class StampedInput {
  controls: Controls;
  frame = 0;
  /** The controls as stamped for `frame`. */
  stamped: Uint8Array;
  #encoded: Uint8Array;
  readonly #layout: Layout;
  readonly #codec: ValueCodec;
  readonly #writer = new BitWriter();

  constructor(layout: Layout) {
    this.#layout = layout;
    this.#codec = new ValueCodec(layout);
    this.controls = layout.defaults;
    this.stamped = this.#encoded = this.#encode(layout.defaults);
  }

  /** Whether the controls differ, on the wire, from those last stamped. */
  get changed(): boolean {
    return !sameBytes(this.#encoded, this.stamped);
  }

  set(changes: object): void {
    const controls = this.#layout.merge(this.controls, changes);
    this.#encoded = this.#encode(controls);
    this.controls = controls;
  }

  /** Stamps a change for `frame`, unless there is none or that frame is taken. Returns whether it did. */
  stamp(frame: number): boolean {
    if (frame <= this.frame || !this.changed) return false;
    this.frame = frame;
    this.stamped = this.#encoded;
    return true;
  }

  #encode(controls: Controls): Uint8Array {
    this.#writer.rewind();
    this.#codec.write(this.#writer, controls);
    return this.#writer.toBytes();
  }
}
