import assert from "node:assert/strict";
import { listWorlds, watchWorlds } from "sightline/lobby";
import { every } from "../../shared/clock.ts";
import { Fleet } from "../support/fleet.ts";
import { Crowd } from "../support/lobby/crowd.ts";
import { game, Room, ROOM_SEATS } from "../support/lobby/game.ts";
import { lobbyServer } from "../support/lobby/server.ts";
import { faultsOf } from "./faults.ts";
import { EXPECTED_LOG } from "./simulate.ts";

const FAULTY_SECONDS = 20;
const GRACE_SECONDS = 60;

/** Plays one seed of a crowd in a lobby, with faults, and throws if a promise is broken. Returns the crowd's figures. */
export async function simulateLobby(seed: number, say = (_line: string) => {}) {
  let version = 0;
  const nextServer = () => lobbyServer(version++, GRACE_SECONDS);
  const fleet = new Fleet(game, nextServer(), seed), { random, clock } = fleet;
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  for (let i = pick([1, 2, 3]); i > 0; i--) await fleet.until(fleet.addSim());
  for (let i = pick([1, 2]); i > 0; i--) await fleet.addGateway();
  const crowd = new Crowd({
    ...{ clock, random, patienceMs: GRACE_SECONDS * 1000 },
    connect: (name, world) => fleet.dial({ name, world, delayMs: 5 + random() * 60 }).connecting,
    list: (options) => listWorlds(fleet.wire(), game, Room, { ...options as object, clock, random }),
  });
  let watched: string[] = [];
  const watch = await fleet.until(watchWorlds(fleet.wire(), game, Room, { limit: 100, clock, random }, ({ worlds }) => {
    watched = worlds.map(({ name, players }) => `${name} ${players}`).sort();
  }));
  const running = () =>
    fleet.sims.flatMap(({ sim }) => [...sim.worlds.values()]).filter(({ world }) => Room.has(world.name));
  const mode = pick(["keeps", "keeps", "keeps", "empties", "goes back"] as const);
  const stopCounting = every(clock, 50, () => {
    for (const { world, roster } of running()) {
      if (roster.sessions.size > ROOM_SEATS) crowd.breaches.push(`${world.name} is overfilled`);
    }
  });

  const playing = crowd.play(pick([8, 16, 24]));
  const faults = Object.entries(faultsOf(fleet, mode, nextServer)), faultChance = 0.01 + random() * 0.06;
  for (let step = 0; step < FAULTY_SECONDS * 10; step++) {
    if (random() < faultChance) {
      const [name, inject] = pick(faults);
      say(`${(clock.now() / 1000).toFixed(3)} ${name} ${inject() ?? ""}`);
    }
    await fleet.wait(0.1);
  }
  await fleet.wait(7);
  // The release is finished, since a move into a world on an older sim waits for that.
  if (version > 1) {
    await fleet.until(fleet.addSim(nextServer()));
    for (const process of fleet.sims.slice(0, -1)) void fleet.drain(process);
  }
  crowd.isOver = true;
  await fleet.until(playing);
  stopCounting();

  // With nothing moving, each list is just what is running.
  const stayers = [];
  for (const world of [Room.create(), Room.create({ private: true }), Room.joinOrCreate()]) {
    stayers.push(await fleet.join({ world }));
  }
  await fleet.wait(5);
  const listed = (await fleet.until(crowd.listAll())).map(({ name, players }) => `${name} ${players}`).sort();
  const truth = running().filter(({ setup }) => !setup.isPrivate)
    .map(({ world, vacancies }) => `${world.name} ${vacancies.takenCount}`).sort();
  const occupied = (rows: string[]) => rows.filter((row) => !row.endsWith(" 0"));
  assert.deepEqual([occupied(listed), occupied(watched)], [occupied(truth), occupied(truth)]);
  watch.close();

  // What Redis has lost cannot be kept whole, and a move that is done again after that is never refused.
  const excused = mode === "keeps" ? /^$/ : mode === "empties" ? / are in / : / are in |overfilled|has had|listed with/;
  const unexpected = fleet.log.lines.filter(({ message }) => !EXPECTED_LOG.test(`${message}`));
  assert.deepEqual([mode, crowd.breaches.filter((breach) => !excused.test(breach)), unexpected], [mode, [], []]);
  return crowd.figures;
}
