import assert from "node:assert/strict";
import { test } from "node:test";
import { Nameplate, NetworkId, Owner, ServerOnly, Transform } from "sightline";
import { Tracker } from "sightline/server";
import { inputMessage } from "../../support/input_message.ts";
import {
  at,
  Health,
  Marked,
  names,
  type Phase,
  RADIUS,
  Secret,
  spawnNamed,
  startSmallGame,
  watch,
} from "../../support/small_game.ts";

/** No drops, sparse, no records, no switches, no joins. */
const EMPTY_BODY = 0b1100101;

test("a viewer that joins after state has changed gets all that it may see, once", async () => {
  const { world, join, tick } = await startSmallGame();
  await join();
  const near = spawnNamed(world, "near", 5);
  spawnNamed(world, "far", 500);
  world.add(near, Health());
  for (let i = 0; i < 5; i++) {
    world.get(near, Transform).position.x += 0.25;
    world.get(near, Health).hp--;
    await tick();
  }
  const { client, replica } = await join();
  const news = watch(client);
  assert.deepEqual(names(client), ["near"]);
  assert.equal(client.view.query().size, 3);
  assert.equal(client.view.get(replica(near)!, Health).hp, 95);
  await tick(40);
  assert.equal(client.view.get(replica(near)!, Transform).position.x, 6.25);
  assert.deepEqual(news, []);
});

test("an entity with only defaults, or with no field at all, arrives", async () => {
  const { world, join, tick, during } = await startSmallGame();
  const { client, player, replica } = await join();
  const [plain, tagged, bare] = [world.spawn(Transform(), Health()), world.spawn(Marked()), world.spawn()];
  during("find", () => [tagged, bare].forEach((entity) => player.viewer.visible.add(entity)));
  await tick();
  assert.deepEqual(client.view.read(replica(plain)!, Health), { hp: 100, ammo: 0 });
  assert.ok(client.view.has(replica(tagged)!, Marked));
  assert.ok(replica(bare));
  await tick();
  assert.equal(replica(bare), undefined, "what a system adds lasts for that tick");
});

test("when one entity is shown and another hidden in one tick, the client holds just the first", async () => {
  const { world, join, tick } = await startSmallGame();
  const [{ client, player: { viewer } }, other] = [await join(), await join()];
  const [a, b] = [spawnNamed(world, "aaaaa", 1), spawnNamed(world, "bbbbb", 2)];
  viewer.hide(a);
  await tick();
  assert.deepEqual(names(client), ["bbbbb"]);
  assert.equal(viewer.hiddenCount, 1);
  viewer.show(a);
  viewer.hide(b);
  await tick();
  assert.deepEqual(names(client), ["aaaaa"]);
  assert.deepEqual(names(other.client), ["aaaaa", "bbbbb"]);
  assert.throws(() => viewer.hide(viewer.entity!), /own entity/);
});

test("an entity that is hidden and shown again at once stays one replica, still updating", async () => {
  const { world, join, tick } = await startSmallGame();
  const entity = spawnNamed(world, "a", 1);
  const { client, player, replica } = await join();
  const [news, before] = [watch(client), replica(entity)!];
  player.viewer.hide(entity);
  player.viewer.show(entity);
  world.get(entity, Transform).position.x = 3;
  await tick();
  assert.deepEqual(news, []);
  assert.equal(client.view.get(before, Transform).position.x, 3);
});

