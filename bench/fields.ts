import { component, defineGame, type Field, fieldType, NetworkId, system, t, type Vec3 } from "sightline";
import { defineServer } from "sightline/server";
import { seededRandom } from "../shared/random.ts";
import { DirectHost } from "../tests/support/direct_host.ts";
import { median } from "./measure.ts";

const ENTITIES = 5000;
const BATCH_TICKS = 10;

const definition = { name: "myInt3", default: { x: 0, y: 0, z: 0 }, lanes: { x: {}, y: {}, z: {} } };
const custom = fieldType(definition);
/** The same, but with the engine made to call into the type for every value. */
const mapped = fieldType({
  ...definition,
  toLanes: ({ x, y, z }, lanes) => ([lanes[0], lanes[1], lanes[2]] = [x, y, z]),
  fromLanes: (lanes) => ({ x: lanes[0], y: lanes[1], z: lanes[2] }),
});

/** A world whose entities all move on every tick, and one client that sees them all. */
function start(at: Field<Vec3, { readonly [Axis in keyof Vec3]: Float64Array }>) {
  const Cell = component("Cell", { at });
  const random = seededRandom(1);
  const steps = Int8Array.from({ length: 4099 }, () => Math.floor(random() * 3) - 1);
  let next = 0;
  const wander = system("wander", (world) =>
    world.query(Cell).eachBlock((block) => {
      const { x, y, z } = block.write(Cell).at;
      for (const slot of block.slots) {
        x[slot] += steps[next++ % steps.length];
        y[slot] += steps[next++ % steps.length];
        z[slot] += steps[next++ % steps.length];
      }
    }));
  const host = new DirectHost(defineServer(defineGame({ name: "fields", components: [Cell] }), {
    systems: [wander],
    position: { component: Cell, field: "at" },
    viewRadius: 4096,
    onStart: (world) => Array.from({ length: ENTITIES }, () => world.spawn(Cell())),
    onJoin: (world) => world.spawn(Cell()),
  }));
  const { receiver } = host.join();
  return {
    /** Milliseconds a tick. */
    runBatch() {
      const startMs = performance.now();
      for (let tick = 0; tick < BATCH_TICKS; tick++) host.tick();
      return (performance.now() - startMs) / BATCH_TICKS;
    },
    verify() {
      const cells = (world: typeof receiver.mirror.world) =>
        Array.from(world.query(Cell), (e) => JSON.stringify([world.get(e, NetworkId).id, world.read(e, Cell)])).sort()
          .join();
      if (cells(receiver.mirror.world) !== cells(host.world)) throw new Error(`${at.type.name} did not replicate`);
      return receiver.stats.bytesReceived;
    },
  };
}

/** Short batches in turn, so that the machine's moods fall on both alike. The first quarter is warm-up. */
function compare(field: Parameters<typeof start>[0], batches: number) {
  const sides = [start(t.int3()), start(field)];
  const times = Array.from({ length: batches }, (_, batch) => {
    const order = batch % 2 === 0 ? sides : sides.toReversed();
    const measured = new Map(order.map((side) => [side, side.runBatch()]));
    return sides.map((side) => measured.get(side)!);
  }).slice(batches / 4);
  const [builtInBytes, bytes] = sides.map((side) => side.verify());
  return {
    builtInMs: median(times.map(([builtIn]) => builtIn)),
    ratio: median(times.map(([builtIn, other]) => other / builtIn)),
    bytesRatio: bytes / builtInBytes,
  };
}

/** What a game's own int3 costs beside the built-in one: writing, tracking, encoding and decoding. */
export function fields(quick: boolean): Record<string, number> {
  const batches = quick ? 24 : 120;
  const { builtInMs, ratio, bytesRatio } = compare(custom(), batches);
  return {
    customToBuiltIn: ratio,
    customToBuiltInBytes: bytesRatio,
    builtInMsPerTick: builtInMs,
    mappedToBuiltIn: compare(mapped(), batches).ratio,
  };
}
