import { type Entity, Nameplate, system, Transform } from "sightline";
import { defineServer } from "sightline/server";
import { readRecording } from "../../../bench/recording.ts";
import { game, Playhead } from "./game.ts";

const recording = readRecording(Deno.env.get("RECORDING")!);
const walkers = new Map<string, Entity>();

/** Plays the recording once, a frame a tick, from when a viewer joins. */
const play = system("play", (world) => {
  const viewer = world.query(Playhead).first();
  if (viewer === undefined) return;
  const samples = recording[++world.get(viewer, Playhead).frame] ?? [];
  const listed = new Set(samples.map(({ id }) => id));
  for (const [id, walker] of walkers) if (!listed.has(id) && walkers.delete(id)) world.despawn(walker);
  for (const { id, x, y, z, yaw } of samples) {
    if (!walkers.has(id)) walkers.set(id, world.spawn(Nameplate({ text: id })));
    world.add(walkers.get(id)!, Transform({ position: { x, y, z }, yaw }));
  }
});

export default defineServer(game, {
  systems: [play],
  viewRadius: 4096,
  onJoin: (world) => world.spawn(Transform(), Playhead()),
});
