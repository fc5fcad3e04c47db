import assert from "node:assert/strict";
import { Nameplate, NetworkId, Parent, type ReadonlyWorld, system, Transform, type World } from "sightline";
import { Ghost, Players } from "sightline/server";
import { every } from "../../shared/clock.ts";
import { Fleet } from "../support/fleet.ts";
import { Count, Drift, game, Health, Hit, plainsServer, RADIUS, Tally, Teleport } from "../support/plains.ts";
import { at } from "../support/small_game.ts";
import { faultsOf } from "./faults.ts";
import { EXPECTED_LOG } from "./simulate.ts";

const SIZE = 40;
const HERD_PER_REGION = 4;
const FAULTY_SECONDS = 8;
/** The last fault's own length, then the longest backoff, and a takeover. */
const HEALING_SECONDS = 16;

type Plains = Fleet<typeof game.input.fields>;
type Visitor = Awaited<ReturnType<typeof visit>>;

/** Plays one seed of animals and players who keep crossing, with faults, and throws if a promise is broken. */
export async function simulateRegions(seed: number, say = (_line: string) => {}) {
  const [columns, rows] = [[2, 1], [2, 2], [3, 1], [3, 2]][seed % 4], breaches: string[] = [];
  const played = { ...game, tickRate: 10, sendRate: seed % 5 === 0 ? 5 : 10 };
  let [version, isMoving] = [0, false];
  const roam = system("roam", (world) => {
    for (const entity of world.query(Transform, Drift)) {
      const [{ position }, drift] = [world.get(entity, Transform), world.get(entity, Drift)];
      const [x, z] = [columns, rows].map((count) => Math.floor(world.random() * SIZE * count)), chance = world.random();
      if (!isMoving) drift.x = drift.z = 0;
      else if (chance < 0.02) [position.x, position.z] = [x, z];
      else if (chance < 0.2) [drift.x, drift.z] = [Math.sign(x - position.x), Math.sign(z - position.z)];
    }
    for (const target of isMoving && world.tick % 5 === 0 ? world.query(Ghost, Health) : []) {
      world.emit(Hit, { target });
    }
  });
  const nextServer = () =>
    plainsServer({
      ...{ worlds: { main: { regions: { size: SIZE, columns, rows } } }, systems: [roam], onStart: spawnHerd },
      ...{ graceSeconds: 60, version: version++ },
    }, played);
  const fleet: Plains = new Fleet(played, nextServer(), seed), { random, clock } = fleet;
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  const tell = (line: string) => say(`${(clock.now() / 1000).toFixed(3)} ${line}`);
  const anywhere = () => ({ x: Math.round(random() * SIZE * columns), z: Math.round(random() * SIZE * rows) });
  for (let i = pick([1, 2, 3, 4]); i > 0; i--) await fleet.until(fleet.addSim());
  for (let i = pick([1, 2]); i > 0; i--) await fleet.addGateway();
  const { fixed: regionNames } = fleet.server.worlds;
  await fleet.waitFor(() => regionNames.every((name) => fleet.holdersOf(name).length > 0));
  await fleet.wait(0.5);
  const regions = () => regionNames.map((name) => fleet.hostOf(name).world);
  const herd = regions().flatMap((world) => census(world));
  const visitors: Visitor[] = [];
  for (const name of ["ada", "bo", "cy", "di"].slice(0, pick([1, 2, 4]))) {
    const { x, z } = anywhere();
    visitors.push(await visit(fleet, `${name} ${x} ${z}`, breaches, tell));
  }
  // So that each is in a checkpoint.
  await fleet.wait(1.5);

  const figures = { handOffs: 0, faults: 0 }, authorities = new Map<string, string>();
  const stopWatching = every(clock, 100, () => {
    const { records } = fleet.hub.registry, seen = new Set<string>();
    for (const { id, sim } of fleet.sims) {
      // A sim that has lost its lease may not know that yet, and runs nothing.
      for (const [name, { world, epoch }] of sim.worlds) {
        const record = records.get(`${game.name}:${name}`);
        for (const one of record?.holder === id && record.epoch === epoch ? census(world) : []) {
          if (seen.has(one)) breaches.push(`${one} had two authorities at ${clock.now()} ms`);
          if ((authorities.get(one) ?? name) !== name) figures.handOffs++;
          seen.add(one);
          authorities.set(one, name);
        }
      }
    }
  });
  isMoving = true;
  const faults = Object.entries(faultsOf(fleet, "keeps", nextServer));
  for (let step = 0, faultChance = 0.02 + random() * 0.1; step < FAULTY_SECONDS * 10; step++) {
    if (random() < faultChance) {
      const [name, inject] = random() < 0.3 ? faults.find(([name]) => name === "kill sim")! : pick(faults);
      tell(`${name} ${inject() ?? ""}`);
      figures.faults++;
    }
    const visitor = pick(visitors), { client, wire } = visitor, chance = random();
    client.input.set({ x: pick([-4, 0, 4]), z: pick([-4, 0, 4]) });
    client.send(Count, { n: ++visitor.sent });
    if (chance < 0.15) client.send(Teleport, anywhere());
    else if (chance < 0.17) wire.cut();
    else if (chance < 0.18 && client.status === "connected") clock.after(random() * 4000, wire.abandon());
    await fleet.wait(0.1);
  }
  isMoving = false;
  for (const { client } of visitors) client.input.set({ x: 0, z: 0 });
  await fleet.wait(HEALING_SECONDS / 2);
  // The release is finished, since an older sim takes nothing from a later one.
  if (version > 1) {
    await fleet.until(fleet.addSim(nextServer()));
    for (const process of fleet.sims.slice(0, -1)) void fleet.drain(process);
  }
  await fleet.wait(HEALING_SECONDS / 2);
  // The balancer may be moving a region just now.
  const isSettled = () =>
    regionNames.every((name) => fleet.holdersOf(name).length === 1) &&
    visitors.every(({ client }) => Math.abs(fleet.hostOf().world.tick - client.confirmed.tick) < 4);
  await fleet.waitFor(isSettled, 8);
  stopWatching();

  assert.deepEqual([breaches, fleet.log.lines.filter(({ message }) => !EXPECTED_LOG.test(`${message}`))], [[], []]);
  const everyone = [...herd, ...visitors.map(({ identity }) => identity)];
  assert.deepEqual(regions().flatMap(census).sort(), everyone.sort(), "who is in the world");
  for (const world of regions()) checkRegion(world);
  for (const visitor of visitors) checkVisitor(regions(), visitor);
  await Promise.all(visitors.map(({ client }) => fleet.until(client.close())));
  return figures;
}

