import { component, Nameplate, t, Transform } from "sightline";
import {
  checksumOf,
  createStateSnapshot,
  createWorld,
  decodeSnapshot,
  encodeSnapshot,
  updateStateFromSnapshot,
} from "sightline/snapshots";
import { seededRandom } from "../shared/random.ts";
import { randomOrder, startWar } from "../tests/support/war.ts";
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

/** What the busiest of eight clients receives, once it has joined, while each gives two orders a second. */
async function frameSyncBytesPerSecond(soldiers: number, quick: boolean) {
  const [war, random, seconds] = [await startWar({ soldiers }), seededRandom(1), quick ? 3 : 20];
  const clients = [];
  for (let i = 0; i < 8; i++) clients.push((await war.enlist(`p${i}`, {}, { delayMs: 10 * i })).client);
  const before = clients.map(({ stats }) => stats.bytesReceived);
  for (let frame = 0; frame < 30 * seconds; frame++) {
    clients[frame % 15]?.input.emit("orders", randomOrder(random));
    await war.tick();
  }
  if (clients.some(({ stats }) => stats.checks === 0 || stats.mismatches > 0)) {
    throw new Error("A client fell out of step");
  }
  return Math.max(...clients.map(({ stats }, i) => stats.bytesReceived - before[i])) / seconds;
}

/** What it costs to save and restore a world of units that have a Transform, two numbers and a name. */
export async function snapshot(quick: boolean): Promise<Record<string, number>> {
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
  const [few, many] = [await frameSyncBytesPerSecond(100, quick), await frameSyncBytesPerSecond(10_000, quick)];
  return {
    saveRestoreMs,
    frameSyncBytesPerSecond: Math.max(few, many),
    at100Units: few,
    at10000Units: many,
    encodeMs: medianMs(quick ? 6 : 30, () => encodeSnapshot(saved)),
    decodeMs: medianMs(quick ? 6 : 30, () => decodeSnapshot(bytes, { components: [Transform, Unit, Nameplate] })),
    storedKb: bytes.length / 1000,
  };
}
