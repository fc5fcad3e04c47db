import { describeValue } from "../../base/values.ts";
import { inflate } from "../../proto/deflate.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { unpack } from "../../proto/msgpack.ts";
import { CompressedStates, type SendingHooks } from "../../shared/sync/compressed_states.ts";
import type { StateTarget, SyncStrategy, ViewState } from "../../shared/sync/strategy.ts";
import { applyViewState } from "./view_state.ts";

const DEFAULT_MAX_INFLATED_BYTES = 16 * 1024 * 1024;

/** What a `StateCompressionStrategy` is made with. */
export interface StateCompressionOptions extends SendingHooks {
  /** Default `"state-compression"`. With another compressor, another name lets a server offer both. */
  readonly name?: string;
  /** A state that inflates to more ends the connection. Default 16 MiB. */
  readonly maxInflatedBytes?: number;
  /** The inverse of `onCompressState`. It should give up at `maxBytes`. */
  onDecompressState?(bytes: Uint8Array, maxBytes: number): Uint8Array;
  /** May look at a state, or return another to be applied in its place. */
  onReceiveState?(state: ViewState): ViewState | void;
}

/** Sends each tick's `ViewState` as compressed MessagePack. It is for tools and other languages, which need no schema. */
export class StateCompressionStrategy extends CompressedStates implements SyncStrategy<ViewState> {
  readonly #options: StateCompressionOptions;
  readonly #maxBytes: number;

  constructor(options: StateCompressionOptions = {}) {
    super(options);
    this.#options = options;
    this.#maxBytes = options.maxInflatedBytes ?? DEFAULT_MAX_INFLATED_BYTES;
    if (!Number.isInteger(this.#maxBytes) || this.#maxBytes < 1) {
      throw new RangeError(`maxInflatedBytes must be a whole number from 1 up, not ${describeValue(this.#maxBytes)}`);
    }
  }

  receiveState(bytes: Uint8Array): ViewState {
    const { onDecompressState = inflate, onReceiveState } = this.#options;
    const packed = onDecompressState(bytes, this.#maxBytes);
    if (packed.length > this.#maxBytes) throw new MalformedError(`it inflates to over ${this.#maxBytes} bytes`);
    const state = unpack(packed) as ViewState;
    return onReceiveState?.(state) ?? state;
  }

  handleStateUpdate(state: ViewState, target: StateTarget): void {
    applyViewState(state, target);
  }
}
