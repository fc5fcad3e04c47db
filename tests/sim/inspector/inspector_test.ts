import assert from "node:assert/strict";
import { test } from "node:test";
import { Nameplate, system, Transform } from "sightline";
import { Health, spawnNamed, startSmallGame } from "../../support/small_game.ts";

const stir = system("stir", (world) => {
  for (const entity of world.query(Transform, Nameplate)) {
    world.get(entity, Transform).position.y = world.random();
    world.get(entity, Nameplate).text = `${world.tick % 7}`;
  }
});

test("inspecting changes no byte that a client gets, accounts for them all, and leaves nothing on once it stops", async () => {
  const downstreams = [];
  for (const inspects of [false, true]) {
    const { world, sim, join, tick } = await startSmallGame({ systems: [stir] });
    for (let x = 0; x < 50; x++) spawnNamed(world, "", x);
    const { wire, client, player } = await join({ name: "ada", delayMs: 50 });
    const ask = () => inspects ? sim.inspector.world({ world: "main", player: 1, entity: player.entity }) : undefined;
    await ask();
    const before = client.stats.bytesReceived;
    await tick(30);
    const report = await ask();
    if (report) {
      const { bytesPerSecond: bytes, players: [{ roundTripMs, seenCount }] } = report;
      const total = Object.values(bytes).reduce((sum, part) => sum + part);
      assert.ok(
        Math.abs(total / (client.stats.bytesReceived - before) - 1) < 0.1 && bytes["Transform.position"] > total / 4 &&
          bytes["Nameplate.text"] > total / 4,
      );
      assert.ok(roundTripMs >= 100 && roundTripMs < 140, `${roundTripMs}`);
      assert.deepEqual([seenCount, report.entities.filter((entity) => entity[3]).length], [
        client.view.query().size,
        seenCount,
      ]);
      assert.deepEqual(JSON.parse(report.components!.Health), world.read(player.entity!, Health));
    }
    await tick(91);
    const { observers, tracker } = sim.worlds.get("main")!;
    assert.deepEqual([observers.size, tracker.channels[0].encoder.meter], [0, undefined]);
    downstreams.push(wire.downstream);
  }
  assert.deepEqual(downstreams[0], downstreams[1]);
});