test("an override reaches only its viewer, keeps the truth from it, and checksums agree throughout", async () => {
  const { world, join, tick, during } = await startSmallGame();
  const [fooled, other] = [await join(), await join()];
  const spy = world.spawn(at(1), Nameplate({ text: "the spy" }), Health({ hp: 7 }));
  during("queue", () => {
    assert.deepEqual(fooled.player.viewer.newlyVisible, [spy]);
    fooled.player.viewer.queueUpdate(spy, Nameplate({ text: "a guard" }));
    fooled.player.viewer.queueUpdate(spy, Marked());
    fooled.player.viewer.queueRemove(spy, Health);
  });
  for (let i = 0; i < 70; i++) {
    world.get(spy, Transform).position.z += 0.125;
    if (i === 20) fooled.player.viewer.clear();
    await tick();
    const replica = fooled.replica(spy)!;
    assert.deepEqual([names(fooled.client), names(other.client)], [["a guard"], ["the spy"]]);
    assert.deepEqual([fooled.client.view.has(replica, Health), fooled.client.view.has(replica, Marked)], [false, true]);
    assert.equal(fooled.client.view.get(replica, Transform).position.z, (i + 1) * 0.125);
  }
  assert.deepEqual([fooled.wire.carried("the spy"), other.wire.carried("the spy")], [false, true]);

  const news = watch(fooled.client);
  fooled.player.viewer.lift(spy, Health);
  await tick();
  assert.equal(fooled.client.view.get(fooled.replica(spy)!, Health).hp, 7);
  fooled.player.viewer.lift(spy);
  await tick(40);
  assert.deepEqual([names(fooled.client), news], [["the spy"], []]);
  assert.ok(!fooled.client.view.has(fooled.replica(spy)!, Marked));
  for (const { client } of [fooled, other]) assert.ok(client.stats.checks >= 3 && client.stats.mismatches === 0);
});

