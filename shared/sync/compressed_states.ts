import { deflate } from "../../proto/deflate.ts";
import { pack } from "../../proto/msgpack.ts";
import type { StateSending, StateSource, ViewState } from "./strategy.ts";

/** The hooks of a `StateCompressionStrategy` that the sim calls. */
export interface SendingHooks {
  /** May look at a state, or return another to be sent in its place. */
  onSendState?(state: ViewState, playerId: number): ViewState | void;
  /** Given MessagePack. Default: deflate. */
  onCompressState?(bytes: Uint8Array): Uint8Array;
}

/** The sim's half of `StateCompressionStrategy`. */
export class CompressedStates implements StateSending {
  readonly name: string;
  readonly #hooks: SendingHooks;

  constructor(options: SendingHooks & { readonly name?: string } = {}) {
    this.name = options.name ?? "state-compression";
    this.#hooks = options;
  }

  sendState(source: StateSource): void {
    const { onSendState, onCompressState = deflate } = this.#hooks;
    const state = source.takeViewState();
    source.send(onCompressState(pack(onSendState?.(state, source.playerId) ?? state)));
  }
}
