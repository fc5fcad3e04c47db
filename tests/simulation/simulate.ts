import assert from "node:assert/strict";
import { NetworkId, type ReadonlyWorld, system, Transform } from "sightline";
import { cavesServer, Count, game, Purse, Travel } from "../support/caves.ts";
import { Fleet } from "../support/fleet.ts";
import { faultsOf } from "./faults.ts";

const WORLDS = ["main", "cave.a", "cave.b"];
const NAMES = ["ada", "bo", "cy", "di", "ed", "flo", "gus", "hal"];
const POISON = Uint8Array.of(1, 2, 3);
const FAULTY_SECONDS = 15;
/** The last fault's own length, then the longest backoff, and a takeover. */
const HEALING_SECONDS = 20;
export const EXPECTED_LOG =
  /another sim has taken this world over|gave a world up without saving it|cannot keep up|Redis had lost moves|a later version saved this world/;

type Caves = Fleet<typeof game.input.fields>;
type Visitor = Awaited<ReturnType<typeof visit>>;

/** Plays one seed, and throws if a promise is broken. Returns a count of what happened. */
export async function simulate(seed: number, say = (_line: string) => {}) {
  const breaches: string[] = [];
  const epochs = new Map<string, number>();
  const oneAuthority = system("oneAuthority", (world) => {
    const host = fleet?.sims.map(({ sim }) => sim.worlds.get(world.name)).find((host) => host?.world === world);
    if (host === undefined) return;
    if (host.epoch < (epochs.get(world.name) ?? 0)) {
      breaches.push(`two sims ran ${world.name} at ${fleet.clock.now()} ms`);
    } else epochs.set(world.name, host.epoch);
  });
  let version = 0;
  const played = seed % 4 === 0 ? { ...game, sendRate: 10 } : game;
  const nextServer = () => cavesServer({ systems: [oneAuthority], graceSeconds: 60, version: version++ }, played);
  const fleet: Caves = new Fleet(played, nextServer(), seed);
  const { random, clock } = fleet;
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  const tell = (line: string) => say(`${(clock.now() / 1000).toFixed(3)} ${line}`);
  for (let i = pick([1, 2, 3]); i > 0; i--) await fleet.until(fleet.addSim());
  for (let i = pick([1, 2, 3]); i > 0; i--) await fleet.addGateway();
  const isPoisoned = random() < 0.2 && await poison(fleet, "cave.1");
  const visitors: Visitor[] = [];
  for (const name of NAMES.slice(0, pick([2, 4, 8]))) {
    visitors.push(await visit(fleet, name, pick(WORLDS), breaches, tell));
  }
  // So that each is in a checkpoint.
  await fleet.wait(1.2);

  const mode = pick(["keeps", "keeps", "keeps", "empties", "goes back"] as const);
  const faults = Object.entries(faultsOf(fleet, mode, nextServer));
  const faultChance = 0.02 + random() * 0.1;
  for (let step = 0; step < FAULTY_SECONDS * 10; step++) {
    if (random() < faultChance) {
      const [name, inject] = pick(faults);
      tell(`${name} ${inject() ?? ""}`);
    }
    const visitor = pick(visitors);
    const { client, wire, name } = visitor;
    client.input.set({ move: pick([-1, 0, 1]) });
    client.send(Count, { n: ++visitor.sent });
    const [chance, to] = [random(), pick(WORLDS)];
    if (chance < 0.1) [client.send(Travel, { to }), tell(`${name} asks to go to ${to}`)];
    else if (chance < 0.12) wire.cut();
    else if (chance < 0.14 && client.status === "connected") clock.after(random() * 4000, wire.abandon());
    await fleet.wait(0.1);
  }
  for (const { client } of visitors) client.input.set({ move: 0 });
  await fleet.wait(HEALING_SECONDS / 2);
  // The release is finished, since a move into a world on an older sim waits for that.
  if (version > 1) {
    await fleet.until(fleet.addSim(nextServer()));
    for (const process of fleet.sims.slice(0, -1)) void fleet.drain(process);
  }
  await fleet.wait(HEALING_SECONDS / 2);

  assert.deepEqual([breaches, fleet.log.lines.filter(({ message }) => !EXPECTED_LOG.test(`${message}`))], [[], []]);
  for (const visitor of visitors) checkVisitor(fleet, visitor, mode !== "keeps");
  if (isPoisoned && mode !== "empties") {
    const { client } = await fleet.join({ world: "cave.*" });
    assert.deepEqual([client.world, fleet.hub.registry.records.get("caves:cave.1")!.checkpoint!.bytes], [
      "cave.2",
      POISON,
    ]);
  }
  await Promise.all(visitors.map(({ client }) => fleet.until(client.close())));
  return visitors.flatMap(({ news }) => news);
}

/** Stores a checkpoint that will not load. */
async function poison({ hub: { registry } }: Caves, world: string) {
  const id = { game: game.name, world };
  const leaseId = { ...id, holder: "gone", epoch: (await registry.claim(id, "gone", 0, 0))!.epoch };
  await registry.save(leaseId, { bytes: POISON, serial: 1, version: 0, persistent: false });
  await registry.release(leaseId, "kept");
  return true;
}

async function visit(fleet: Caves, name: string, world: string, breaches: string[], tell: (line: string) => void) {
  const seat = await fleet.join({ name, world, delayMs: 5 + fleet.random() * 60, interpolation: fleet.random() < 0.5 });
  let lastCount: number | undefined;
  seat.client.onDrop(({ reason }) => tell(`${name} dropped: ${reason}`));
  seat.client.onResume((how) => {
    tell(`${name} ${how} in ${seat.client.world}`);
    if (how !== "resumed" && how !== "moved") lastCount = undefined;
  });
  seat.client.onMessage(Count, ({ n }) => {
    if (n !== (lastCount ?? n - 1) + 1) breaches.push(`${name} was told ${n} after ${lastCount}`);
    lastCount = n;
  });
  return { ...seat, name, sent: 0 };
}

function checkVisitor(fleet: Caves, { client, name, news, sent }: Visitor, mayBeLost: boolean) {
  assert.deepEqual([name, client.status, client.stats.mismatches], [name, "connected", 0]);
  const { world } = fleet.hostOf(client.world);
  assert.ok(
    Math.abs(world.tick - client.confirmed.tick) < 5,
    `${name} is at tick ${client.confirmed.tick} of ${world.tick}`,
  );
  assert.deepEqual(describe(client.confirmed), describe(world), `${name}'s view`);
  assert.deepEqual(describe(client.view), describe(world), `${name}'s drawn view`);
  const hosts = fleet.sims.flatMap(({ sim }) => [...sim.worlds.values()]);
  const places = hosts.filter(({ roster }) => roster.withSecret(client.resumeToken.split(":")[1]));
  assert.deepEqual(places.map(({ world }) => world.name), [client.world], `where ${name} is`);
  if (!mayBeLost) assert.ok(!news.includes("rejoined"), `${name} was lost`);
  if (news.every((what) => what === "dropped" || what === "resumed" || what === "moved")) {
    assert.equal(client.confirmed.get(client.entity!, Purse).heard, sent, `how many of ${name}'s messages arrived`);
  }
}

function describe(world: ReadonlyWorld) {
  return Array.from(world.query(Transform), (entity) => {
    const { owner, heard } = world.tryGet(entity, Purse) ?? {};
    return `${world.get(entity, NetworkId).id} ${owner} ${heard} ${world.get(entity, Transform).position.x}`;
  }).sort();
}
