import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { AlwaysVisible, Nameplate, Owner, OwnerOnly, Parent, system, Transform, type World } from "sightline";
import { seededRandom } from "../../../shared/random.ts";
import { Health, REGIONS, startPlains } from "../../support/plains.ts";
import { at } from "../../support/small_game.ts";

/** How late a view may be for what is across a border, and for where it is after a leap into another region. */
const VALUE_DELAY_TICKS = 1, PLACE_DELAY_TICKS = 2;
/** Within a turn, each viewer moves at a moment of its own, and then all else does. */
const TICKS = 180, TURN_TICKS = 12;
/** No two points of this grid are just over the view radius apart, where what is seen depends on what was. */
const LINES = [50, 60, 70, 80, 90, 99.5, 100.5, 110, 120, 130, 140, 150];
const VIEWERS = ["ada", "bo", "cy"];
const KINDS = ["plain", "plain", "plain", "parent", "mortal", "always", "owned"] as const;

/** Where one goes, turn by turn: mostly nowhere or to the next line, and now and then anywhere. */
function pathFrom(random: () => number) {
  const anywhere = () => Math.floor((random() + random()) / 2 * LINES.length);
  const step = (line: number) => Math.max(0, Math.min(LINES.length - 1, line + Math.round(2 * random() - 1)));
  let lines = [anywhere(), anywhere()];
  return Array.from(
    { length: TICKS },
    () => (lines = lines.map(random() < 0.1 ? anywhere : step)).map((i) => LINES[i]),
  );
}

/** Each viewer's view on each tick of the script. */
async function play(seed: number, sims: number | undefined) {
  const random = seededRandom(seed), things = Array.from({ length: 28 }, (_, i) => `${KINDS[i % KINDS.length]}${i}`);
  const paths = new Map([...VIEWERS, ...things].map((name) => [name, pathFrom(random)]));
  // On the tick of a move, or on its first tick in the next region.
  const deathTime = () => TURN_TICKS * Math.floor(random() * TICKS / TURN_TICKS) + Math.round(random());
  const deaths = new Map(things.map((name) => [name, name.startsWith("mortal") ? deathTime() : Infinity]));
  let startTick = Infinity;
  const act = system("act", (world: World) => {
    const time = Math.max(0, world.tick - startTick);
    for (const entity of world.query(Nameplate, Health)) {
      const { text } = world.get(entity, Nameplate), lag = 3 * (1 + VIEWERS.indexOf(text));
      world.get(entity, Health).hp = time;
      const [x, z] = paths.get(text)?.[Math.floor((time + lag) / TURN_TICKS)] ?? [0, 0];
      if (!world.has(entity, Parent)) world.add(entity, at(x, z));
      if (time >= Math.max(1, deaths.get(text)!)) world.despawn(entity);
    }
  });
  const worlds = { main: sims ? { regions: REGIONS } : {} },
    plains = await startPlains({ worlds, systems: [act] }, { sims });
  const clients = [], world = plains.world();
  for (const name of VIEWERS) clients.push((await plains.join({ name })).client);
  for (const text of things) {
    const entity = world.spawn(Nameplate({ text }), Health(), at(50, 50));
    if (text.startsWith("parent")) world.spawn(Nameplate({ text: `child of ${text}` }), Health(), Parent({ entity }));
    if (text.startsWith("always")) world.add(entity, AlwaysVisible());
    if (text.startsWith("owned")) world.add(entity, OwnerOnly(), Owner({ player: clients[0].playerId }));
  }
  await plains.tick(40);
  startTick = plains.world().tick;
  const views = clients.map((client) => {
    const byTime: Map<string, { place: string; hp: number }>[] = [], { confirmed } = client;
    client.onTick((tick) => {
      byTime[tick - startTick] = new Map(Array.from(confirmed.query(Nameplate, Health), (entity) => {
        const { x, z } = confirmed.tryGet(entity, Transform)?.position ?? {};
        return [confirmed.get(entity, Nameplate).text, { place: `${x},${z}`, hp: confirmed.get(entity, Health).hp }];
      }));
    });
    return byTime;
  });
  await plains.tick(TICKS + 5);
  for (const { stats } of clients) assert.deepEqual([stats.mismatches, stats.resyncs, stats.resumes], [0, 0, 0]);
  return views;
}

test("a world of regions gives the views of a single world, at most two ticks late", async () => {
  let lateCount = 0;
  await fc.assert(
    fc.asyncProperty(fc.nat(), fc.constantFrom(1, 4), async (seed, sims) => {
      const [whole, cut] = [await play(seed, undefined), await play(seed, sims)];
      VIEWERS.forEach((viewer, i) => {
        for (let time = PLACE_DELAY_TICKS + 1; time < TICKS; time++) {
          const view = cut[i][time], recent = whole[i].slice(time - PLACE_DELAY_TICKS, time + 1);
          assert.ok(view, `${viewer} had no packet at ${time}`);
          for (const name of new Set([...view.keys(), ...recent.flatMap((one) => [...one.keys()])])) {
            const { place, hp = time } = view.get(name) ?? {}, places = recent.map((one) => one.get(name)?.place);
            assert.ok(
              places.includes(place),
              `${viewer} saw ${name} at ${place}, not at ${places.join(" ")}, at ${time}`,
            );
            assert.ok(hp <= time && hp >= time - VALUE_DELAY_TICKS, `${viewer} saw ${name} as of ${hp}, at ${time}`);
            if (hp < time) lateCount++;
          }
        }
      });
    }),
    { seed: 1, numRuns: Number(Deno.env.get("RUNS") ?? 12), endOnFailure: true },
  );
  assert.ok(lateCount > 1000, "much of what was seen was across a border");
});
