import { component, Nameplate, t, Transform } from "sightline";
import {
  checksumOf,
  createStateSnapshot,
  createWorld,
  decodeSnapshot,
  encodeSnapshot,
  updateStateFromSnapshot,
} from "sightline/snapshots";
import { median } from "./measure.ts";

const ENTITIES = 10_000;
const Unit = component("Unit", { hp: t.uint8(), model: t.uint16() });

function medianMs(count: number, action: () => unknown, between = () => {}) {
  return median(
    Array.from({ length: count }, () => {
      between();
      const startMs = performance.now();
      action();
      return performance.now() - startMs;
    }).slice(count / 2),
  );
}

/** What it costs to save and restore a world of units that have a Transform, two numbers and a name. */
export function snapshot(quick: boolean): Record<string, number> {
  const world = createWorld();
  const spawn = () =>
    world.spawn(
      Transform({ yaw: world.random() }),
      Unit({ hp: 9 }),
      Nameplate({ text: `unit ${world.random()}`.slice(0, 12) }),
    );
  for (let i = 0; i < ENTITIES; i++) spawn();
  let [saved, spare] = [createStateSnapshot(world), createStateSnapshot(world)];
  const expected = checksumOf(world);
  // Between a save and its restore, everything moves and ten units are replaced.
  const play = () => {
    world.query(Transform).eachBlock((block) => {
      const { x } = block.write(Transform).position;
      for (const slot of block.slots) x[slot]++;
    });
    for (let i = 0; i < 10; i++) (world.despawn(world.query().first()!), spawn());
  };
  const saveRestoreMs = medianMs(quick ? 300 : 3000, () => {
    updateStateFromSnapshot(world, saved);
    [saved, spare] = [createStateSnapshot(world, spare), saved];
  }, play);
  if (checksumOf(world) !== expected) throw new Error("The world was not restored");
  const bytes = encodeSnapshot(saved);
  return {
    saveRestoreMs,
    encodeMs: medianMs(quick ? 6 : 30, () => encodeSnapshot(saved)),
    decodeMs: medianMs(quick ? 6 : 30, () => decodeSnapshot(bytes, { components: [Transform, Unit, Nameplate] })),
    storedKb: bytes.length / 1000,
  };
}
