import { NetworkId, system } from "sightline";

/** A server's system. After SIGUSR2, each region prints the ids of its own entities, on the same ticks as the others. */
export function census() {
  let isWanted = false;
  Deno.addSignalListener("SIGUSR2", () => isWanted = true);
  return system("census", (world) => {
    if (!isWanted || world.tick % 15 !== 0) return;
    const ids = Array.from(world.query(NetworkId), (entity) => world.get(entity, NetworkId).id);
    console.log(`census ${JSON.stringify({ tick: world.tick, ids })}`);
  });
}
