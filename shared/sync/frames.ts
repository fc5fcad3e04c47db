import type { StateSending, StateSource } from "./strategy.ts";

/** The sim's half of `FrameSyncStrategy`. */
export class ConfirmedFrames implements StateSending {
  readonly name = "frame-sync";
  readonly carries = "frames";

  sendState(source: StateSource): void {
    source.send(source.takeFrame());
  }
}
