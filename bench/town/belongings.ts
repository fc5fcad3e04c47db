import { component, system, t, Transform } from "sightline";

// For the saves workload. Each player's position and gold change on every tick, and one of its 20 items every second.

const ITEMS = 20;

const Purse = component("Purse", { gold: t.uint32() });
const Inventory = component("Inventory", { items: t.list(t.struct({ name: t.string(), count: t.uint16() })) });

const earn = system("earn", (world) => {
  const ticksPerSecond = Math.round(1 / world.deltaSeconds);
  let turn = world.tick;
  for (const player of world.query(Purse, Inventory)) {
    world.get(player, Purse).gold++;
    if (turn++ % ticksPerSecond !== 0) continue;
    const inventory = world.get(player, Inventory), index = Math.floor(world.random() * ITEMS);
    inventory.items = inventory.items.with(index, { ...inventory.items[index], count: world.tick & 0xffff });
  }
});

export function newBelongings() {
  return [Purse(), Inventory({ items: Array.from({ length: ITEMS }, (_, i) => ({ name: `item ${i}`, count: 1 })) })];
}

async function savesIn(address: string) {
  const { postgresStore, sqliteStore } = await import("sightline/stores");
  const store = address.startsWith("postgres") ? postgresStore(address) : sqliteStore(address);
  return { components: [Transform, Purse, Inventory], store };
}

const address = Deno.env.get("TOWN_STORE");

export const belongings = address
  ? { systems: [earn], components: [Purse, Inventory], saves: address === "none" ? undefined : await savesIn(address) }
  : undefined;
