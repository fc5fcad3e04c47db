import assert from "node:assert/strict";
import { test } from "node:test";
import { CloseCode } from "sightline/client";
import { defineQueue, defineWorld, leaveQueue, moveTogether, onMessage, Players } from "sightline/server";
import { seededRandom } from "../../../shared/random.ts";
import { findMatches } from "../../../sim/queue/matchmaking.ts";
import { Duel, duelServer, game, Say, startRecorded } from "../../support/duel.ts";
import { Fleet } from "../../support/fleet.ts";

/** A player's name is its skill. In a party's world, any message queues the party. In the queue, it cancels. */
function queueServer(options = {}, ofDuel = {}) {
  const queue = defineQueue("queue", {
    teamSize: 2,
    skillOf: (_, { name }) => Number(name),
    match: () => Duel.create({ private: true }),
    joinParams: (_, team) => ({ team }),
    handlers: [onMessage(Say, leaveQueue)],
    ...options,
  });
  const enter = onMessage(Say, (world) => moveTogether(world, world.resource(Players).values(), "queue"));
  return duelServer({ maxPlayers: 4, ...ofDuel }, {
    worlds: ["main", queue, defineWorld("party.*", { handlers: [enter] })],
  });
}

async function enqueue(fleet, ...skills) {
  const world = skills.length === 1 ? "queue" : `party.${fleet.clock.now()}`, seats = [];
  for (const skill of skills) seats.push(await fleet.join({ name: `${skill}`, world }));
  if (skills.length > 1) seats[0].client.send(Say);
  await fleet.waitFor(() => seats.every(({ client }) => client.world === "queue"));
  return seats.map(({ client, wire }) => Object.assign(client, { wire }));
}

function teamsOf(fleet, { world }) {
  const teams = Map.groupBy(fleet.hostOf(world).roster.sessions.values(), ({ joinParams }) => joinParams.team);
  return Array.from(teams.values(), (team) => team.map(({ name }) => name).sort().join()).sort();
}

test("singles are split into even teams, and a party stays on one", async () => {
  const fleet = await Fleet.start(game, queueServer()), singles = [];
  for (const skill of [1, 2, 8, 9]) singles.push(...await enqueue(fleet, skill));
  await fleet.wait(1);
  assert.deepEqual(teamsOf(fleet, singles[0]), ["1,9", "2,8"]);
  const [client] = await enqueue(fleet, 1);
  for (const skills of [[8, 9], [2]]) await enqueue(fleet, ...skills);
  await fleet.wait(1);
  assert.deepEqual([teamsOf(fleet, client), fleet.log.lines], [["1,2", "8,9"], []]);
});

test("the window widens with the wait up to its most, and a crash of the queue keeps parties and waits", async () => {
  const fleet = await Fleet.start(game, queueServer({ skillWindow: { start: 100, perSecond: 50, max: 700 } }));
  const [low] = await enqueue(fleet, 900, 1100), [far] = await enqueue(fleet, 2400, 2400);
  await enqueue(fleet, 1600, 1600);
  await fleet.wait(6);
  fleet.holdersOf("queue")[0].kill();
  await fleet.wait(5);
  assert.equal(low.world, "queue");
  // Ten seconds of waiting in all, and up to three that the crash took.
  await fleet.waitFor(() => low.world !== "queue", 3);
  assert.deepEqual(teamsOf(fleet, low), ["1100,900", "1600,1600"]);
  await enqueue(fleet, 1600, 1600);
  await fleet.wait(30);
  assert.equal(far.world, "queue");
});

test("a party is cancelled whole when one asks, when one leaves, or when it is too large", async () => {
  const cancelled = [];
  const onCancel = (
    world,
    players,
    reason,
  ) => (cancelled.push(`${players.length} ${reason}`), moveTogether(world, players, "main"));
  const fleet = await Fleet.start(game, queueServer({ onCancel }));
  const asking = await enqueue(fleet, 1, 1);
  asking[1].send(Say);
  await fleet.wait(1);
  const leaving = await enqueue(fleet, 2, 2);
  await fleet.until(leaving[0].close());
  await fleet.wait(1);
  const large = await enqueue(fleet, 3, 3, 3);
  await fleet.wait(1);
  assert.deepEqual(cancelled, [
    "2 a player has left the queue",
    "1 a player has left the queue",
    "3 a party may have at most 2 players",
  ]);
  assert.deepEqual([...asking, leaving[1], ...large].map(({ world }) => world), Array(6).fill("main"));
});

