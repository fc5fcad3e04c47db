import type { Arrival } from "../../proto/packet.ts";
import { Delays } from "./delays.ts";
import { SteeredClock } from "./steered_clock.ts";

const MAX_BEHIND_MS = 250;
/** Jumping back freezes the player, so it is put off for longer. */
const MAX_AHEAD_MS = 500;
/** For timers that fire late, at both ends. */
const MIN_MARGIN_MS = 8;
const ROUND_TRIP_WEIGHT = 1 / 8;

/**
 * Runs ahead of the sim by just enough for input to arrive in time. Frame F is stamped as it reads F - 1, and may
 * then wait for others to be sent with it.
 *
 * The sim says when each frame came. With when it was sent, that gives the delay, whatever this clock read at the time.
 * Steering by that, and not by how early the frame was, means that corrections in flight cannot make it oscillate.
 */
export class PredictedClock extends SteeredClock {
  roundTripMs = 0;
  readonly delays = new Delays();
  readonly #periodMs: number;
  readonly #waitMs: number;
  /** Frames whose arrival is still to be told, oldest first. */
  readonly #sent: { frame: number; atMs: number }[] = [];
  #measured = false;

  constructor(periodMs: number, framesPerSend: number) {
    super(periodMs, MAX_BEHIND_MS, MAX_AHEAD_MS);
    this.#periodMs = periodMs;
    this.#waitMs = (framesPerSend - 1) * periodMs;
  }

  /** Starts from the first tick to arrive, and a guess that errs on the long side. */
  start(nowMs: number, tick: number, roundTripMs: number): void {
    this.roundTripMs = roundTripMs;
    this.#allowFor(nowMs, tick * this.#periodMs - nowMs + roundTripMs + this.#periodMs / 2);
  }

  noteSent(nowMs: number, frame: number): void {
    if (frame > (this.#sent.at(-1)?.frame ?? 0)) this.#sent.push({ frame, atMs: nowMs });
  }

  /** `tick` is the one after which the sim sent word of it. */
  noteArrival(nowMs: number, tick: number, { frame, time }: Arrival): void {
    const told = this.#sent.splice(0, this.#sent.findLastIndex((sent) => sent.frame <= frame) + 1).at(-1);
    if (told?.frame !== frame) return;
    const roundTripMs = Math.max(0, nowMs - told.atMs - (tick - time) * this.#periodMs);
    this.roundTripMs += (roundTripMs - this.roundTripMs) * (this.#measured ? ROUND_TRIP_WEIGHT : 1);
    this.delays.add(nowMs, time * this.#periodMs - told.atMs);
    // One sample says nothing of jitter, so the guess stands until there are more.
    if (this.#measured) this.#allowFor(nowMs, this.delays.highMs + this.delays.jitterMs);
    this.#measured = true;
  }

  #allowFor(nowMs: number, delayMs: number): void {
    this.steer(nowMs, this.#periodMs - this.#waitMs - delayMs - MIN_MARGIN_MS);
  }
}
