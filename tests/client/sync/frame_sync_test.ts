import assert from "node:assert/strict";
import { test } from "node:test";
import {
  component,
  defineGame,
  event,
  message,
  NetworkId,
  OwnerOnly,
  resource,
  system,
  t,
  Transform,
  type World,
} from "sightline";
import { CloseCode } from "sightline/client";
import { broadcast, defineServer, onMessage, playReplay, sendToViewers, type ServerOptions } from "sightline/server";
import { checksumOf } from "sightline/snapshots";
import { FrameSyncStrategy, SnapshotInterpolationStrategy } from "sightline/sync";
import { concatenate } from "../../../base/arrays.ts";
import { seededRandom } from "../../../shared/random.ts";
import { startHarness } from "../../support/harness.ts";
import { Arrow, Chief, Gift, randomOrder, Soldier, startWar, Tally, warGame } from "../../support/war.ts";

type War = Awaited<ReturnType<typeof startWar>>;
type JoinedClient = Awaited<ReturnType<War["enlist"]>>;
const EVERYWHERE = { from: { x: 0, y: 0 }, to: { x: 1000, y: 1000 }, target: { x: 5, y: 5 } };

/** Each client's confirmed world must have the checksum that the referee's had on that frame. */
async function assertInStep(war: War, seats: JoinedClient[]) {
  const referee = new Map<number, number>();
  for (let i = 0; i < 30; i++) {
    await war.tick();
    referee.set(war.world.tick, checksumOf(war.world));
  }
  for (const { strategy, client, desyncs } of seats) {
    assert.equal(strategy.checksum, referee.get(strategy.world.tick));
    assert.deepEqual([client.stats.mismatches, desyncs], [0, []]);
    assert.ok(client.stats.checks > 0);
  }
}

test("eight clients with different latencies, one late and one rejoining, end 10,000 frames with the referee's checksum", async () => {
  const war = await startWar();
  const random = seededRandom(5);
  const enlist = (i: number) =>
    war.enlist(`p${i}`, { mode: i % 2 ? "rollback" : "lockstep", inputDelayFrames: i >> 2 }, {
      network: { roundTripMs: 40 * i, jitterMs: 4 * i, loss: i === 5 ? 0.01 : 0 },
      interpolation: true,
    });
  const seats: JoinedClient[] = [];
  for (let i = 0; i < 7; i++) seats.push(await enlist(i));
  for (let frame = 0; frame < 10_000; frame++) {
    if (frame === 4000) seats.push(await enlist(7));
    if (frame === 7000) {
      await war.until(seats[3].client.close());
      seats[3] = await enlist(3);
    }
    if (frame % 1000 === 0) war.world.emit(Gift, { amount: 1 });
    const { input, view } = seats[Math.floor(random() * seats.length)].client;
    const act = Math.floor(random() * 12);
    if (act === 0) input.set({ walk: Math.floor(random() * 5) - 2 });
    if (act === 1) input.set({ shoot: !input.controls.shoot.down });
    if (act === 2) input.set({ follow: [...view.query()][Math.floor(random() * 20)] ?? null });
    if (act === 3 && input.controls.orders.length < 4) input.emit("orders", randomOrder(random));
    await war.tick();
  }
  await assertInStep(war, seats);
  assert.deepEqual(seats[7].strategy.resource(Tally), { gifts: 10, leavers: ["p3"] });
  assert.deepEqual(seats.map(({ client }) => client.stats.rollbacks > 50), seats.map((_, i) => i % 2 === 1));
  assert.ok([...war.world.query(Soldier)].some((soldier) => war.world.get(soldier, Soldier).leader !== null));
});

test("lockstep shows an input after a round trip, and rollback at once; both end alike", async () => {
  const war = await startWar();
  const waits = [];
  for (const mode of ["lockstep", "rollback"] as const) {
    const { client } = await war.enlist(mode, { mode }, { delayMs: 100 });
    await war.tick(60);
    const { rollbacks } = client.stats;
    client.input.set({ shoot: true });
    let ticks = 0;
    for (; client.view.query(Arrow).size === 0; ticks++) await war.tick();
    waits.push(ticks);
    assert.equal(client.view.get(client.view.query(Arrow).first()!, Arrow).archer, client.entity);
    assert.ok(client.owns(client.entity!));
    await war.tick(40);
    assert.deepEqual([client.view.get(client.entity!, Chief).shots, client.stats.rollbacks], [1, rollbacks]);
  }
  assert.ok(waits[0] >= 7 && waits[1] <= 2, String(waits));
});