test("an override is refused for an entity that is not visible, or a component that does not replicate", async () => {
  const { world, join } = await startSmallGame();
  const far = spawnNamed(world, "far", 500);
  const { player: { viewer } } = await join();
  assert.throws(() => viewer.queueUpdate(far, Marked()), /Marked of entity \d+: it is not visible to player 1/);
  assert.throws(() => viewer.queueRemove(far, Nameplate), /not visible/);
  assert.throws(() => viewer.queueRemove(viewer.entity!, Owner), /Owner: it is not among the game's components/);
  assert.throws(() => viewer.visible.add(far), /Only a system in FindVisibleEntities/);
});

test("an entity that walks along the edge does not flicker", async () => {
  const { world, join, tick } = await startSmallGame();
  const entity = spawnNamed(world, "a", RADIUS + 0.01);
  const { client } = await join();
  const news = watch(client);
  const walkTo = (x: number) => (world.get(entity, Transform).position.x = x, tick());
  await walkTo(RADIUS + 1);
  assert.deepEqual(news, []);
  for (let i = 0; i < 20; i++) await walkTo(i % 2 === 0 ? RADIUS : RADIUS + 2);
  assert.deepEqual(news, ["a entered"]);
  for (let i = 0; i < 20; i++) await walkTo(i % 2 === 0 ? RADIUS + 2.01 : RADIUS + 0.01);
  assert.deepEqual(news, ["a entered", "a left"]);
});

test("distance is measured in three dimensions", async () => {
  const { world, join } = await startSmallGame();
  world.spawn(at(0, 0, RADIUS), Nameplate({ text: "overhead" }));
  world.spawn(at(25, 0, 25), Nameplate({ text: "too high" }));
  assert.deepEqual(names((await join()).client), ["overhead"]);
});

test("leaving view and dying in view are told apart, once, and only to those who saw", async () => {
  const { world, join, tick } = await startSmallGame();
  const [leaver, victim] = [spawnNamed(world, "leaver", 1), spawnNamed(world, "victim", 2)];
  const [witness, distant] = [await join(), await join()];
  world.get(distant.player.entity!, Transform).position.x = -1000;
  await tick(15);
  const news = watch(witness.client);
  distant.wire.downstream.length = 0;
  world.get(leaver, Transform).position.x = 100;
  await tick();
  world.despawn(leaver);
  world.despawn(victim);
  await tick(3);
  assert.deepEqual(news, ["leaver left", "victim died"]);
  assert.deepEqual(distant.wire.downstream.map((packet) => packet[3]), Array(4).fill(EMPTY_BODY), "empty bodies");
});

for (const phase of ["simulation", "find", "queue"] as Phase[]) {
  test(`an entity spawned and despawned within the ${phase} phase leaves nothing`, async () => {
    const { world, join, tick, during } = await startSmallGame();
    const { client } = await join();
    const news = watch(client);
    let doomed = spawnNamed(world, "new on this tick", 1);
    during(phase, () => {
      world.despawn(doomed);
      world.despawn(doomed = spawnNamed(world, "brief", 1));
    });
    await tick(35);
    assert.deepEqual([news, client.view.query().size, client.stats.mismatches], [[], 1, 0]);
  });
}

test("an entity that dies with updates queued leaves nothing for its slot's next entity", async () => {
  const { world, join, tick, during } = await startSmallGame();
  const doomed = spawnNamed(world, "doomed", 1);
  const { client, player: { viewer } } = await join();
  const news = watch(client);
  during("queue", () => {
    world.get(doomed, Transform).position.x = 2;
    viewer.queueUpdate(doomed, Nameplate({ text: "masked" }));
    viewer.hide(doomed);
    world.despawn(doomed);
    spawnNamed(world, "heir", 3);
  });
  await tick(2);
  assert.deepEqual(news, ["doomed died", "heir entered"]);
});

test("components added and removed within one tick leave the client as the server is", async () => {
  const { world, join, tick } = await startSmallGame();
  const entity = world.spawn(at(1), Health({ hp: 1 }), Nameplate({ text: "old" }));
  const { client, replica } = await join();
  world.add(entity, Marked());
  world.remove(entity, Marked, Health);
  world.get(entity, Nameplate).text = "new";
  world.add(entity, Health({ hp: 2 }));
  await tick();
  assert.deepEqual([client.view.has(replica(entity)!, Marked), names(client)], [false, ["new"]]);
  assert.equal(client.view.get(replica(entity)!, Health).hp, 2);
  world.get(entity, Health).hp = 3;
  world.remove(entity, Health);
  world.add(entity, Marked());
  await tick();
  assert.deepEqual([client.view.has(replica(entity)!, Health), client.view.has(replica(entity)!, Marked)], [
    false,
    true,
  ]);
});

test("a late command or a stale handle does not touch the slot's new entity", async () => {
  const { world, join, tick } = await startSmallGame();
  const { client, player: { viewer } } = await join();
  const old = spawnNamed(world, "old", 1);
  await tick();
  const stale = world.get(old, Transform).position;
  world.commands.add(old, Nameplate({ text: "late" }));
  world.commands.remove(old, Transform);
  world.commands.despawn(old);
  world.despawn(old);
  const heir = spawnNamed(world, "heir", 2);
  assert.equal(heir % 2 ** 20, old % 2 ** 20, "the slot is reused");
  viewer.hide(old);
  assert.equal(world.despawn(old), false);
  assert.throws(() => stale.x = 99, /Transform.position.x: its entity or component is gone/);
  assert.throws(() => viewer.queueRemove(old, Nameplate), /not visible/);
  await tick();
  assert.deepEqual([names(client), world.get(heir, Transform).position.x], [["heir"], 2]);
});

test("a clone has its own NetworkId", async () => {
  const { world, join } = await startSmallGame();
  const original = spawnNamed(world, "twin", 1);
  const clone = world.clone(original, at(2));
  assert.notEqual(world.get(clone, NetworkId).id, world.get(original, NetworkId).id);
  assert.deepEqual(names((await join()).client), ["twin", "twin"]);
});

test("a ServerOnly entity replicates only while it lacks the tag", async () => {
  const { world, join, tick } = await startSmallGame();
  const entity = world.spawn(at(1), Nameplate({ text: "shy" }), ServerOnly());
  const news = watch((await join()).client);
  world.remove(entity, ServerOnly);
  await tick();
  world.add(entity, ServerOnly());
  await tick();
  assert.deepEqual(news, ["shy entered", "shy died"]);
});

for (const call of ["clear", "despawnAll"] as const) {
  for (const phase of ["simulation", "find", "queue"] as Phase[]) {
    test(`after ${call}, twice, in the ${phase} phase, the next tick is a correct full sync`, async () => {
      const { world, join, tick, during } = await startSmallGame();
      const [stays, goes] = [spawnNamed(world, "stays", 1), spawnNamed(world, "goes", 2)];
      const { client, player: { viewer }, replica } = await join();
      const [own, news] = [client.entity!, watch(client)];
      during(phase, () => {
        viewer[call]();
        viewer[call]();
        assert.equal(world.resource(Tracker).visibleOf(stays), undefined);
        world.despawn(goes);
        world.get(stays, Transform).position.x = 4;
      });
      await tick(2);
      assert.deepEqual(news, call === "clear" ? ["goes left"] : ["stays left", "goes left", "stays entered"]);
      assert.equal(client.view.get(replica(stays)!, Transform).position.x, 4);
      assert.deepEqual([client.entity, client.view.isAlive(own), client.stats.resyncs], [own, true, 1]);
    });
  }

  test(`${call} before anything was sent does no harm`, async () => {
    const { world, join } = await startSmallGame({
      onJoin(world, player) {
        player.viewer[call]();
        return world.spawn(Transform());
      },
    });
    spawnNamed(world, "a", 1);
    const { client } = await join();
    assert.deepEqual([names(client), client.stats.resyncs, client.entity !== undefined], [["a"], 0, true]);
  });
}

test("a viewer that teleports millions of blocks, either way, gets the exact set at the usual precision", async () => {
  const { world, join, tick } = await startSmallGame();
  const { client, player, replica } = await join();
  const places = [0, 30_000_000.3, -30_000_000.3, 2 ** 20, -0.3];
  const landmarks = places.map((x) => spawnNamed(world, String(x), x + 1, -x));
  for (const [i, x] of places.entries()) {
    world.get(player.entity!, Transform).position = { x, y: 0, z: -x };
    await tick();
    assert.deepEqual(names(client), Math.abs(x) < 1 ? ["-0.3", "0"] : [String(x)]);
    assert.ok(Math.abs(client.view.get(replica(landmarks[i])!, Transform).position.x - (x + 1)) <= 1 / 128);
  }
});

test("a requested view radius is rounded up to chunks and capped, or refused", async () => {
  const { join, tick } = await startSmallGame({ maxViewRadius: 100 });
  const { client, player: { viewer }, wire } = await join({ viewRadius: 33 });
  await tick(4);
  assert.equal(viewer.viewRadius, 64);
  for (const [asked, granted] of [[0.5, 32], [1e300, 100], [96, 96], [Infinity, 100]]) {
    client.requestViewRadius(asked);
    await tick(8);
    assert.equal(viewer.viewRadius, granted);
  }
  for (const bad of [-1, 0, NaN]) assert.throws(() => client.requestViewRadius(bad), /positive number of blocks/);
  for (const bad of [-1, 1e9, NaN]) assert.throws(() => viewer.viewRadius = bad, /from 0 to 4096/);

  client.requestViewRadius(1);
  await tick(8);
  assert.equal(viewer.viewRadius, 32);
  wire.up = () => undefined;
  wire.inject(inputMessage({ viewRadius: 2 ** 52 }));
  await tick();
  assert.equal(viewer.viewRadius, 100);
});

test("Visible says who sees an entity, who did, and who newly does", async () => {
  const { world, join, tick, during } = await startSmallGame();
  const [a, b] = [(await join()).player, (await join()).player];
  const tracker = world.resource(Tracker);
  world.get(b.entity!, Transform).position.x = 100;
  const entity = spawnNamed(world, "a", 0);
  const observe = () => {
    const visible = tracker.visibleOf(entity);
    return visible &&
      [visible.previousVisibleTo, visible.visibleTo, visible.newlyVisibleTo].map((viewers) =>
        viewers.map((viewer) => viewer.playerId)
      );
  };
  await tick();
  assert.deepEqual(observe(), [[], [1], [1]]);
  await tick();
  assert.deepEqual(observe(), [[1], [1], []]);
  world.get(entity, Transform).position.x = 100;
  during("queue", () => {
    assert.deepEqual([[...a.viewer.visible], [...a.viewer.sent]], [[a.entity], [a.entity, entity]]);
    assert.deepEqual([b.viewer.visible.has(entity), b.viewer.sent.has(entity)], [true, false]);
  });
  await tick();
  assert.deepEqual(observe(), [[1], [2], [2]]);
  world.get(entity, Transform).position.x = 500;
  await tick();
  assert.equal(observe(), undefined);
  assert.equal(tracker.viewerOf(b.entity!), b.viewer);
});

test("owner-only fields follow the owner, and nobody else has those bytes", async () => {
  const { world, join, tick } = await startSmallGame();
  const [first, second, third] = [await join(), await join(), await join()];
  const chest = world.spawn(
    at(1),
    Health({ ammo: 9 }),
    Secret({ text: "the password" }),
    Owner({ player: first.player.id }),
  );
  const holdings = () =>
    [first, second, third].map(({ client, replica }) => {
      const entity = replica(chest)!;
      return [client.owns(entity), client.view.get(entity, Health).ammo, client.view.tryGet(entity, Secret)?.text];
    });
  const [owner, stranger] = [[true, 9, "the password"], [false, 0, undefined]];
  await tick();
  assert.deepEqual(holdings(), [owner, stranger, stranger]);
  world.get(chest, Owner).player = second.player.id;
  await tick(35);
  assert.deepEqual(holdings(), [stranger, owner, stranger]);
  assert.deepEqual([first, second, third].map(({ wire }) => wire.carried("the password")), [true, true, false]);
});

test("viewers with the same view share one body on the bus", async () => {
  const { world, join, tick, bus } = await startSmallGame();
  const seats = [];
  for (let i = 0; i < 10; i++) seats.push(await join());
  let entryBytes = 0;
  bus.copies = (stream, entry) => (stream.startsWith("gateway") && (entryBytes = entry.length), 1);
  for (let i = 0; i < 100; i++) spawnNamed(world, `entity ${i}`, i / 10);
  await tick();
  const packetBytes = seats[0].wire.downstream.at(-1)!.length;
  assert.ok(packetBytes > 1000 && entryBytes < packetBytes + 200, `${entryBytes} on the bus, ${packetBytes} each`);
  for (const { client } of seats) assert.equal(names(client).length, 100);
});

test("a value that its field cannot carry is clamped and reported, and the stream stays intact", async () => {
  const harness = await startSmallGame();
  const { world, join, tick, log } = harness;
  const [entity, lost] = [world.spawn(at(1), Health(), Nameplate()), spawnNamed(world, "lost", 2)];
  const { client, replica } = await join();
  harness.expectsLog = true;
  world.get(entity, Health).hp = 300;
  world.get(entity, Transform).yaw = NaN;
  world.get(entity, Nameplate).text = "é".repeat(40);
  world.get(lost, Transform).position.x = NaN;
  await tick(35);
  assert.equal(client.view.get(replica(entity)!, Health).hp, 255);
  assert.equal(client.view.get(replica(entity)!, Transform).yaw, 0);
  assert.deepEqual([names(client), world.get(entity, Health).hp, client.stats.mismatches], [["é".repeat(32)], 300, 0]);
  const fields = new Set(log.lines.map(({ field }) => field));
  for (const field of ["Health.hp", "Transform.yaw", "Nameplate.text", "Transform.position"]) {
    assert.ok(fields.has(field), field);
  }
});
