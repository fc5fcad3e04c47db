import type { FrameStamper } from "../input/input_manager.ts";
import type { TickRecord } from "./tick_record.ts";

/** What a simulated tick had that its state does not show. */
export type Happenings = Pick<TickRecord, "snapped" | "oneShots">;

/** A world that the client runs itself, and copies into the mirror. */
export interface Simulation {
  /** Runs as far as it should, given the frames that are stamped. If the mirror has moved, says what happened. */
  advance(input: FrameStamper): Happenings | undefined;
}
