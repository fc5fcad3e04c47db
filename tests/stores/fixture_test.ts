import assert from "node:assert/strict";
import { copyFileSync, existsSync, readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { component, defineGame, message, t, Transform } from "sightline";
import { defineServer, defineWorld, onGrant } from "sightline/server";
import { memoryStore, postgresStore, sqliteStore, type StoreDriver } from "sightline/stores";
import { startHarness } from "sightline/testing";
import { MemoryDriver } from "../../stores/memory_driver.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needPostgres } from "../support/needs.ts";
import { startPostgres } from "../support/postgres.ts";
import { ROOT } from "../support/processes.ts";
import { Chest, chestOf, Coins, grantCoins, Purse } from "../support/shop.ts";

// The fixture is a SQLite file in format 1, with a row of every kind. It is written only if it is missing.

const FIXTURE = `${ROOT}tests/fixtures/market.v1.saves`;
const { path: programs, skip } = needPostgres();

const Hero = component("Hero", {
  name: t.string(),
  class: t.enum(["bard", "monk"]),
  xp: t.uint64(),
  best: t.float64(),
  portrait: t.bytes(),
  pet: t.optional(t.struct({ name: t.string() })),
  notes: t.map(t.string(), t.list(t.string())),
});
const Cursed = component("Cursed");
const Curse = message("Curse", {});
const HERO = {
  ...{
    name: "Ada 🗡",
    class: "monk",
    xp: 2n ** 63n,
    best: -Infinity,
    portrait: Uint8Array.of(0, 255),
    pet: { name: "a\0b" },
  },
  notes: Object.assign(Object.create(null), { "to do": ["'); --"], $number: [] }),
} as const;
const POSITION = { x: 0.1, y: -0, z: 1e21 };

const game = defineGame({ name: "market", components: [] });
const server = defineServer(game, {
  saves: { components: [Purse, Hero, Cursed, Transform], store: memoryStore() },
  components: [Chest],
  worlds: [
    "main",
    defineWorld("home.*", {
      persistent: true,
      handlers: [onGrant(Curse, (world, { entity }) => world.add(entity!, Cursed()))],
    }),
  ],
  handlers: [grantCoins],
  onStart: (world) => void world.spawn(Chest()),
  onJoin: (world) => world.spawn(Purse({ gold: 100 }), Hero(), Cursed(), Transform()),
});

async function writeFixture() {
  const store = new MemoryDriver(), harness = await startHarness(game, server, { store });
  const ada = await harness.join({ auth: "ada" }), world = harness.world();
  world.add(ada.player.entity!, Hero(HERO), Transform({ position: POSITION }));
  world.remove(ada.player.entity!, Cursed);
  await harness.until(harness.backend.grant("ada", "skipped", Curse));
  await harness.until(harness.backend.grant("ada", "taken", Coins, { gold: 5 }));
  await harness.tick(10);
  await harness.until(ada.client.close());
  await harness.until(harness.backend.grant("ada", "waiting", Coins, { gold: 20 }));
  await harness.join({ auth: "bo", world: "home.bo" });
  await harness.tick(10);
  chestOf(harness.world("home.bo")).gold = 42;
  await harness.tick(60);
  const file = sqliteStore(FIXTURE);
  await file.write(Array.from(store.rows, ([key, row]) => {
    const [game, kind, id] = JSON.parse(key);
    return { key: { game, kind, id }, expected: undefined, row };
  }));
  await file.close!();
}

/** Plays on with the rows that a store has. They are copied to memory, since a harness cannot wait for real time. */
async function checkRows(source: StoreDriver, keys) {
  const store = memoryStore(), rows = await source.read(keys);
  await store.write(keys.map((key, i) => ({ key, expected: undefined, row: rows[i] })));
  const harness = await startHarness(game, server, { store }), { player } = await harness.join({ auth: "ada" });
  for (const id of ["taken", "waiting"]) {
    assert.equal(await harness.until(harness.backend.grant("ada", id, Coins)), false);
  }
  await harness.tick(10);
  const world = harness.world(), entity = player.entity!;
  assert.deepEqual([world.read(entity, Hero), world.read(entity, Transform).position], [HERO, POSITION]);
  assert.deepEqual([world.get(entity, Purse).gold, world.has(entity, Cursed)], [125, false]);
  await harness.join({ auth: "bo", world: "home.bo" });
  assert.equal(chestOf(harness.world("home.bo")).gold, 42);
  const guest = await harness.join({ auth: "ada", world: "home.bo" });
  await harness.until(() => harness.world("home.bo").has(guest.player.entity!, Cursed));
}

async function openFixture(resources: AsyncDisposableStack) {
  if (!existsSync(FIXTURE) && Deno.env.get("UPDATE_GOLDEN")) await writeFixture();
  const path = `${await temporaryFolder(resources)}/saves.db`;
  copyFileSync(FIXTURE, path);
  const database = resources.use(new DatabaseSync(path));
  const keys = database.prepare("SELECT game, kind, id FROM sightline_saves").all();
  return { database, keys, store: resources.adopt(sqliteStore(path), (store) => store.close!()) };
}

const [[, QUERY], [, EDIT]] = readFileSync(`${ROOT}docs/stores.md`, "utf8").matchAll(/^```sql\s([^]*?);?\s*^```/gm);

test("saves in format 1 open whole, and the manual's statements read and edit them", async () => {
  await using resources = new AsyncDisposableStack();
  const { database, keys, store } = await openFixture(resources);
  assert.equal(new Set(keys.map(({ kind }) => kind)).size, 6);
  await checkRows(store, keys);
  assert.deepEqual(database.prepare(QUERY).all().map(Object.values), [["ada", 105], ["bo", 100]]);
  database.exec(EDIT);
  assert.deepEqual(database.prepare(QUERY).all().map(Object.values), [["ada", 500], ["bo", 100]]);
});

test("the same rows are whole after a time in Postgres, where the same query reads them", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { keys, store: file } = await openFixture(resources), postgres = await startPostgres(resources, programs);
  const store = resources.adopt(postgresStore(postgres.url), (store) => store.close!()), rows = await file.read(keys);
  await store.write(keys.map((key, i) => ({ key, expected: undefined, row: rows[i] })));
  await checkRows(store, keys);
  assert.deepEqual((await postgres.sql(QUERY)).split("\n").sort(), ["ada|105", "bo|100"]);
});
