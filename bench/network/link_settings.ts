export const DEVICE = "lossy", NEAR_ADDRESS = "10.77.0.1", FAR_ADDRESS = "10.77.0.2";

/** The arrays are shared with the link's thread. */
export interface LinkSettings {
  /** Each way, as is the loss. */
  readonly delayMs: number;
  readonly loss: Float64Array;
  /** Whole IP packets, lost ones included, by the port that sent them. */
  readonly bytesByPort: Uint32Array;
}