test("only one peer rolls back across a spawn, and checksums still match", async () => {
  const war = await startWar();
  const near = await war.enlist("near");
  const far = await war.enlist("far", { mode: "rollback" }, { delayMs: 120 });
  await war.tick(60);
  const arrows: unknown[] = [];
  far.client.onEnter((entity) => far.client.view.has(entity, Arrow) && arrows.push(entity));
  // The far player's arrow is guessed to have the id and the slot that the near one's turns out to take.
  far.client.input.set({ shoot: true });
  near.client.input.set({ shoot: true });
  await war.tick(12);
  const { view } = far.client;
  const archers = [...view.query(Arrow)].map((arrow) => view.get(view.get(arrow, Arrow).archer!, Chief).name);
  assert.deepEqual([archers.sort(), arrows.length], [["far", "near"], 2]);
  assert.deepEqual([near, far].map(({ client }) => client.stats.rollbacks > 0), [false, true]);
  await assertInStep(war, [near, far]);
});

test("a late input that corrects a frame just as it is confirmed is no desync", async () => {
  const war = await startWar();
  const seat = await war.enlist("late", { mode: "rollback" }, { delayMs: 30 });
  await war.tick(60);
  // In turn on each frame around those that carry a checksum.
  for (let round = 0; round < 31; round++) {
    seat.wire.up = () => undefined;
    seat.client.input.set({ walk: 1 + round % 2, shoot: round % 2 === 0 });
    await war.tick(4);
    seat.wire.up = (bytes) => bytes;
    await war.tick(25);
  }
  assert.ok(seat.client.stats.lateInputs >= 31);
  assert.equal(war.world.get(seat.player.entity!, Chief).shots, 16);
  await assertInStep(war, [seat]);
});

test("after a burst of input events, the history still covers the rollback window", async () => {
  const war = await startWar({ soldiers: 1 });
  const other = await war.enlist("other");
  const seat = await war.enlist("burst", { mode: "rollback" }, { delayMs: 200, inputHistoryFrames: 1 });
  await war.tick(60);
  let most = 0;
  for (let frame = 0; frame < 12; frame++) {
    for (let i = 0; i < 20; i++) seat.client.input.set({ shoot: i % 2 === 0 });
    other.client.input.set({ walk: frame });
    await war.tick();
    const shown = seat.client.view.query(Arrow).size;
    assert.ok(shown >= most, "no rollback loses an arrow");
    most = shown;
  }
  await assertInStep(war, [seat, other]);
  assert.equal(seat.client.view.get(seat.client.entity!, Chief).shots, 120);
});

test("a one-shot fires once, whether it was guessed or only learned of in a rollback", async () => {
  const war = await startWar({ soldiers: 1 });
  const other = await war.enlist("other");
  const seat = await war.enlist("me", { mode: "rollback" }, { delayMs: 100 });
  const cries = [0, 0];
  [seat, other].forEach(({ client }, i) => client.onOneShot(Soldier, "cries", () => cries[i]++));
  await war.tick(60);
  seat.client.input.emit("orders", EVERYWHERE);
  other.client.input.set({ walk: 1 });
  await war.tick(30);
  assert.deepEqual(cries, [1, 1]);
  other.client.input.emit("orders", EVERYWHERE);
  await war.tick(30);
  assert.deepEqual(cries, [2, 2]);
});

test("a silent player stalls nobody, and catches up; a spectator follows; lost packets heal", async () => {
  const war = await startWar();
  const seats = [await war.enlist("a"), await war.enlist("silent", { mode: "rollback" }), await war.enlist("watcher")];
  assert.equal(seats[2].client.entity, undefined);
  seats[1].wire.up = seats[1].wire.down = () => undefined;
  seats[0].client.input.emit("orders", EVERYWHERE);
  await war.tick(150);
  assert.deepEqual([seats[0], seats[2]].map(({ client }) => client.view.tick), [war.world.tick, war.world.tick]);
  seats[1].wire.up = seats[1].wire.down = (bytes) => bytes;
  await war.tick(60);
  war.bus.copies = () => 0;
  await war.tick(2);
  war.bus.copies = () => 1;
  await war.tick(60);
  await assertInStep(war, seats);
  assert.ok(seats.every(({ client }) => client.stats.resyncs > 0));
});