test("one whose connection is lost is not matched until it is back", async () => {
  const fleet = await Fleet.start(game, queueServer({ teamSize: 1 }));
  const [away] = await enqueue(fleet, 1), open = away.wire.open;
  away.wire.open = () => fleet.clock.after(3000, () => open.call(away.wire));
  away.wire.cut();
  const [other] = await enqueue(fleet, 2);
  await fleet.wait(2.5);
  assert.equal(other.world, "queue");
  await fleet.waitFor(() => other.world !== "queue" && away.world === other.world, 3);
});

test("a match that finds no world waits on, and a mistake over one party holds up no other", async () => {
  const fleet = await Fleet.start(game, queueServer({ teamSize: 1 }, { maxWorlds: 1, idleSeconds: 1 }));
  const { client: occupant } = await fleet.join({ world: Duel.create() });
  const [[odd], [ada]] = [await enqueue(fleet, "no number"), await enqueue(fleet, 1), await enqueue(fleet, 2)];
  await fleet.wait(3);
  assert.deepEqual([ada.world, (await odd.closed).code], ["queue", CloseCode.Kicked]);
  assert.match(
    fleet.log.lines.map(({ err, reason }) => err ?? reason).join(),
    /skillOf must return a number.*all 1 worlds/,
  );
  await fleet.until(occupant.close());
  await fleet.waitFor(() => Duel.has(ada.world), 3);
});

test("a queue plays back, and by default one who cancels is sent away", async () => {
  const { harness, replays } = await startRecorded(queueServer({ teamSize: 1 }));
  const quitter = await harness.join({ name: "1", world: "queue" });
  quitter.client.send(Say);
  assert.equal((await harness.until(quitter.client.closed)).reason, "a player has left the queue");
  for (const name of ["1", "2", "3"]) await harness.join({ name, world: "queue" });
  assert.equal((await replays()).queue.resource(Players).size, 1);
});

test("a mistake in a queue's options is named", () => {
  assert.throws(() => queueServer({ teamSize: 0 }), /teamSize must be a whole number/);
  assert.throws(() => queueServer({ teams: 200 }), /teams times teamSize must be from 1 to 256/);
  assert.throws(() => queueServer({ match: undefined }), /needs match/);
  assert.throws(() => queueServer({ skillWindow: { start: 9, perSecond: 1, max: 8 } }), /skillWindow\.max/);
});

test("every match has full teams, whole parties and suited skills, and with no window few are left", () => {
  const random = seededRandom(1), below = (n) => Math.floor(random() * n);
  for (let run = 0; run < 400; run++) {
    const shape = { teams: 1 + below(4), teamSize: 1 + below(5) }, isOpen = run % 2 === 0;
    const waiting = Array.from({ length: below(60) }, () => ({
      size: random() < 0.5 ? 1 : 1 + below(shape.teamSize),
      skill: below(1000),
      window: isOpen ? Infinity : below(500),
    }));
    const matches = findMatches(waiting, shape, Infinity), matched = matches.flat(2);
    assert.equal(new Set(matched).size, matched.length);
    for (const match of matches) {
      assert.deepEqual(
        match.map((team) => team.reduce((sum, { size }) => sum + size, 0)),
        Array(shape.teams).fill(shape.teamSize),
      );
      assert.ok(match.flat().every((a) => match.flat().every((b) => Math.abs(a.skill - b.skill) <= a.window)));
    }
    const singlesLeft = waiting.filter((party) => party.size === 1 && !matched.includes(party)).length;
    if (isOpen) assert.ok(singlesLeft < shape.teams * shape.teamSize, `run ${run} left ${singlesLeft} singles`);
  }
});

test("parties are fitted together where the nearest first would not do, and a match may be of a hundred", () => {
  const parties = (...sizes) => sizes.map((size, skill) => ({ size, skill, window: Infinity }));
  assert.equal(findMatches(parties(3, 3, 3, 3, 3, 3, 1, 2, 2), { teams: 2, teamSize: 5 }, 9).length, 1);
  assert.equal(findMatches(parties(...Array(250).fill(1)), { teams: 100, teamSize: 1 }, 9).length, 2);
});
