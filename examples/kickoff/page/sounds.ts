import { Ball, Match } from "../components.ts";
import type { KickoffClient } from "./hud.ts";

let context: AudioContext | undefined;

export function playSounds(client: KickoffClient): void {
  client.onOneShot(Ball, "hits", (_ball, strength) => tone(90 + 120 * strength, 0.4 * strength, 0, 0.15));
  let phase = "";
  client.onChange(Match, (_entity, match) => {
    if (match.phase === "goal" && phase !== "goal") {
      [392, 494, 587, 784].forEach((hertz, i) => tone(hertz, 0.2, i / 10, 0.4));
    }
    phase = match.phase;
  });
}

function tone(frequency: number, volume: number, afterSeconds: number, seconds: number): void {
  // A browser allows no sound before the first click or key.
  if (!navigator.userActivation.hasBeenActive) return;
  context ??= new AudioContext();
  const start = context.currentTime + afterSeconds, gain = new GainNode(context);
  const oscillator = new OscillatorNode(context, { type: "triangle", frequency });
  gain.gain.setValueAtTime(volume, start).exponentialRampToValueAtTime(0.001, start + seconds);
  oscillator.connect(gain).connect(context.destination);
  oscillator.start(start);
  oscillator.stop(start + seconds);
}
