import assert from "node:assert/strict";
import { test } from "node:test";
import { worldKind } from "sightline";
import { CloseCode } from "sightline/client";
import { listWorlds, watchWorlds } from "sightline/lobby";
import { defineWorld, Players } from "sightline/server";
import { AuthError } from "../../../gateway/connection.ts";
import { encodeControl, parseControl } from "../../../proto/control.ts";
import { encodeLobbyControl } from "../../../proto/lobby_control.ts";
import { Duel, game, startDuels } from "../../support/duel.ts";

const list = (fleet, options = {}, kind = Duel) =>
  fleet.until(listWorlds(fleet.wire(), game, kind, { clock: fleet.clock, ...options }));
const namesOf = ({ worlds }) => worlds.map(({ name }) => name);

async function create(fleet, options = {}) {
  const { client } = await fleet.join({ world: Duel.create(options) });
  await fleet.wait(0.1);
  return client;
}

test("a list has every sim's worlds, a page at a time, alike for a client and a sim", async () => {
  const fleet = await startDuels({ listing: (world) => ({ round: world.resource(Players).size }) }), names = [];
  for (let skill = 0; skill < 7; skill++) {
    names.push((await create(fleet, { params: { skill, title: '<b>"{}:*' } })).world);
  }
  assert.ok(fleet.sims.every(({ sim }) => names.some((name) => sim.worlds.has(name))));
  const first = await list(fleet, { limit: 3 });
  assert.deepEqual(first.worlds[1], {
    ...{ name: names[1], players: 1, maxPlayers: 2, isOpen: true, isLocked: false },
    ...{ params: { map: "ice", skill: 1, title: '<b>"{}:*' }, listing: { round: 1 } },
  });
  assert.deepEqual(await fleet.until(fleet.sims[1].sim.backend.listWorlds(Duel, { limit: 3 })), first);
  const second = await list(fleet, { limit: 3, after: first.next }),
    third = await list(fleet, { limit: 3, after: second.next });
  assert.deepEqual([[first, second, third].flatMap(namesOf), third.next], [names, undefined]);

  await fleet.join({ world: names[4] });
  await fleet.wait(0.1);
  assert.deepEqual(namesOf(await list(fleet, { order: "fullest", limit: 1 })), [names[4]]);
  assert.deepEqual(namesOf(await list(fleet, { open: true, order: "newest", where: { skill: { min: 3, max: 5 } } })), [
    names[5],
    names[3],
  ]);
});

test("nothing private is listed, or even stored, and nor is a kind that the game has not declared", async () => {
  const Town = worldKind("town");
  const fleet = await startDuels({}, { worlds: ["main", "cave.*", defineWorld(Town)] });
  await create(fleet, { private: true, params: { title: "secret" } });
  for (const world of ["duel.ours", "cave.*", "town"]) await fleet.join({ world });
  await fleet.wait(1);
  for (const kind of [Duel, worldKind("cave.*"), worldKind("main")]) {
    for (const open of [false, true]) assert.deepEqual(await list(fleet, { open }, kind), { worlds: [] });
  }
  assert.deepEqual(namesOf(await list(fleet, {}, Town)), ["town"]);
  const { changes } = await fleet.hub.registry.readListings({ game: "duels", kind: "duel.*" }, 0);
  assert.deepEqual([changes.length, /secret/.test(`${changes}`)], [2, false]);
});

test("a live list follows joins, locks and ends, through the death of a sim, a gateway and Redis", async () => {
  let isLocked = false, rows, pageCount = 0;
  const fleet = await startDuels({ idleSeconds: 1, isLocked: () => isLocked }), { clock, random } = fleet;
  const watch = await fleet.until(
    watchWorlds(fleet.wire(fleet.gateways[0]), game, Duel, { clock, random }, ({ worlds }) => {
      rows = worlds.map(({ players, isOpen, isLocked }) => `${players} ${isOpen} ${isLocked}`).join();
      pageCount++;
    }),
  );
  const shows = (expected, seconds = 1.1) => fleet.waitFor(() => rows === expected, seconds);
  assert.equal(rows, "");
  const client = await create(fleet);
  await shows("1 true false");
  isLocked = true;
  await shows("1 false true");
  let before = pageCount;
  await fleet.wait(30);
  assert.equal(pageCount, before);

  fleet.gateways[0].kill();
  isLocked = false;
  await shows("1 true false", 3);
  before = pageCount;
  const end = fleet.outage({ empties: true });
  await fleet.wait(0.5);
  end();
  await fleet.wait(5);
  assert.equal(pageCount, before);
  await fleet.until(client.close());
  await shows("", 3);

  await fleet.until(fleet.sims[0].sim.backend.openWorld(Duel.create()));
  await shows("0 true false");
  for (const sim of [...fleet.sims]) sim.kill();
  await shows("", 2.6);
  watch.close();
  assert.equal((await watch.closed).code, CloseCode.Goodbye);
});

test("a client that reads nothing is sent one page, and then dropped", async () => {
  const fleet = await startDuels(), pages = [];
  let closed;
  const socket = {
    send: (bytes) => parseControl(bytes).type === "page" && pages.push(bytes),
    close: (code) => closed = code,
  };
  const connection = fleet.gateways[0].accept(socket);
  connection.fromClient(encodeLobbyControl({ type: "list", protocol: 1, game: "duels", kind: "duel.*", live: true }));
  for (let i = 0; i < 3; i++) await create(fleet).then(() => fleet.wait(1));
  assert.equal(pages.length, 1);
  connection.fromClient(encodeControl({ type: "ready" }));
  await fleet.waitFor(() => closed, 11);
  assert.deepEqual([pages.length, closed], [2, CloseCode.TimedOut]);
});

test("a list needs what a join needs, and each mistake has its cause", async () => {
  const fleet = await startDuels();
  for (
    const [options, message] of [[{ limit: 101 }, /from 1 to 100/], [{ after: "x" }, /earlier page's next/], [{
      where: { x: 1 },
    }, /"x"/]]
  ) {
    await assert.rejects(list(fleet, options), message);
  }
  await assert.rejects(list(fleet, {}, worldKind("mine.*")), { code: CloseCode.UnknownWorld });
  fleet.authenticate = (user) =>
    user ? Promise.resolve({ user, claims: {} }) : Promise.reject(new AuthError("a token is needed"));
  await assert.rejects(list(fleet), { code: CloseCode.Unauthorized });
  assert.deepEqual(await list(fleet, { auth: () => Promise.resolve("ada") }), { worlds: [] });
});

test("a listing hook that gives what its fields cannot carry is logged, and the world is still listed", async () => {
  const fleet = await startDuels({ listing: () => ({ round: 300 }) });
  await create(fleet);
  assert.deepEqual([(await list(fleet)).worlds[0].listing, fleet.log.lines[0].message], [
    { round: 0 },
    "listing failed",
  ]);
});
