import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import {
  AlwaysVisible,
  type Entity,
  Nameplate,
  NetworkId,
  Owner,
  OwnerOnly,
  Parent,
  ServerOnly,
  system,
  Team,
  TeamOnly,
  Transform,
  VisibleToTeam,
} from "sightline";
import { defineServer, type EntityViewer, FindVisibleEntities } from "sightline/server";
import { seededRandom } from "../../../shared/random.ts";
import { DirectHost } from "../../support/direct_host.ts";
import type { JoinedClient } from "../../support/harness.ts";
import { RecordingLog } from "../../support/log.ts";
import { at, game, names, RADIUS, spawnNamed, startSmallGame, watch } from "../../support/small_game.ts";

const named = (text: string) => Nameplate({ text });

/** The seat's view holds just these of `all`, and no other was ever on its socket. */
function assertKnowsOnly(
  { client, wire }: Pick<JoinedClient, "wire"> & { client: Parameters<typeof names>[0] },
  all: string[],
  known: string[],
) {
  assert.deepEqual(names(client), known.toSorted());
  assert.deepEqual(all.filter((text) => wire.carried(text)).sort(), known.toSorted());
}

test("an always-visible entity needs no position, and one with neither is seen by nobody", async () => {
  const { world, join, tick } = await startSmallGame();
  const match = world.spawn(AlwaysVisible(), named("the match"));
  world.spawn(AlwaysVisible(), at(9000), named("the far beacon"));
  world.spawn(named("the lost one"));
  const seat = await join();
  assertKnowsOnly(seat, ["the match", "the far beacon", "the lost one"], ["the match", "the far beacon"]);
  world.remove(match, AlwaysVisible);
  await tick();
  assert.deepEqual(names(seat.client), ["the far beacon"]);
});

test("an owner-only entity reaches its owner at any distance and no other socket, even if a filter adds it", async () => {
  const { world, join, tick, during } = await startSmallGame();
  const [owner, other] = [await join(), await join()];
  const quest = world.spawn(OwnerOnly(), Owner({ player: owner.player.id }), named("the quest"));
  world.spawn(OwnerOnly(), at(1), named("nobody's own"));
  during("find", () => other.player.viewer.visible.add(quest));
  await tick(2);
  assertKnowsOnly(owner, ["the quest", "nobody's own"], ["the quest"]);
  assertKnowsOnly(other, ["the quest", "nobody's own"], []);
  world.get(quest, Owner).player = other.player.id;
  await tick();
  assert.deepEqual([names(owner.client), names(other.client)], [[], ["the quest"]]);
});