function spawnHerd(world: World) {
  const { minX, minZ } = world.region!;
  for (let i = 0; i < HERD_PER_REGION; i++) {
    const text = `${minX},${minZ},${i}`;
    const parent = world.spawn(
      at(minX + Math.floor(world.random() * SIZE), minZ + 20),
      Nameplate({ text }),
      Health(),
      Drift(),
    );
    if (i % 2) world.spawn(Nameplate({ text: `child of ${text}` }), Parent({ entity: parent }));
  }
}

function census(world: ReadonlyWorld) {
  return Array.from(world.query(Nameplate), (entity) => identityOf(world, entity));
}

function identityOf(world: ReadonlyWorld, entity: Parameters<World["despawn"]>[0]) {
  return `${world.get(entity, Nameplate).text} #${world.get(entity, NetworkId).id}`;
}

async function visit(fleet: Plains, name: string, breaches: string[], tell: (line: string) => void) {
  const seat = await fleet.join({ name, delayMs: 5 + fleet.random() * 60, interpolation: fleet.random() < 0.5 });
  const { client } = seat;
  let lastCount: number | undefined;
  client.onDrop(({ reason }) => tell(`${name} dropped: ${reason}`));
  client.onResume((how) => {
    tell(`${name} ${how}`);
    if (how !== "resumed") lastCount = undefined;
  });
  client.onMessage(Count, ({ n }) => {
    if (n !== (lastCount ?? n - 1) + 1) breaches.push(`${name} was told ${n} after ${lastCount}`);
    lastCount = n;
  });
  return { ...seat, name, sent: 0, identity: identityOf(client.confirmed, client.entity!) };
}

function checkRegion(world: World) {
  for (const entity of world.query(Transform)) {
    const { x, z } = world.get(entity, Transform).position;
    assert.ok(world.region!.contains(x, z), `${identityOf(world, entity)} is in the wrong region`);
  }
  for (const child of world.query(Parent)) {
    const parent = world.get(child, Parent).entity!;
    assert.ok(!world.has(parent, Ghost));
    assert.equal(world.get(child, Nameplate).text, `child of ${world.get(parent, Nameplate).text}`);
  }
}

function checkVisitor(regions: World[], { client, name, news, sent }: Visitor) {
  assert.deepEqual([name, client.status, client.stats.mismatches], [name, "connected", 0]);
  assert.ok(!news.includes("rejoined"), `${name} was lost`);
  const [home, ...others] = regions.filter((world) => world.resource(Players).has(client.playerId));
  assert.deepEqual(others.length, 0, `${name} is in two regions`);
  const entity = home.resource(Players).get(client.playerId)!.entity!, eye = home.read(entity, Transform).position;
  const describe = (world: ReadonlyWorld, radius: number) =>
    [...world.query(Transform)].flatMap((other) => {
      const { x, z } = world.get(other, Transform).position;
      const text = `${identityOf(world, other)} at ${Math.round(x * 4)},${Math.round(z * 4)} has ${
        world.get(other, Health).hp
      }`;
      return Math.hypot(x - eye.x, z - eye.z) <= radius ? [text] : [];
    });
  const seen = new Set(describe(client.confirmed, Infinity));
  const within = (radius: number) => new Set(regions.flatMap((world) => describe(world, radius)));
  assert.deepEqual([...within(RADIUS - 0.1).difference(seen)], [], `what ${name} should see, and does not`);
  assert.deepEqual([...seen.difference(within(RADIUS + 2.1))], [], `what ${name} sees, and should not`);
  if (news.every((what) => what === "dropped" || what === "resumed")) {
    assert.equal(home.get(entity, Tally).heard, sent, `how many of ${name}'s messages arrived`);
  }
}
