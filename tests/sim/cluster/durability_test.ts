import assert from "node:assert/strict";
import { test } from "node:test";
import { system } from "sightline";
import { Players } from "sightline/server";
import { ServerKind } from "../../../proto/packet.ts";
import { type CompletedMove, MoveJournal } from "../../../sim/cluster/move_journal.ts";
import type { Session } from "../../../sim/players/session.ts";
import { cavesServer, Count, game, Travel } from "../../support/caves.ts";
import { Fleet, type SimProcess } from "../../support/fleet.ts";

// Each step of a move or a handover relies on a checkpoint. Here that checkpoint is never written.

const stopSaving = (sim: SimProcess) => sim.registry.save = () => Promise.resolve(false);

/** Ada is in main, and cave.a runs on the other sim. */
async function start() {
  const fleet = await Fleet.start(game, cavesServer({ worlds: { main: {}, "cave.*": {} } }));
  const { client } = await fleet.join({ name: "ada" });
  await fleet.wait(1);
  await fleet.join({ world: "cave.a" });
  await fleet.wait(1.2);
  const [[source], [target]] = [fleet.holdersOf("main"), fleet.holdersOf("cave.a")];
  assert.notEqual(source, target);
  const places = () =>
    fleet.sims.flatMap(({ sim }) => [...sim.worlds])
      .flatMap(([world, { roster }]) =>
        [...roster.sessions.values()].filter(({ name }) => name === "ada").map(() => world)
      );
  return { fleet, client, source, target, places };
}

for (const [side, expected] of [["source", "main"], ["target", "cave.a"]] as const) {
  test(`a move waits for its ${side} to be saved, so that a crash there neither doubles nor loses the player`, async () => {
    const { fleet, client, places, ...sims } = await start();
    stopSaving(sims[side]);
    client.send(Travel, { to: "cave.a" });
    await fleet.wait(3);
    sims[side].kill();
    await fleet.wait(6);
    assert.deepEqual([places(), client.world, client.stats.rejoins], [[expected], expected, 0]);
  });
}

test("the target remembers a move until the source has saved that it is over", async () => {
  const { fleet, client, source, places } = await start();
  client.send(Travel, { to: "cave.a" });
  await fleet.waitFor(() => places()[0] === "cave.a");
  stopSaving(source);
  await fleet.wait(15);
  await fleet.until(client.close());
  source.kill();
  await fleet.wait(6);
  assert.deepEqual(places(), []);
});

test("a handover's checkpoint is a rewind once another sim has played on from it", async () => {
  const fleet = await Fleet.start(game, cavesServer({ worlds: ["main"] }));
  await fleet.wait(1);
  const { timeline } = fleet.hostOf(),
    [first] = fleet.holdersOf("main"),
    second = fleet.sims.find((sim) => sim !== first)!;
  stopSaving(second);
  await fleet.until(fleet.drain(first));
  await fleet.wait(2);
  assert.equal(fleet.hostOf().timeline, timeline);
  second.kill();
  await fleet.until(fleet.addSim());
  await fleet.wait(3);
  assert.notEqual(fleet.hostOf().timeline, timeline);
});

test("a player who is moved on its first tick after a crash is told of the rewind before any message", async () => {
  let isRestored = false;
  const portal = system("portal", (world) => {
    for (const player of world.resource(Players).values()) {
      if (!isRestored || world.name !== "main" || !(player as Session).connection) continue;
      player.send(Count, { n: 0 });
      player.moveTo("cave.a");
    }
  });
  const fleet = await Fleet.start(game, cavesServer({ systems: [portal], onRestore: () => void (isRestored = true) }));
  const { client, news, wire } = await fleet.join();
  client.onMessage(Count, ({ n }) => n === 0 && news.push("message"));
  await fleet.wait(1.2);
  fleet.holdersOf("main")[0].kill();
  // The one full sync that it would get there is lost.
  wire.down = (bytes) => bytes[0] === ServerKind.FullSync && client.world === "main" ? undefined : bytes;
  await fleet.wait(6);
  assert.deepEqual(news, ["rewound", "message", "moved"]);
});

test("a move is offered to another sim's journal until that confirms it", () => {
  const { clock, hub: bus, log } = new Fleet(game, cavesServer());
  const sent: string[] = [];
  const journal = new MoveJournal(
    { id: "a", clock, bus, log },
    () => ["b"],
    (to, { journal }) => sent.push(`${journal} to ${to}`),
  );
  journal.note({ id: "1", traveller: {} } as CompletedMove);
  journal.keepUp();
  journal.receive({ journal: "kept", simId: "b", id: "1" });
  journal.keepUp();
  assert.deepEqual(sent, ["move to b", "move to b"]);
});
