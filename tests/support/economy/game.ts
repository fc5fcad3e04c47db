import { component, defineGame, message, request, t } from "sightline";

// A game in which nothing is made or used up: each user starts with gold and named items, and each gift is one more.

const items = t.list(t.string({ maxBytes: 32 }), { maxLength: 1024 });

export const Purse = component("Purse", { gold: t.uint32() });
export const Inventory = component("Inventory", { items });
/** How many `Confirm`s the user has made. */
export const Receipts = component("Receipts", { count: t.uint32() });
/** In the vault, which is persistent. */
export const Chest = component("Chest", { gold: t.uint32(), items });

/** Swaps something with another player of the world, or with the chest. */
export const Trade = request("Trade", {}, { isDone: t.bool() });
/** Is answered once it is durable. */
export const Confirm = request("Confirm", {}, { count: t.uint32() });
export const Travel = message("Travel", { to: t.string(), withAll: t.bool() });
export const Gift = message("Gift", { item: t.string() });
export const CountChest = request("CountChest", {}, { gold: t.uint32(), items });

export const START_GOLD = 100;
export const WORLDS = ["main", "vault", "zone.a", "zone.b", "zone.c"];

export const startItemsOf = (user: string) => [`${user}'s sword`, `${user}'s ring`];

export const game = defineGame({ name: "economy", tickRate: 10, components: [], messages: [Trade, Confirm, Travel] });
