import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, system, t, Transform } from "sightline";
import { defineServer, Ghost, Players } from "sightline/server";
import { openEntry } from "../../../proto/bus_entry.ts";
import { slotOf } from "../../../shared/ecs/entity.ts";
import { Fleet } from "../../support/fleet.ts";
import { Drift, findNamed, game, Health, Hit, plainsServer, RADIUS, REGIONS } from "../../support/plains.ts";
import { at, names, spawnNamed } from "../../support/small_game.ts";

const NAMES = ["main", "main.1-0", "main.0-1", "main.1-1"];

/** Each region on a sim of its own. */
async function start(changes = {}) {
  const fleet = await Fleet.start(game, plainsServer(changes), 4, 1);
  await fleet.wait(15);
  const regions = () => NAMES.map((name) => fleet.hostOf(name).world);
  /** Gives what one region sends another these delays, until the result is called. */
  const delay = (from: number, to: number, delays: () => number[]) => {
    const [writer, reader] = [from, to].map((index) => fleet.holdersOf(NAMES[index])[0].id);
    fleet.delaysOf = (stream, entry) =>
      stream.endsWith(reader) && openEntry(entry).writerId === writer ? delays() : [1];
    return () => fleet.delaysOf = () => [1];
  };
  return { fleet, regions, delay, authoritiesOf: (text: string) => regions().filter((one) => findNamed(one, text)) };
}

test("a ghost that leaves and comes back in updates that arrive together is still there, and still seen", async () => {
  const { fleet, regions, delay } = await start(), [west, east] = regions(), hare = spawnNamed(east, "hare", 105, 50);
  const { client } = await fleet.join({ name: "ada 95 50" });
  for (const awayTicks of [1, 2, 3]) {
    const untilMs = fleet.clock.now() + 250, end = delay(1, 0, () => [Math.max(1, untilMs - fleet.clock.now())]);
    east.add(hare, at(190, 50));
    await fleet.wait(awayTicks / game.tickRate);
    east.add(hare, at(105, 50));
    await fleet.wait(1);
    end();
    assert.deepEqual([findNamed(west, "hare", Ghost) !== undefined, names(client)], [true, ["ada", "hare"]]);
  }
});

test("an event does not overtake its entity, when the hand-off of that is lost and sent again", async () => {
  let shots = 0;
  const shoot = system("shoot", (world) => {
    const target = findNamed(world, "hare", Ghost);
    if (target && world.region!.contains(50, 150) && shots > 0) world.emit(Hit, { target }), shots--;
  });
  const { fleet, regions, delay } = await start({ systems: [shoot] }), [west, east] = regions();
  const hare = spawnNamed(west, "hare", 95, 95);
  west.add(hare, Health());
  await fleet.wait(0.2);
  const end = delay(0, 1, () => []);
  west.add(hare, at(190, 10));
  shots = 8;
  await fleet.wait(0.3);
  end();
  await fleet.wait(2);
  assert.ok(shots < 8);
  assert.equal(east.get(findNamed(east, "hare")!, Health).hp, 92 + shots);
});

test("what does not replicate is kept up on ghosts at every tick, once any has been read", async () => {
  const { fleet, regions } = await start(), [west, east] = regions(), post = spawnNamed(east, "post", 105, 50);
  const tick = () => fleet.wait(2 / game.tickRate);
  await tick();
  const ghost = findNamed(west, "post", Ghost)!;
  for (let i = 0; i < 8; i++) {
    i % 2 ? east.remove(post, Drift) : east.add(post, Drift());
    await tick();
    assert.equal(west.has(ghost, Drift), i % 2 === 0, "whether it has one is never late");
  }
  east.add(post, Drift());
  east.get(post, Drift).z = 1e-9;
  await fleet.wait(0.6);
  assert.equal(west.get(ghost, Drift).z, 1e-9);
  await tick();
  for (const z of [0, -0, 2e-9, 2 ** -40, 3e-9, 4e-9, 5e-9, 0]) {
    east.get(post, Drift).z = z;
    await tick();
    assert.equal(west.get(ghost, Drift).z, z);
  }
});

test("a region learns what is read on its ghosts, though the message that said so was lost", async () => {
  const { fleet, regions } = await start(), [west, east] = regions(), post = spawnNamed(east, "post", 105, 50);
  east.add(post, Drift());
  await fleet.wait(0.2);
  const [reader] = fleet.holdersOf(NAMES[0]), ghost = findNamed(west, "post", Ghost)!;
  fleet.delaysOf = (stream, entry) => stream.includes("sim") && openEntry(entry).writerId === reader.id ? [] : [1];
  west.get(ghost, Drift);
  await fleet.wait(0.2);
  assert.equal(east.readOnGhosts.has("Drift"), false);
  fleet.delaysOf = () => [1];
  await fleet.wait(1);
  for (const z of [1e-9, 2e-9, 3e-9]) {
    east.get(post, Drift).z = z;
    await fleet.wait(2 / game.tickRate);
    assert.equal(west.get(ghost, Drift).z, z);
  }
});

