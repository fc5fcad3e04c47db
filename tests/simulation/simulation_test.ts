import assert from "node:assert/strict";
import { test } from "node:test";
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

test("a seed plays the same each time", async () => {
  const stories: string[][] = [[], []];
  for (const story of stories) await simulate(7, (line) => story.push(line));
  assert.ok(stories[0].length > 10);
  assert.deepEqual(stories[0], stories[1]);
});