test("a planted Math.random is caught, named and healed", async () => {
  let planted = false;
  const game = warGame((world) => {
    if (planted) world.get([...world.query(Soldier)][3], Soldier).goal.y += Math.random();
  });
  const war = await startWar({ game });
  const errors: unknown[] = [];
  const seat = await war.enlist("a", { mode: "rollback" });
  await war.enlist("tester", { syncTest: true, onError: (error) => errors.push(error) });
  await war.tick(40);
  assert.deepEqual(errors, []);
  planted = true;
  await war.tick();
  planted = false;
  await war.tick(60);
  const victim = [...war.world.query(Soldier)][3];
  assert.match(String(errors), new RegExp(`System tamper is not deterministic: .* Soldier.goal.y of entity ${victim}`));
  assert.deepEqual(seat.desyncs.map(({ entity, path }) => [entity, path]), [[victim, "Soldier.at.y"]]);
  assert.notEqual(seat.desyncs[0].ours, seat.desyncs[0].referee);
  await war.tick(60);
  assert.deepEqual([seat.strategy.checksum, seat.client.stats.mismatches], [checksumOf(war.world), 1]);
});

test("a client switches between frame sync and state, and its entities keep their handles", async () => {
  const game = defineGame({
    name: "dots",
    components: [Transform],
    input: { move: t.int8() },
    systems: [{
      kind: "system",
      name: "move",
      run(world: World): void {
        for (const dot of world.query(game.input)) {
          world.get(dot, Transform).position.x += world.get(dot, game.input).move;
        }
      },
    }],
    frameSync: { onJoin: (world) => world.spawn(Transform()) },
  });
  const { join, tick, until, world } = await startHarness(game, {});
  const { client, player } = await join({ delayMs: 60, interpolation: true });
  const { entity } = client;
  const modes = [{ mode: "rollback" }, { mode: "lockstep" }, undefined, { mode: "rollback" }, undefined] as const;
  for (const options of modes) {
    const strategy = options ? new FrameSyncStrategy(options) : new SnapshotInterpolationStrategy();
    assert.equal(await until(client.sync.setStrategy(strategy)), true);
    client.input.set({ move: 1 });
    await tick(5);
    client.input.set({ move: 0 });
    await tick(20);
    assert.deepEqual([client.sync.strategy, client.entity, client.predicts(entity!)], [strategy, entity, !options]);
    assert.deepEqual(client.view.read(entity!, Transform), world.read(player.entity!, Transform));
    assert.equal(client.view.get(entity!, NetworkId).id, 1);
  }
  assert.equal(client.stats.mismatches, 0);
});

test("a frame-sync world replays", async () => {
  const parts: Uint8Array[] = [];
  const war = await startWar({ soldiers: 0, record: (bytes) => parts.push(bytes) });
  const { client } = await war.enlist("a", { mode: "rollback" });
  client.input.set({ shoot: true, walk: 2 });
  war.world.emit(Gift, { amount: 3 });
  await war.tick(40);
  await war.until(client.close());
  await war.tick(30);
  const { world, desync } = await playReplay(defineServer(war.game, {}), concatenate(...parts));
  assert.deepEqual([desync, checksumOf(world)], [undefined, checksumOf(war.world)]);
});

test("what a frame-sync game cannot do is refused by name", async () => {
  const frameSync = { onJoin: () => null };
  const Hand = component("Hand", { cards: t.uint8({ sendTo: "owner" }) });
  assert.throws(() => defineGame({ name: "g", components: [Hand], frameSync }), /cannot keep Hand.cards from anyone/);
  assert.throws(() => defineGame({ name: "g", components: [OwnerOnly], frameSync }), /cannot keep OwnerOnly/);
  assert.throws(() => defineServer(warGame(), { onJoin: () => null }), /onJoin is shared/);
  assert.throws(() => new FrameSyncStrategy({ mode: "fast" as never }), /"lockstep" or "rollback"/);

  const war = await startWar();
  const { player } = await war.enlist("a");
  assert.throws(() => player.viewer.hide(war.world.query(Soldier).first()!), /can hide nothing/);
  assert.throws(() => player.control(null), /keeps the entity/);
  war.world.spawn(OwnerOnly());
  war.expectsLog = true;
  await assert.rejects(war.enlist("b"), { code: CloseCode.ServerError });
  assert.match(String(war.log.lines[0].err), /must list OwnerOnly/);
});

