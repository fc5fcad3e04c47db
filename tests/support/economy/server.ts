import { Hono } from "hono";
import { system, Transform, type World } from "sightline";
import {
  defineServer,
  defineWorld,
  moveTogether,
  onCall,
  onGrant,
  onMessage,
  onRequest,
  type Player,
  Players,
  type SaveOptions,
  type ServerOptions,
  whenDurable,
} from "sightline/server";
import { postgresStore, sqliteStore } from "sightline/stores";
import * as economy from "./game.ts";

const { Chest, Inventory, Purse, Receipts } = economy;

function belongingsOf(world: World, { entity }: Player) {
  return [world.get(entity!, Purse), world.get(entity!, Inventory)] as const;
}

function isLeavingRegion(world: World, { entity }: Player) {
  const { x, z } = world.tryGet(entity!, Transform)?.position ?? { x: 0, z: 0 };
  return world.region?.contains(x, z) === false;
}

/** Each takes small steps, and now and then leaps to any of four regions. */
const roam = system("roam", (world) => {
  for (const entity of world.region ? world.query(Purse) : []) {
    if (!world.has(entity, Transform)) world.add(entity, Transform());
    const { position } = world.get(entity, Transform);
    position.y++;
    if (world.random() < 0.08 && world.region!.contains(position.x, position.z)) {
      [position.x, position.z] = [world.random() * 400, world.random() * 400];
    }
  }
});

function trade(world: World, player: Player) {
  const pick = <T>(items: readonly T[]) => items[Math.floor(world.random() * items.length)];
  if (isLeavingRegion(world, player)) return { isDone: false };
  const others = [...world.resource(Players).values()].filter((other) =>
    other !== player && !isLeavingRegion(world, other)
  );
  const chests = Array.from(world.query(Chest), (entity) => world.get(entity, Chest));
  const partner = pick([
    ...others.map((other) => belongingsOf(world, other)),
    ...chests.map((one) => [one, one] as const),
  ]);
  if (partner === undefined) return { isDone: false };
  const ends = [belongingsOf(world, player), partner];
  const [[sellerPurse, sellerBag], [buyerPurse, buyerBag]] = world.random() < 0.5 ? ends : ends.reverse();
  const item = pick(sellerBag.items), price = Math.min(buyerPurse.gold, Math.ceil(world.random() * 20));
  buyerPurse.gold -= price;
  sellerPurse.gold += price;
  if (item !== undefined) {
    sellerBag.items = sellerBag.items.toSpliced(sellerBag.items.indexOf(item), 1);
    buyerBag.items = [...buyerBag.items, item];
  }
  return { isDone: true };
}

export function economyServer(saves: Omit<SaveOptions, "components">, options: ServerOptions = {}, hasRegions = false) {
  return defineServer(economy.game, {
    saves: { components: [Purse, Inventory, Receipts, ...hasRegions ? [Transform] : []], ...saves },
    systems: hasRegions ? [roam] : [],
    components: [Chest],
    graceSeconds: 5,
    worlds: [
      hasRegions ? defineWorld("main", { regions: { size: 200, columns: 2, rows: 2 } }) : "main",
      defineWorld("vault", {
        persistent: true,
        onStart: (world) => void world.spawn(Chest()),
        handlers: [onCall(economy.CountChest, (world) => world.read(world.query(Chest).first()!, Chest))],
      }),
      defineWorld("zone.*", { idleSeconds: 1, maxPlayers: 30 }),
    ],
    onJoin: (world, { user }) =>
      world.spawn(Purse({ gold: economy.START_GOLD }), Inventory({ items: economy.startItemsOf(user!) }), Receipts()),
    onMoveRefused() {},
    handlers: [
      onRequest(economy.Trade, trade),
      onRequest(economy.Confirm, async (world, { entity }) => {
        const count = ++world.get(entity!, Receipts).count;
        await whenDurable(world);
        return { count };
      }),
      onMessage(economy.Travel, (world, player, { to, withAll }) => {
        if (to === world.name) return;
        if (withAll) moveTogether(world, [...world.resource(Players).values()].slice(0, 3), to);
        else player.moveTo(to);
      }),
      onGrant(economy.Gift, (world, player, { item }) => {
        const [, bag] = belongingsOf(world, player);
        bag.items = [...bag.items, item];
      }),
    ],
    routes: (backend) =>
      new Hono()
        .post("/gift/:user/:item", async (c) => {
          const { user, item } = c.req.param();
          return c.json(await backend.grant(user, item, economy.Gift, { item }));
        })
        .get("/chest", async (c) => c.json(await backend.call("vault", economy.CountChest)))
        .onError((error, c) => c.text(error.message, 503)),
    ...options,
  });
}

const address = Deno.env.get("ECONOMY_STORE") ?? "saves.db";

export default economyServer({ store: address.startsWith("postgres") ? postgresStore(address) : sqliteStore(address) });
