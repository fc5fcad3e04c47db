import { component, t } from "sightline";
import { TEAMS } from "./pitch.ts";

export const TICK_RATE = 60;
export const FULL_BOOST = 240;

/** Each player, and each bot. One with no `Car` is watching. */
export const Driver = component("Driver", { name: t.string({ maxBytes: 64 }), isBot: t.bool(), isReady: t.bool() });

/** Saved for each user. */
export const Career = component("Career", { wins: t.uint32() });

export const Car = component("Car", {
  team: t.enum(TEAMS),
  seat: t.uint8(),
  boost: t.uint8({ default: FULL_BOOST }),
  isBoosting: t.bool(),
});

/** Each of its `hits` is how hard, from 0 to 1. */
export const Ball = component("Ball", { hits: t.oneShots(t.float32({ step: 1 / 4, min: 0, max: 1 })) });

/** One entity in each room has it. */
export const Match = component("Match", {
  phase: t.enum(["warmup", "play", "goal", "over"]),
  score: t.struct({ blue: t.uint8(), orange: t.uint8() }),
  /** Cars are held until then. As a tick, it lets each client start its own car without waiting to be told. */
  kickoffTick: t.tick(),
  secondsLeft: t.uint16(),
  lastScorer: t.enum(TEAMS),
});
