import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Audio,
  defineGame,
  Detail,
  type Entity,
  Nameplate,
  Owner,
  Parent,
  system,
  Transform,
  type World,
} from "sightline";
import { JoinRefused, type ServerOptions } from "sightline/server";
import { createWorld } from "sightline/snapshots";
import { FrameSyncStrategy } from "sightline/sync";
import { startHarness } from "../../support/harness.ts";
import { drawFrames } from "../../support/shooter.ts";
import { at, names, spawnNamed } from "../../support/small_game.ts";

const components = [Transform, Nameplate, Parent, Audio];
const game = defineGame({ name: "stables", components });
const onJoin = (world: World) => world.spawn(Transform());

test("all that onJoin spawned or queued goes if it refuses or fails, and nothing else does", async () => {
  const joinAs = (world: World, { name }: { name: string }) => {
    const avatar = spawnNamed(world, name, 0);
    world.spawn(Nameplate({ text: `${name}'s pet` }), Parent({ entity: avatar }));
    world.commands.spawn(Transform(), Nameplate({ text: `${name}'s flag` }));
    if (name === "late") throw new JoinRefused("No free spawn point.");
    if (name === "buggy") throw new TypeError("oops");
    return name === "empty" ? undefined as never : avatar;
  };
  for (const isFrameSync of [false, true]) {
    const harness = await startHarness(
      isFrameSync ? defineGame({ name: "frames", components, frameSync: { onJoin: joinAs } }) : game,
      isFrameSync ? {} : { onJoin: joinAs },
    );
    harness.expectsLog = true;
    const { client } = await harness.join({ name: "ada", strategy: isFrameSync ? new FrameSyncStrategy() : undefined });
    for (const name of ["late", "buggy", "empty"]) await assert.rejects(harness.join({ name }));
    await harness.tick(40);
    assert.deepEqual([names(client), client.stats.mismatches], [["ada", "ada's flag", "ada's pet"], 0]);
    assert.equal(harness.world.query().size, 3);
  }
});

test("an entity that a refused player was given to control stays, with no owner", async () => {
  const { world, join } = await startHarness(game, {
    onStart: onJoin,
    onJoin(world, player) {
      player.control(world.query().first()!);
      throw new JoinRefused("No.");
    },
  });
  await assert.rejects(join());
  assert.deepEqual([world.query().size, world.query(Owner).size], [1, 0]);
});

test("all below a despawned entity go before the next system, but for a child that its own system has saved", () => {
  const sink = system("sink", (world) => {
    if (world.tick < 2) return;
    world.despawn(ship);
    world.get(boat, Parent).entity = dock;
    world.remove(sailor, Parent);
  });
  let alive: boolean[] = [];
  const look = system(
    "look",
    (world) => void (alive = [turret, barrel, boat, sailor].map((entity) => world.isAlive(entity))),
  );
  const world = createWorld({ systems: [sink, look] });
  const [ship, dock] = [world.spawn(), world.spawn()];
  const [turret, boat, sailor] = [1, 2, 3].map(() => world.spawn(Parent({ entity: ship })));
  const barrel = world.spawn(Parent({ entity: turret }));
  world.step();
  world.step();
  assert.deepEqual(alive, [false, false, true, true]);
});

test("no system finds a dead parent, whenever and however it died", async () => {
  const check = system("check", (world) => {
    for (const child of world.query(Parent)) world.get(world.get(child, Parent).entity!, Transform);
  });
  const harness = await startHarness(game, {
    systems: [check],
    worlds: ["main", "cave"],
    onJoin: (world) => world.get(world.spawn(Parent({ entity: onJoin(world) })), Parent).entity,
  });
  const { world, join, tick, until } = harness;
  await until((await join()).client.close());
  (await join()).player.moveTo("cave");
  (await join()).player.kick();
  await tick(2);
  const dead = onJoin(world);
  world.despawn(dead);
  world.spawn(Parent({ entity: dead }));
  await tick(2);
  assert.equal(world.query().size, 0);
});

