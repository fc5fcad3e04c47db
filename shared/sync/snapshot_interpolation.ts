import type { StateSource, StateTarget, SyncStrategy } from "./strategy.ts";

/** The default: bit-packed `EntityUpdates`, which the client predicts ahead of and interpolates between. */
export class SnapshotInterpolationStrategy implements SyncStrategy<Uint8Array> {
  readonly name = "snapshot-interpolation";
  readonly carries = "entityUpdates";

  sendState(source: StateSource): void {
    source.sendEntityUpdates();
  }

  receiveState(packet: Uint8Array): Uint8Array {
    return packet;
  }

  handleStateUpdate(packet: Uint8Array, target: StateTarget): void {
    target.applyEntityUpdates(packet);
  }
}
