import { component, defineGame, message, request, t, type World } from "sightline";
import { defineServer, onGrant, onRequest, type Player, Players, whenDurable } from "sightline/server";
import { memoryStore, type StoreDriver } from "sightline/stores";
import { keyOf } from "../../sim/saves/rows.ts";

// The smallest game that has saves, for tests that act on its worlds themselves.

export const Purse = component("Purse", { gold: t.uint32() });
export const Chest = component("Chest", { gold: t.uint32() });
export const Coins = message("Coins", { gold: t.uint32() });
export const Buy = request("Buy", {}, {});

export const game = defineGame({ name: "shop", tickRate: 10, components: [Purse], messages: [Buy] });

export const grantCoins = onGrant(
  Coins,
  (world, { entity }, { gold }) => void (world.get(entity!, Purse).gold += gold),
);

export function shopServer({ saves = {}, ...options } = {}) {
  return defineServer(game, {
    saves: saves ? { components: [Purse], store: memoryStore(), ...saves } : undefined,
    components: [Chest],
    worlds: { main: {}, "cave.*": { idleSeconds: 1 }, "home.*": { persistent: true, idleSeconds: 1 } },
    onStart: (world) => void world.spawn(Chest()),
    onJoin: (world) => world.spawn(Purse({ gold: 100 })),
    handlers: [
      grantCoins,
      onRequest(Buy, async (world, { entity }) => {
        world.get(entity!, Purse).gold -= 10;
        await whenDurable(world);
        return {};
      }),
    ],
    ...options,
  });
}

export const playerOf = (world: World, user: string): Player | undefined =>
  world.resource(Players).values().find((player) => player.user === user);

export const purseOf = (world: World, user: string) => world.get(playerOf(world, user)!.entity!, Purse);

export const chestOf = (world: World) => world.get(world.query(Chest).first()!, Chest);

export function pay(from: { gold: number }, to: { gold: number }, gold: number) {
  from.gold -= gold;
  to.gold += gold;
}

export async function rowOf(store: StoreDriver, user: string) {
  const [row] = await store.read([keyOf(game.name, "user", user)]);
  return row && JSON.parse(row.data);
}

export const storedGold = (store: StoreDriver, ...users: string[]) =>
  Promise.all(users.map(async (user) => (await rowOf(store, user))?.components?.Purse.gold));

/** As an operator would, with SQL. */
export async function putRow(store: StoreDriver, user: string, data: string | object) {
  const key = keyOf(game.name, "user", user), [old] = await store.read([key]);
  const row = { version: `by hand ${old?.version}`, data: typeof data === "string" ? data : JSON.stringify(data) };
  await store.write([{ key, expected: old?.version, row }]);
}
