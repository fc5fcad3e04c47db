import { MAX_LEAD_SECONDS } from "../../shared/input/input_buffer.ts";
import type { Rates } from "./rules.ts";

/** How many sends ahead of its latest tick a thin client stamps its input, and so how many sends carry each frame. */
export const LEAD_SENDS = 2;

/**
 * The frame for a thin client's next input, or none if it is far enough ahead already. After a stall it answers many
 * ticks at once. With a frame for each it would stay that far ahead, where the sim may ignore it, and so do less work.
 */
export function nextFrame(lastFrame: number, tick: number, { tickRate, sendRate }: Rates): number | undefined {
  const ticksPerSend = tickRate / sendRate, lead = LEAD_SENDS * ticksPerSend;
  const frame = Math.max(tick + lead - ticksPerSend + 1, lastFrame + 1);
  return frame - tick <= lead + tickRate * MAX_LEAD_SECONDS / 4 ? frame : undefined;
}
