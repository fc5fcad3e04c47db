import assert from "node:assert/strict";
import { test } from "node:test";
import { firstMisfit } from "../../../proto/search.ts";
import { seededRandom } from "../../../shared/random.ts";
import { InProcessBus } from "../../../shared/service/bus/in_process_bus.ts";
import { Directory } from "../../../shared/service/directory/directory.ts";
import { KindListings } from "../../../shared/service/directory/kind_listings.ts";
import { ListingTable, SORT_KEYS } from "../../../shared/service/directory/listing_table.ts";
import { VirtualClock } from "../../../testing/virtual_clock.ts";

const KIND = { game: "game", kind: "duel.*" };
const random = seededRandom(1), below = (n) => Math.floor(random() * n), pick = (items) => items[below(items.length)];

function listingOf(number) {
  const params = { map: pick(["ice", "sand", null, 3]), skill: below(3000) };
  const counts = { players: below(4), room: below(3), createdAtMs: below(50) };
  return {
    name: `duel.${number}`,
    access: pick(["listed", "listed", "private"]),
    params,
    fields: { hot: random() < 0.1 },
    ...counts,
  };
}

test("pages and free numbers are what a search of everything would give, through any changes", () => {
  const listings = new KindListings(KIND.kind), truth = new Map();
  for (let step = 0; step < 3000; step++) {
    const listing = listingOf(1 + below(120)), isRemoved = random() < 0.2;
    listings.change(listing.name, isRemoved ? "" : JSON.stringify(listing));
    if (isRemoved) truth.delete(listing.name);
    else truth.set(listing.name, listing);
    const conditions = [["map", pick(["ice", null, 3, { min: 2 }, {}])], ["skill", {
      min: below(3000),
      max: pick([undefined, 2000]),
    }], ["hot", true]];
    const where = Object.fromEntries(conditions.filter(() => random() < 0.5));
    const query = {
      where,
      order: pick(["fullest", "emptiest", "oldest", "newest"]),
      open: random() < 0.5,
      limit: 1 + below(30),
    };
    const paged = [];
    for (let page = listings.page(query);; page = listings.page({ ...query, after: page.next })) {
      paged.push(...page.worlds.map(({ name }) => name));
      if (page.next === undefined) break;
    }
    const keyOf = SORT_KEYS[query.order];
    const expected = [...truth.values()]
      .filter(({ access, room, params, fields }) =>
        access === "listed" && (room > 0 || !query.open) && !firstMisfit(where, params, fields)
      )
      .sort((a, b) => keyOf(a) - keyOf(b) || (a.name < b.name ? -1 : 1));
    assert.deepEqual(paged, expected.map(({ name }) => name));
    let free = 1 + below(120);
    const found = listings.freeNumberFrom(free);
    while (truth.has(`duel.${free}`)) free++;
    assert.equal(found, free);
  }
});

test("a search among 10,000 looks at few of them, whether many fit, few or none", () => {
  const table = new ListingTable();
  let reads = 0;
  for (let number = 1; number <= 10_000; number++) {
    const { params, ...rest } = listingOf(number);
    table.add(Object.defineProperty(rest, "params", { get: () => (reads++, params) }));
  }
  for (
    const where of [{ map: "ice" }, { map: "ice", skill: { min: 1300, max: 1700 } }, { skill: 7 }, { map: "lava" }, {
      size: 1,
    }]
  ) {
    const select = () => table.select({ where, order: "fullest", limit: 1, accepts: () => true });
    // The first builds the indexes.
    select();
    reads = 0;
    select();
    assert.ok(reads < 200, `${reads} for ${JSON.stringify(where)}`);
  }
});

test("a copy fetches only what has changed, and starts again if it has missed a removal", async () => {
  const clock = new VirtualClock(),
    bus = new InProcessBus(clock),
    directory = new Directory({ bus, clock }),
    { registry } = bus;
  const write = (numbers) =>
    registry.writeListings(
      KIND,
      numbers.map((n) => ({ name: `duel.${n}`, epoch: 1, text: JSON.stringify(listingOf(n)), forMs: 2000 })),
    );
  const fetched = [], read = registry.readListings.bind(registry);
  registry.readListings = (...args) => read(...args).then((reply) => (fetched.push(reply.changes.length), reply));
  await write(Array.from({ length: 1200 }, (_, i) => i + 1));
  await directory.read(KIND);
  await write([7]);
  await Promise.all([directory.read(KIND), directory.read(KIND)]);
  assert.deepEqual(fetched, [500, 500, 200, 1]);
  registry.forgetAll();
  await clock.advance(10);
  await write([9]);
  assert.deepEqual([...(await directory.read(KIND)).byName.keys()], ["duel.9"]);
});
