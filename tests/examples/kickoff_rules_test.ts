import assert from "node:assert/strict";
import { test } from "node:test";
import { Transform } from "sightline";
import { startHarness } from "sightline/testing";
import { Ball, Car, Career, Driver, TICK_RATE } from "../../examples/kickoff/components.ts";
import { game, Queue, Ready, Room, Sit } from "../../examples/kickoff/game.ts";
import server from "../../examples/kickoff/server.ts";
import { matchOf } from "../../examples/kickoff/server/referee.ts";

async function start(requests) {
  const harness = await startHarness(game, server), players = [];
  const join = async (name, world) => {
    const player = await harness.join({ name, auth: name, world, prediction: false });
    return players.push(player), player;
  };
  for (const [name, world] of Object.entries(requests)) await join(name, world);
  return { harness, players, join, room: () => harness.world(players[0].client.world) };
}

/** The names in each team's cars. */
function teamsIn(world) {
  const cars = [...world.query(Car)].sort((a, b) => world.get(a, Car).seat - world.get(b, Car).seat);
  const namesOn = (team) =>
    cars.filter((car) => world.get(car, Car).team === team).map((car) => world.get(car, Driver).name).join(" ");
  return [namesOn("blue"), namesOn("orange")];
}

test("kickoff's queue seats four in one match, which starts by itself", async () => {
  const { harness, players, room } = await start(Object.fromEntries([..."abcd"].map((name) => [name, Queue.join()])));
  await harness.until(() => players.every(({ client }) => Room.has(client.world)) && matchOf(room()).phase === "play");
  assert.deepEqual(teamsIn(room()).flatMap((names) => names.split(" ")).sort(), [..."abcd"]);
});

test("one who is alone in kickoff's queue plays with bots after 15 seconds", async () => {
  const { harness, players: [{ client }], room } = await start({ ada: Queue.join() });
  await harness.tick(14 * TICK_RATE);
  assert.ok(Queue.has(client.world));
  await harness.tick(2 * TICK_RATE);
  assert.deepEqual([teamsIn(room()), matchOf(room()).phase], [["ada Breeze", "Ember Rusty"], "play"]);
});

test("in kickoff a fifth player watches, a bot takes over from one who leaves, and only players hold up a match", async () => {
  const { harness, players, join, room } = await start({ a: Room.create({ private: true }) });
  const code = Room.codeOf(players[0].client.world);
  for (const name of "bcde") await join(name, Room.join({ code }));
  const [, b, , , e] = players;
  assert.deepEqual([teamsIn(room()), e.client.view.query(Car).size], [["a c", "b d"], 4]);
  b.client.close();
  await harness.tick(5);
  assert.deepEqual(teamsIn(room()), ["a c", "Ember d"]);
  for (const { client } of players.filter((player) => player !== b && player !== e)) {
    client.send(Ready, { isReady: true });
  }
  await harness.until(() => matchOf(room()).phase === "play");
  e.client.send(Sit, { place: "orange" });
  await harness.tick(5);
  assert.deepEqual(teamsIn(room()), ["a c", "Ember d"]);
});

test("kickoff saves a win for the winners alone, through a crash", async () => {
  const { harness, players: [ada], join, room } = await start({
    ada: Room.create({ params: { goals: 1 }, joinParams: { isReady: true } }),
  });
  await join("bo", Room.join({ name: ada.client.world }));
  await harness.until(() => matchOf(room()).phase === "play");
  room().get(room().query(Ball).first(), Transform).position.x = 33;
  await harness.tick(1.5 * TICK_RATE);
  await harness.crash(ada.client.world);
  await harness.until(() => matchOf(room()).phase === "over");
  await harness.tick(3 * TICK_RATE);
  const winsOf = async (user) => (await harness.until(harness.backend.loadSave(user))).get(Career).wins;
  assert.deepEqual([await winsOf("ada"), await winsOf("bo")], [1, 0]);
});
