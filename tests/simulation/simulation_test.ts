import assert from "node:assert/strict";
import { test } from "node:test";
import { simulateEconomy } from "./economy.ts";
import { simulateLobby } from "./lobby.ts";
import { simulateRegions } from "./regions.ts";
import { simulate } from "./simulate.ts";

test("through crashes, freezes and a bad bus, each world has one authority and each client converges", async () => {
  const news = new Set<string>();
  for (let seed = 1; seed <= 48; seed++) {
    const happened = await simulate(seed).catch((cause) => {
      throw new Error(`To see it again: deno task simulate --seed ${seed}`, { cause });
    });
    for (const what of happened) news.add(what);
  }
  assert.ok(["dropped", "resumed", "rewound", "moved"].every((what) => news.has(what)));
});

test("through the same faults no room is overfilled, no party is split, and lists show what is running", async () => {
  const totals = { matches: 0, partyMoves: 0, listChecks: 0 };
  for (let seed = 1; seed <= 16; seed++) {
    const figures = await simulateLobby(seed).catch((cause) => {
      throw new Error(`To see it again: deno task simulate --lobby --seed ${seed}`, { cause });
    });
    for (const name of ["matches", "partyMoves", "listChecks"] as const) totals[name] += figures[name];
  }
  assert.ok(Object.values(totals).every((count) => count > 20), JSON.stringify(totals));
});

test("through those faults and the store's, with second logins and grants, nothing is duplicated or lost", async () => {
  const totals = { trades: 0, secondLogins: 0, moves: 0, gifts: 0, confirmed: 0, evictions: 0 };
  for (let seed = 1; seed <= 30; seed++) {
    const figures = await simulateEconomy(seed).catch((cause) => {
      throw new Error(`To see it again: deno task simulate --economy --seed ${seed}`, { cause });
    });
    for (const name of Object.keys(totals)) totals[name] += figures[name];
  }
  assert.ok(Object.values(totals).every((count) => count > 0), JSON.stringify(totals));
});

test("through those faults each entity has one region, none is lost, and each view converges", async () => {
  let [handOffs, trades] = [0, 0];
  const explain = (flags: string) => (cause: unknown) => {
    throw new Error(`To see it again: deno task simulate --regions ${flags}`, { cause });
  };
  for (let seed = 1; seed <= 16; seed++) {
    handOffs += (await simulateRegions(seed).catch(explain(`--seed ${seed}`))).handOffs;
    if (seed <= 2) {
      trades += (await simulateEconomy(seed, undefined, true).catch(explain(`--economy --seed ${seed}`))).trades;
    }
  }
  assert.ok(handOffs > 200 && trades > 20);
});

test("a seed plays the same each time", async () => {
  const stories: string[][] = [[], []];
  for (const story of stories) await simulate(7, (line) => story.push(line));
  assert.ok(stories[0].length > 10);
  assert.deepEqual(stories[0], stories[1]);
});