const Board = component("Board", { said: t.oneShots(t.uint8()), total: t.float64() });
const [Seed, Sprouted] = [component("Seed", { tick: t.tick() }), component("Sprouted")];
const Note = message("Note", { about: t.entity() });
const [Echo, Unused] = [event<{ left: number }>("Echo"), resource("Unused", () => 0)];

/** A game for the seams between guessed frames, confirmed ones, and the server's own code. */
async function startSeams(options: ServerOptions = {}) {
  const game = defineGame({
    name: "seams",
    components: [Board, Seed, Sprouted],
    input: { say: t.oneShots(t.uint8()), sow: t.press(), noise: t.int8() },
    messages: [Note],
    systems: [system("play", (world: World): void => {
      const board = world.get(world.query(Board).first()!, Board);
      for (const echo of world.events(Echo)) board.total += --echo.left;
      world.emit(Echo, { left: 3 });
      for (const seed of world.query(Seed)) {
        if (world.tick === world.get(seed, Seed).tick + 3) world.add(seed, Sprouted());
      }
      for (const player of world.query(game.input)) {
        const { say, sow } = world.get(player, game.input);
        board.said = [...board.said, ...say];
        if (sow.presses > 0) world.spawn(Seed({ tick: world.tick }));
      }
    })],
    frameSync: { onJoin: (world) => world.spawn() },
  });
  const harness = await startHarness(game, { onStart: (world) => void world.spawn(Board()), ...options });
  const seats = [];
  for (const mode of ["lockstep", "rollback"] as const) {
    const seat = await harness.join({ strategy: new FrameSyncStrategy({ mode }), delayMs: 100 });
    const heard: number[] = [];
    seat.client.onOneShot(Board, "said", (_, item) => heard.push(item));
    seats.push({ ...seat, heard });
  }
  await harness.tick(60);
  return { ...harness, seats };
}

test("one-shots fire once by their values, when two share a frame and when one is late", async () => {
  const { seats, tick } = await startSeams();
  seats.forEach(({ client }, i) => client.input.emit("say", i + 1));
  await tick(30);
  seats[1].wire.up = () => undefined;
  seats[1].client.input.emit("say", 7);
  await tick(6);
  seats[1].wire.up = (bytes) => bytes;
  await tick(30);
  assert.deepEqual(seats.map(({ heard }) => heard.sort()), [[1, 2, 7], [1, 2, 7]]);
});

test("a rollback kills no spawn that was guessed rightly, and shares no event's payload", async () => {
  const { seats: [other, { client }], tick } = await startSeams();
  const deaths: unknown[] = [];
  client.onLeave((entity) => deaths.push(entity));
  client.input.set({ sow: true });
  for (let noise = 0; noise < 60; noise++) await (other.client.input.set({ noise }), tick());
  assert.deepEqual([client.view.query(Sprouted).size, deaths, client.stats.mismatches], [1, [], 0]);
});

test("the server's own code can read, emit and send with no desync, and no last message is lost", async () => {
  const announce = system("announce", (world) => {
    world.resource(Unused);
    for (const seed of world.query(Seed).without(Sprouted)) {
      if (world.get(seed, Seed).tick === world.tick) sendToViewers(world, seed, Note, { about: seed });
    }
  });
  const { seats, tick, join, until, world } = await startSeams({
    systems: [announce],
    handlers: [onMessage(Note, (world) => world.emit(Echo, { left: 100 }))],
    onLeave: (world) => world.emit(Echo, { left: 50 }),
  });
  const notes: unknown[] = [];
  for (const { client } of seats) {
    client.onMessage(Note, ({ about }) => notes.push(about && client.view.has(about, Seed)));
  }
  seats[0].client.input.set({ sow: true });
  seats[0].client.send(Note);
  await until((await join({ name: "half a pair: \ud800" })).client.close());
  await tick(60);
  assert.deepEqual([notes, seats.map(({ client }) => client.stats.mismatches)], [[true, true], [0, 0]]);
  broadcast(world, Note);
  await tick();
  seats[1].wire.cut();
  await tick(5);
  assert.deepEqual(notes.slice(2), [null, null]);
});
