import { seededRandom } from "../../shared/random.ts";

/** Writes a CSV of walkers who come, curve about and go. Some return under the same id. */
export async function generateRecording(resources: AsyncDisposableStack): Promise<string> {
  const random = seededRandom(7);
  const walkers = Array.from(
    { length: 25 },
    () => ({ x: random() * 40, z: random() * -40, yaw: random() * 6, here: true }),
  );
  const lines = ["tick,id,x,y,z,yaw"];
  for (let tick = 0; tick < 130; tick++) {
    walkers.forEach((walker, id) => {
      if (id > 0 && random() < 0.02) walker.here = !walker.here;
      walker.yaw += (random() - 0.5) * 0.3;
      walker.x += Math.sin(walker.yaw) * 0.06;
      walker.z += Math.cos(walker.yaw) * 0.06;
      if (walker.here) {
        lines.push([tick, id, walker.x.toFixed(4), id % 3, walker.z.toFixed(4), walker.yaw.toFixed(4)].join());
      }
    });
  }
  const path = resources.adopt(await Deno.makeTempFile({ suffix: ".csv" }), (path) => Deno.remove(path));
  await Deno.writeTextFile(path, lines.join("\n"));
  return path;
}
