import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { component, system, t, Transform, type World } from "sightline";
import { defineServer, playReplay } from "sightline/server";
import { checksumOf } from "sightline/snapshots";
import { concatenate } from "../../../base/arrays.ts";
import { encodeRecord } from "../../../sim/replay/format.ts";
import { startHarness } from "../../support/harness.ts";
import { recordVillage } from "../../support/village_play.ts";
import { Diary, game, options, server, Weather } from "../../support/village_server.ts";

test("a replay of joins, leaves, kicks, inputs, messages, requests and outside events gives the same world", async () => {
  const happened = new Set<string>();
  // In seed 14, a player leaves with a request open.
  for (let seed = 12; seed < 12 + Number(Deno.env.get("PROPERTY_RUNS") ?? 5); seed++) {
    const { bytes, world } = await recordVillage(seed, 450);
    const { checks, desync, cutShort, world: replayed } = await playReplay(server, bytes, { onWarning: assert.fail });
    assert.deepEqual([checks, desync, cutShort, replayed.tick], [15, undefined, false, world.tick], `seed ${seed}`);
    for (const entry of replayed.resource(Diary)) {
      happened.add(typeof entry === "string" ? entry.split(" ").at(-2) ?? entry : typeof entry);
    }
  }
  assert.deepEqual(["kicked", "lost", "timeout", "bigint", "object"].filter((what) => !happened.has(what)), []);
});

test("a replay can stop at a tick, and one that is cut anywhere plays to its last whole frame", async () => {
  const { bytes, records, checksums } = await recordVillage(1, 40);
  assert.equal(checksumOf((await playReplay(server, bytes, { untilTick: 25 })).world), checksums[25]);
  const whole = concatenate(...records.slice(0, 30));
  const tails = [1, 11, 12, records[30].length - 1].map((length) => records[30].subarray(0, length));
  for (const tail of [...tails, new Uint8Array(4096)]) {
    const { world, cutShort } = await playReplay(server, concatenate(whole, tail));
    assert.deepEqual([world.tick, checksumOf(world), cutShort], [29, checksums[29], true]);
  }
});

test("a planted Math.random is caught within a second, and what it spoiled is named", async () => {
  const Dice = component("Dice", { roll: t.float64() });
  const systems = [
    ...options.systems!,
    system("cheat", (world) => world.tick === 40 && world.spawn(Dice({ roll: Math.random() }))),
  ];
  const { bytes } = await recordVillage(1, 100, { systems, components: [Dice] });
  const { world, checks, desync } = await playReplay(defineServer(game, { ...options, systems }), bytes);
  assert.deepEqual([world.tick, checks, desync], [60, 1, ["Dice"]]);
});

test("a replay starts from what onStart made then, not from what it makes now", async () => {
  const Saved = component("Saved");
  const { bytes } = await recordVillage(1, 30, {
    onStart: (world: World) => world.spawn(Transform({ yaw: Math.random() }), Saved()),
    components: [Saved],
  });
  await assert.rejects(playReplay(server, bytes), /it has Saved, which the server's components do not list/);
  assert.equal((await playReplay(defineServer(game, { ...options, components: [Saved] }), bytes)).checks, 1);
});

test("a replay that is corrupt, newer, or of another game gives a clear error", async () => {
  const { bytes, records } = await recordVillage(1, 10);
  const start = {
    format: "sightline-replay",
    formatVersion: 1,
    game: "village",
    tickRate: 30,
    world: "main",
    snapshot: new Uint8Array(),
  };
  const at = records[0].length;
  const cases: [Uint8Array, RegExp][] = [
    [new Uint8Array(), /it is empty/],
    [new TextEncoder().encode("tick,id,x,y,z,yaw"), /it is not a replay/],
    [bytes.with(at + 3, 0x40), new RegExp(`corrupt at byte ${at}`)],
    [bytes.with(at + 13, 0x40), new RegExp(`corrupt at byte ${at}`)],
    [encodeRecord({ ...start, formatVersion: 2 }), /in format 2, .* reads up to 1: upgrade/],
    [encodeRecord({ ...start, game: "chess" }), /of the game "chess", not village/],
    [encodeRecord(start), /Cannot open the snapshot/],
  ];
  for (const [bad, message] of cases) await assert.rejects(playReplay(server, bad), { name: "ReplayError", message });
});

test("when a write fails, or an event cannot be stored, recording stops, that is logged once, and the game goes on", async () => {
  for (const diskIsFull of [true, false]) {
    let writes = 0;
    const harness = await startHarness(
      game,
      { onJoin: () => null },
      1,
      () => ++writes > 5 && diskIsFull && assert.fail("no space"),
    );
    harness.expectsLog = true;
    await harness.tick(5);
    harness.world.emit(Weather, { rain: (() => {}) as never });
    await harness.tick(5);
    assert.deepEqual([harness.log.lines.map(({ message }) => message), harness.world.tick, writes], [
      ["recording has stopped", "the world cannot be saved"],
      10,
      6,
    ]);
  }
});

test("the stored replay of format 1 plays whole, and matches its checksums", async () => {
  const { checks, desync, cutShort } = await playReplay(
    server,
    readFileSync(new URL("../../fixtures/village.v1.replay", import.meta.url)),
  );
  assert.deepEqual([checks, desync, cutShort], [15, undefined, false]);
});