test("a team sees its own at any distance, and what is team-only reaches no other socket", async () => {
  const { world, join, tick } = await startSmallGame();
  const [red, blue, loner] = [await join(), await join(), await join()];
  world.add(red.player.entity!, Team({ id: 0 }));
  world.add(blue.player.entity!, Team({ id: 1 }));
  world.spawn(TeamOnly(), Team({ id: 0 }), at(1), named("red's trap"));
  world.spawn(VisibleToTeam(), Team({ id: 0 }), at(500), named("red's scout"));
  world.spawn(VisibleToTeam(), Team({ id: 1 }), at(2), named("blue's guard"));
  world.spawn(TeamOnly(), at(1), named("no team's"));
  await tick();
  const all = ["red's trap", "red's scout", "blue's guard", "no team's"];
  assertKnowsOnly(red, all, all.slice(0, 3));
  assertKnowsOnly(blue, all, ["blue's guard"]);
  assertKnowsOnly(loner, all, ["blue's guard"]);

  world.get(red.player.entity!, Team).id = 1;
  loner.player.viewer.team = 0;
  await tick();
  assert.deepEqual([names(red.client), names(loner.client).length], [["blue's guard"], 3]);
  assert.throws(() => loner.player.viewer.team = "red" as never, /viewer.team must be a Team's id or undefined/);
});

test("a spectator has no entity, sees from whom it follows, and gets nothing that is that player's alone", async () => {
  const { world, join, tick } = await startSmallGame({
    onJoin: (world, { name }) => name === "watcher" ? null : world.spawn(at(500), named("the hero")),
  });
  const [hero, watcher] = [await join(), await join({ name: "watcher" })];
  world.spawn(AlwaysVisible(), named("the match"));
  world.spawn(OwnerOnly(), Owner({ player: hero.player.id }), at(500), named("the quest"));
  spawnNamed(world, "the origin", 0);
  const all = ["the hero", "the match", "the quest", "the origin"];
  await tick();
  assertKnowsOnly(watcher, all, ["the match"]);
  watcher.player.viewer.focus = hero.player.entity;
  watcher.client.input.set({ move: 1 });
  await tick(3);
  assertKnowsOnly(watcher, all, ["the hero", "the match"]);
  assert.equal(watcher.client.entity, undefined);
  watcher.player.viewer.focus = undefined;
  await tick();
  assert.deepEqual(names(watcher.client), ["the match"]);
  assert.throws(() => watcher.player.control(hero.player.entity!), /player 1 does/);

  const body = hero.player.entity!;
  hero.player.control(null);
  await tick();
  assert.deepEqual([hero.client.entity, world.has(body, game.input), world.has(body, Owner)], [
    undefined,
    false,
    false,
  ]);
  await Promise.all([watcher.client.close(), tick(2)]);
  assert.ok(world.isAlive(body));
});

test("children come and go with their parent, on the same tick, wherever they are", async () => {
  const { world, join, tick, during } = await startSmallGame();
  const seat = await join();
  const news = watch(seat.client);
  const ship = spawnNamed(world, "the ship", 100);
  const turret = world.spawn(Parent({ entity: ship }), at(0), named("the turret"));
  world.spawn(Parent({ entity: turret }), named("the barrel"));
  const all = ["the barrel", "the ship", "the turret"];
  const expect = async (what: string) => {
    await tick();
    assert.deepEqual(news.splice(0).sort(), all.map((name) => `${name} ${what}`));
  };
  await tick();
  assertKnowsOnly(seat, all, []);
  world.add(ship, at(1));
  await expect("entered");
  during("find", () => seat.player.viewer.visible.delete(ship));
  await expect("left");
  await expect("entered");
  during("simulation", () => world.despawn(ship));
  await expect("died");
});

test("a client cannot ask its way past the radius that the game gave it, nor a game hide what does not replicate", async () => {
  const { world, join, tick } = await startSmallGame();
  const seat = await join();
  seat.player.viewer.viewRadius = 5;
  spawnNamed(world, "in the fog", 20);
  seat.client.requestViewRadius(RADIUS);
  await tick(10);
  assertKnowsOnly(seat, ["in the fog"], []);
  assert.throws(() => seat.player.viewer.hide(world.spawn(ServerOnly())), /remove ServerOnly first/);
});

test("parents in a cycle are reported, and seen by nobody", async () => {
  const harness = await startSmallGame();
  const { world, log } = harness;
  harness.expectsLog = true;
  const a = spawnNamed(world, "a", 1);
  world.add(a, Parent({ entity: world.spawn(Parent({ entity: a }), at(1), named("b")) }));
  assert.deepEqual(names((await harness.join()).client), []);
  assert.match(String(log.lines[0].err), /parents form a cycle, or are over 16 deep/);
});

function playRules(seed: number) {
  const random = seededRandom(seed);
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  const marks = new Map<EntityViewer, Record<"hidden" | "added" | "withheld", Set<number>>>();
  const idOf = (entity: Entity) => world.tryGet(entity, NetworkId)?.id;
  const any = () => pick([...world.query()]);
  // Far enough apart that the edge of the radius plays no part.
  const somewhere = () => at(pick([0, 10 * RADIUS]));
  const rules = () => [
    AlwaysVisible(),
    OwnerOnly(),
    TeamOnly(),
    VisibleToTeam(),
    Team({ id: pick([0, 1]) }),
    Team({ id: 1 }),
    Owner({ player: pick([1, 2, 3]) }),
    Parent({ entity: any() }),
    Parent({ entity: any() }),
    Parent(),
  ];
  const changes = [
    () => world.add(any(), pick(rules())),
    () => world.add(any(), pick(rules())),
    () => world.remove(any(), pick(rules()).component),
    () => random() < 0.2 ? world.add(any(), ServerOnly()) : world.remove(any(), ServerOnly),
    () => pick(seats).player.viewer.team = pick([undefined, 0, 1]),
  ];
  const filter = system("filter", () => {
    pick(changes)();
    for (const [viewer, { added, withheld }] of marks) {
      added.clear(), withheld.clear();
      const [one, other] = [any(), any()];
      if (random() < 0.5) viewer.visible.add(one), added.add(idOf(one)!);
      if (random() < 0.5) viewer.visible.delete(other), withheld.add(idOf(other)!);
    }
  }, { group: FindVisibleEntities });
  const host = new DirectHost(
    defineServer(game, { viewRadius: RADIUS, systems: [filter], onJoin: () => null }),
    new RecordingLog(),
  );
  const { world } = host;
  const seats = [host.join(), host.join(), host.join()];
  for (const { player } of seats) {
    marks.set(player.viewer, { hidden: new Set(), added: new Set(), withheld: new Set() });
  }

  function depthOf(entity: Entity) {
    let depth = 0;
    for (
      let up = world.tryGet(entity, Parent)?.entity;
      up && idOf(up) && depth < 99;
      up = world.tryGet(up, Parent)?.entity
    ) depth++;
    return depth;
  }
  function sees(viewer: EntityViewer, entity: Entity, centreX: number, indexed: Set<number>): boolean {
    const [id, { hidden, added, withheld }] = [idOf(entity), marks.get(viewer)!];
    if (id === undefined) return false;
    if (entity === viewer.entity && indexed.has(id)) return true;
    const teammate = world.has(entity, Team) && world.get(entity, Team).id === viewer.team;
    if (hidden.has(id) || withheld.has(id) || (world.has(entity, TeamOnly) && !teammate)) return false;
    if (world.has(entity, OwnerOnly) && world.tryGet(entity, Owner)?.player !== viewer.playerId) return false;
    if (added.has(id)) return true;
    const parent = world.tryGet(entity, Parent)?.entity;
    if (parent) return depthOf(entity) <= 16 && sees(viewer, parent, centreX, indexed);
    if ([AlwaysVisible, OwnerOnly, TeamOnly].some((tag) => world.has(entity, tag))) return true;
    return (world.has(entity, VisibleToTeam) && teammate) ||
      (indexed.has(id) && world.tryGet(entity, Transform)?.position.x === centreX);
  }

  const eyes = seats.map(({ player }) => player.viewer.focus = world.spawn(ServerOnly(), somewhere()));
  for (let tick = 0; tick < 60; tick++) {
    while (world.query().size < 16) world.spawn(somewhere(), pick(rules()));
    if (random() < 0.05) Array.from({ length: 18 }).reduce((entity: Entity) => world.spawn(Parent({ entity })), any());
    for (let i = 0; i < 4; i++) pick(changes)();
    const [{ player }, entity] = [pick(seats), any()];
    const { hidden } = marks.get(player.viewer)!;
    pick([
      () => world.add(entity, somewhere()),
      () => world.despawn(entity),
      () => entity !== player.entity && idOf(entity) && (player.viewer.hide(entity), hidden.add(idOf(entity)!)),
      () => (player.viewer.show(entity), hidden.delete(idOf(entity)!)),
      () => player.viewer.clear(),
      () => world.has(entity, game.input) || player.control(entity),
    ])();
    // The eyes are not in play: each is put back as it was.
    eyes.forEach((eye, i) => {
      const centre = somewhere();
      world.despawn(eye);
      eyes[i] = seats[i].player.viewer.focus = world.spawn(ServerOnly(), centre);
    });
    const indexed = new Set([...world.query(NetworkId)].map((entity) => idOf(entity)!));
    host.tick();
    seats.forEach(({ player: { viewer }, view }, i) => {
      const centreX = world.get(eyes[i], Transform).position.x;
      const expected = [...world.query()].filter((entity) => sees(viewer, entity, centreX, indexed)).map(idOf);
      assert.deepEqual(
        [...view.query()].map((entity) => view.get(entity, NetworkId).id).sort(),
        expected.sort(),
        `tick ${tick}`,
      );
    });
  }
}

test("under any mix of rules, filters and hiding, each client sees what brute force says", async () => {
  const numRuns = Number(Deno.env.get("PROPERTY_RUNS") ?? 100);
  await fc.assert(fc.property(fc.noBias(fc.noShrink(fc.integer())), playRules), { seed: 5, numRuns });
});