test("a rider is drawn on its horse at every rate, whatever happens to either", async () => {
  type Event = (world: World, rider: Entity, viewer: Awaited<ReturnType<typeof ride>>["viewer"]) => unknown;
  const events: Record<string, Event> = {
    nothing() {},
    "a sound": (world, rider) => Audio.play(world, rider, "yell"),
    "a snap": (world, rider) => world.snap(rider),
    importance: (world, rider) => world.add(rider, Detail({ importance: world.tick % 2 ? 8 : 1 })),
    "an override": (world, rider, viewer) =>
      world.tick % 2 ? viewer.queueUpdate(rider, Nameplate()) : viewer.lift(rider),
    "an owner": (world, rider) => world.add(rider, Owner({ player: world.tick % 2 })),
    "another rider": (world, rider) => world.clone(rider),
  };
  async function ride(pacing: Partial<ServerOptions>) {
    const gallop = system("gallop", (world) => {
      for (const entity of world.query(Nameplate)) world.add(entity, at(70, 30 * Math.sin(world.tick / 50)));
    });
    const harness = await startHarness(game, { ...pacing, systems: [gallop], onJoin });
    const { world, clock } = harness;
    const rider = world.spawn(Transform(), Nameplate(), Parent({ entity: spawnNamed(world, "horse", 0) }));
    const { client, player: { viewer } } = await harness.join({ interpolation: true });
    const seen = { apart: 0, late: 0 };
    drawFrames(clock, client, () => {
      const zs = Array.from(client.view.query(Nameplate), (entity) => client.view.get(entity, Transform).position.z);
      seen.apart = Math.max(seen.apart, Math.max(...zs) - Math.min(...zs));
      seen.late = Math.max(seen.late, Math.abs(zs[0] - 30 * Math.sin(client.viewTime / 50)));
    });
    return { ...harness, rider, viewer, seen };
  }
  for (const [name, happen] of Object.entries(events)) {
    const { world, rider, viewer, seen, tick } = await ride({ levelOfDetail: { slowerBeyond: [16, 32, 48] } });
    for (let i = 0; i < 8; i++) {
      await tick(53);
      happen(world, rider, viewer);
    }
    assert.ok(seen.apart < 0.02 && seen.late > 2, `${name}: ${JSON.stringify(seen)}`);
  }
});

test("a seat that is freed goes to the very next player", async () => {
  const { join, tick, until } = await startHarness(game, {
    worlds: { main: {}, "duel.*": { maxPlayers: 2 } },
    onJoin,
  });
  const enter = () => join({ world: "duel.*" });
  await enter();
  let rival = await enter();
  for (let wait = 30; wait < 45; wait += 2) {
    await tick(wait);
    await until(rival.client.close());
    rival = await enter();
    assert.equal(rival.client.world, "duel.1");
  }
});

test("a slow entity that mounts another that is as slow makes neither jump", async () => {
  const gallop = system("gallop", (world) => {
    for (const entity of world.query(Nameplate)) world.add(entity, at(70, world.tick / 5 - 30));
  });
  const { world, clock, join, tick } = await startHarness(game, {
    levelOfDetail: { slowerBeyond: [16, 32, 48] },
    systems: [gallop],
    onJoin,
  });
  const [horse, rider] = ["horse", "rider"].map((name) => spawnNamed(world, name, 70));
  const { client, replica } = await join({ interpolation: true });
  await tick(60);
  const drawn: number[][] = [];
  drawFrames(
    clock,
    client,
    () => drawn.push([horse, rider].map((one) => client.view.get(replica(one)!, Transform).position.z)),
  );
  await tick(3);
  world.add(rider, Parent({ entity: horse }));
  await tick(60);
  assert.ok(drawn.every(([a, b], i) => Math.abs(a - b) < 0.03 && a - (drawn[i - 1]?.[0] ?? a) < 0.13));
});