for (const isShared of [true, false]) {
  test(`a ghost's controls are kept up at every tick ${isShared ? "if input is shared" : "once any are read"}`, async () => {
    const shared = isShared && { sharedInput: true as const };
    const played = defineGame({ name: "duel", components: [Transform], input: { aim: t.uint8() }, ...shared });
    const server = defineServer(played, {
      worlds: { main: { regions: REGIONS } },
      viewRadius: RADIUS,
      onJoin: (world) => world.spawn(at(50, 50)),
    });
    const fleet = await Fleet.start(played, server, 4, 1);
    await fleet.wait(15);
    const [west, east] = NAMES.map((name) => fleet.hostOf(name).world);
    const bot = east.spawn(at(105, 50), played.input({ aim: 0 }));
    await fleet.wait(0.6);
    const ghost = west.query(Ghost).first()!;
    if (!isShared) west.get(ghost, played.input), await fleet.wait(0.2);
    for (let aim = 1; aim < 9; aim++) {
      east.get(bot, played.input).aim = aim;
      await fleet.wait(2 / played.tickRate);
      // From the store, since the game's own read would have it kept up.
      assert.equal(west.storage.storeOf(played.input).read(slotOf(ghost)).aim, aim);
    }
  });
}

test("after Redis is emptied, regions go on, and so do crossings", async () => {
  const { fleet, regions, authoritiesOf } = await start(), { client, news } = await fleet.join({ name: "ada 90 50" });
  regions()[0].add(spawnNamed(regions()[0], "hare", 60, 50), Drift({ x: 0.25 }));
  const end = fleet.outage({ empties: true });
  await fleet.wait(0.5);
  end();
  client.input.set({ x: 1 });
  await fleet.wait(10);
  assert.deepEqual(["ada", "hare"].map(authoritiesOf), [[regions()[1]], [regions()[1]]]);
  assert.deepEqual([client.status, client.stats.mismatches, news.includes("rejoined")], ["connected", 0, false]);
});

for (const [from, to, startX, endX] of [[0, 1, 95, 112], [1, 0, 105, 88]]) {
  test(`copies of what has just left ${NAMES[from]} are merged, when that goes back without its journal`, async () => {
    const { fleet, regions, authoritiesOf } = await start(), { registry } = fleet.hub, source = regions()[from];
    const { client, news } = await fleet.join({ name: `ada ${startX} 50` });
    spawnNamed(source, "hare", startX, 55);
    await fleet.wait(3);
    const stale = structuredClone(registry.records);
    for (const [text, z] of [["ada", 50], ["hare", 55]] as const) source.add(findNamed(source, text)!, at(endX, z));
    await fleet.waitFor(() => ["ada", "hare"].every((text) => findNamed(regions()[to], text)));
    const end = fleet.outage({ restores: stale });
    fleet.holdersOf(NAMES[from])[0].kill();
    await fleet.wait(0.5);
    end();
    await fleet.wait(15);
    const where = (text) => authoritiesOf(text).map((one) => one.get(findNamed(one, text)!, Transform).position.x);
    assert.deepEqual(["ada", "hare"].map(where), [[endX], [endX]]);
    assert.deepEqual([from, to].map((index) => regions()[index].resource(Players).size), [0, 1]);
    assert.deepEqual([names(client), client.stats.mismatches, news.includes("rejoined")], [["ada", "hare"], 0, false]);
  });
}

test("after a long outage, a player waits for its region to speak, and is not given a second entity", async () => {
  const { fleet, regions, authoritiesOf } = await start(), { wire, news } = await fleet.join({ name: "ada 150 50" });
  await fleet.wait(2);
  // The first region then starts afresh, and has heard from nobody when the outage begins.
  for (const name of NAMES.slice(0, 2)) fleet.holdersOf(name)[0].kill();
  wire.cut();
  await fleet.waitFor(() => fleet.holdersOf("main").length > 0);
  const end = fleet.outage();
  await fleet.wait(10);
  end();
  await fleet.wait(15);
  assert.deepEqual([authoritiesOf("ada"), news.includes("rejoined")], [[regions()[1]], false]);
});

test("when the registry's time goes back, or leaps ahead, the regions go on in step", async () => {
  const { fleet, regions } = await start(), { registry } = fleet.hub, now = registry.now.bind(registry);
  const { client } = await fleet.join({ name: "ada 90 50" });
  for (const shiftMs of [-3_600_000, 60_000]) {
    registry.now = async (name) => await now(name) + shiftMs;
    await fleet.wait(4);
    const { tick } = regions()[0], { x } = client.confirmed.get(client.entity!, Transform).position;
    client.input.set({ x: 1 });
    await fleet.wait(2);
    assert.deepEqual(regions().map((world) => world.tick - tick), [60, 60, 60, 60]);
    assert.ok(client.confirmed.get(client.entity!, Transform).position.x > x + 12);
  }
});
