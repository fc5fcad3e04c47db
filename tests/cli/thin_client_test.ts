import assert from "node:assert/strict";
import { test } from "node:test";
import { defineGame, message, system, t, Transform } from "sightline";
import { broadcast, Players } from "sightline/server";
import { ThinClient } from "../../cli/load/thin_client.ts";
import { settingsFrom } from "../../client/connect.ts";
import { startHarness, Wire } from "../support/harness.ts";

const News = message("News", { text: t.string({ maxBytes: 1000 }) });

for (const sendRate of [30, 10]) {
  test(`at a sendRate of ${sendRate}, a thin client plays on time through messages, a gap and a cut socket`, async () => {
    const game = defineGame({
      name: "thin",
      sendRate,
      components: [Transform],
      input: { fire: t.press() },
      messages: [News],
    });
    let presses = 0;
    const { bus, clock, gateways, world, tick, until } = await startHarness(game, {
      onJoin: (world) => world.spawn(Transform()),
      systems: [system("count", (world) => {
        for (const entity of world.query(game.input)) presses += world.get(entity, game.input).fire.presses;
        // More in all than may wait for one client.
        for (let i = 0; i < 20; i++) broadcast(world, News, { text: "x".repeat(1000) });
      })],
    });
    const wire = new Wire(clock, gateways[0], 30);
    const thin = new ThinClient(wire, game, settingsFrom({ clock, random: () => 0.5 }), 60);
    await until(thin.joined);
    const [player] = world.resource(Players).values();
    const loseOne = () => bus.copies = (stream) => stream.startsWith("gateway:") ? (bus.copies = () => 1, 0) : 1;
    for (const fault of [() => {}, loseOne, () => wire.cut()]) {
      fault();
      await tick(60);
      const before = [presses, thin.stats.ticks];
      for (let i = 0; i < 20; i++) {
        thin.input.set({ fire: i % 2 === 0 });
        await tick(3);
      }
      await tick(30);
      assert.deepEqual(
        [presses - before[0], thin.stats.ticks - before[1], thin.isConnected],
        [10, 90, true],
        thin.lostBecause,
      );
    }
    assert.deepEqual([...world.resource(Players).values()], [player]);
    assert.deepEqual(player.stats, { lateInputs: 0, resyncs: 1 });
    assert.equal((await until(thin.close())).reason, "goodbye");
  });
}
