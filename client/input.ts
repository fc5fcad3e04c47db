import { sameBytes } from "../proto/arrays.ts";
import { MAX_CONTROLS_BYTES } from "../proto/client_message.ts";
import type { EntityMap } from "../proto/fields/entity.ts";
import type { ValueCodec } from "../proto/fields/value_codec.ts";
import type { Controls } from "../shared/input_buffer.ts";

/** The player's controls, and the frame for which they were last stamped. A frame gets at most one change. */
export class StampedInput {
  controls: Controls;
  frame = 0;
  /** The controls as stamped for `frame`. */
  stamped: Uint8Array;
  #encoded: Uint8Array;
  readonly #codec: ValueCodec;
  readonly #toNetworkId: EntityMap;

  constructor(codec: ValueCodec, toNetworkId: EntityMap) {
    this.#codec = codec;
    this.#toNetworkId = toNetworkId;
    this.controls = codec.layout.defaults;
    this.stamped = this.#encoded = codec.encode(this.controls);
  }

  /** Whether the controls differ, on the wire, from those last stamped. */
  get changed(): boolean {
    return !sameBytes(this.#encoded, this.stamped);
  }

  set(changes: object): void {
    const controls = this.#codec.layout.merge(this.controls, changes);
    const encoded = this.#codec.encode(controls, this.#toNetworkId);
    if (encoded.length > MAX_CONTROLS_BYTES) {
      throw new RangeError(`The controls would take ${encoded.length} bytes, and the limit is ${MAX_CONTROLS_BYTES}`);
    }
    this.#encoded = encoded;
    this.controls = controls;
  }

  /** Stamps a change for `frame`, unless there is none or that frame is taken. Returns whether it did. */
  stamp(frame: number): boolean {
    if (frame <= this.frame || !this.changed) return false;
    this.frame = frame;
    this.stamped = this.#encoded;
    return true;
  }
}
