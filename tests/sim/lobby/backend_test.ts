import assert from "node:assert/strict";
import { test } from "node:test";
import { Hono } from "hono";
import { event, message, request, RequestError, system, t } from "sightline";
import { CloseCode } from "sightline/client";
import { Backend, broadcast, onCall, onMessage, onPublish } from "sightline/server";
import { startHarness } from "sightline/testing";
import { Duel, duelServer, game, label, labelsOf, Say, startDuels, startRecorded } from "../../support/duel.ts";
import { Fleet } from "../../support/fleet.ts";

const News = message("News", { text: t.string(), big: t.uint64() });
const Mark = request("Mark", { text: t.string() }, { count: t.uint8() });
const marks = onCall(Mark, (world, { text }) => {
  if (text === "no") throw new RequestError("Not that.");
  if (text === "bug") throw new Error("a secret");
  label(world, text);
  return Promise.resolve({ count: labelsOf(world).length });
});

test("a publication reaches every world that handles it, on any sim, in order, and replays have it", async () => {
  const { harness, replays } = await startRecorded(
    duelServer({
      maxPlayers: 1,
      handlers: [
        onPublish(News, (world, { text, big }) => (label(world, `${text} ${big}`), broadcast(world, Say, { text }))),
      ],
    }, {
      handlers: [
        onMessage(Say, (world, _, { text }) => world.resource(Backend).publish(News, { text, big: 2n ** 60n })),
      ],
    }),
    { sims: 2 },
  );
  const heard = [[], [], []], clients = [];
  for (const [i, world] of ["main", "duel.*", "duel.*"].entries()) {
    clients.push((await harness.join({ name: "p", world })).client);
    clients[i].onMessage(Say, ({ text }) => heard[i].push(text));
  }
  await harness.tick(20);
  for (const text of "abc") clients[0].send(Say, { text });
  const worlds = await replays();
  assert.deepEqual(heard, [[], [..."abc"], [..."abc"]]);
  assert.deepEqual(labelsOf(worlds["duel.2"]), [...Array.from("abc", (text) => `${text} ${2n ** 60n}`), "p"]);
});

test("one world that publishes too much is logged, and takes nothing from another", async () => {
  const heard = [];
  const fleet = await startDuels({}, {
    worlds: ["main", "other"],
    handlers: [onPublish(News, ({ name }, { text }) => name === "main" && heard.push(text))],
  });
  await fleet.wait(1);
  for (const name of ["main", "other"]) {
    for (let i = 0; i < 150; i++) fleet.hostOf(name).world.resource(Backend).publish(News, { text: name });
  }
  await fleet.wait(0.2);
  assert.deepEqual(["main", "other"].map((name) => heard.filter((text) => text === name).length), [100, 100]);
  assert.deepEqual(fleet.log.lines.map(({ message }) => message), Array(2).fill("a publication was dropped"));
  const { backend } = fleet.sims[0].sim;
  assert.throws(() => backend.publish(News, { text: 7 }), /News\.text/);
  assert.throws(() => backend.publish(Mark), /Expected a message, not the request Mark/);
  assert.throws(
    () => backend.publish(message("Big", { a: t.bytes({ maxBytes: 60_000 }) }), { a: new Uint8Array(20_000) }),
    /limit is 16384/,
  );
});

test("a call is answered from any sim, once however the bus repeats or loses it, and each failure is named", async () => {
  const fleet = await startDuels({ persistent: true, idleSeconds: 1, handlers: [marks] });
  const { client } = await fleet.join({ name: "p", world: "duel.ours" });
  fleet.delaysOf = () => fleet.random() < 0.4 ? [] : [1, 30];
  const call = (i, world, text) => fleet.until(fleet.sims[i % 2].sim.backend.call(world, Mark, { text }));
  for (let i = 0; i < 10; i++) assert.deepEqual(await call(i, "duel.ours", "x"), { count: i + 2 });
  fleet.delaysOf = () => [1];
  await assert.rejects(call(0, "duel.ours", "no"), { code: "refused", message: "Not that." });
  await assert.rejects(call(0, "duel.ours", "bug"), { code: "failed", message: /see the sim's log/ });
  await assert.rejects(call(0, "main"), { code: "unhandled" });
  for (const world of ["duel.none", "no such"]) {
    await assert.rejects(call(0, world), { code: "closed", message: /There is no world/ });
  }
  await fleet.until(client.close());
  await fleet.waitFor(() => fleet.holdersOf("duel.ours").length === 0);
  assert.deepEqual(await call(0, "duel.ours", "stored"), { count: 11 });
  fleet.holdersOf("duel.ours")[0].freeze();
  await assert.rejects(call(fleet.sims.findIndex(({ state }) => state === "running"), "duel.ours", "x"), {
    code: "timeout",
  });
});

test("a user is found, told and kicked in each of its worlds, and replays have that and calls too", async () => {
  const { harness, replays } = await startRecorded(duelServer({}, { handlers: [marks] }), { sims: 2 }),
    { backend, until } = harness;
  const user = 'a "b":{c}*', heard = [], stays = [];
  for (const world of ["main", "duel.*"]) stays.push(await harness.join({ auth: user, world }));
  for (const { client } of stays) client.onMessage(Say, ({ text }) => heard.push(`${text} in ${client.world}`));
  assert.deepEqual([await until(backend.findUser(user)), await until(backend.findUser("bo"))], [
    ["duel.1", "main"],
    [],
  ]);
  assert.deepEqual([await until(backend.sendToUser(user, Say, { text: "hi" })), await until(backend.kickUser("bo"))], [
    true,
    false,
  ]);
  await until(backend.call("main", Mark, { text: "called" }));
  assert.equal(await until(backend.kickUser(user, "Banned.")), true);
  for (const { client } of stays) {
    assert.deepEqual(await until(client.closed), { code: CloseCode.Kicked, reason: "Banned." });
  }
  assert.deepEqual(heard.sort(), ["hi in duel.1", "hi in main"]);
  assert.deepEqual(labelsOf((await replays()).main), ["called"]);
  assert.throws(() => backend.sendToUser(user, News), /not among the game's messages/);
  assert.throws(() => backend.kickUser(undefined), /A user must be text/);
});

test("a kick finds a user at any moment of a move", async () => {
  for (let delayMs = 0; delayMs < 300; delayMs += 10) {
    const fleet = await startDuels(), { client } = await fleet.join({ auth: "ada" });
    fleet.hostOf().roster.ofUser("ada").moveTo(delayMs % 20 ? "duel.1" : Duel.create());
    await fleet.wait(delayMs / 1000);
    assert.equal(await fleet.until(fleet.sims[0].sim.backend.kickUser("ada")), true);
    await fleet.waitFor(() => client.status === "closed", 2);
  }
});

test("what the backend answers a world plays back, if the game emits it", async () => {
  const Counted = event("Counted");
  const count = system("count", (world) => {
    if (world.tick === 20) {
      world.resource(Backend).listWorlds(Duel).then(({ worlds }) => world.emit(Counted, worlds.length));
    }
    for (const number of world.events(Counted)) label(world, `${number} listed`);
  });
  const { harness, replays } = await startRecorded(duelServer({ systems: [count] }));
  await harness.join({ name: "p", world: "duel.*" });
  assert.deepEqual(labelsOf((await replays())["duel.1"]), ["1 listed", "p"]);
});

test("onBoot is awaited before any world starts, and onShutdown after the last hook", async () => {
  const story = [], later = (what) => new Promise((resolve) => fleet.clock.after(500, () => resolve(story.push(what))));
  const server = duelServer({}, {
    onBoot: () => later("booted"),
    onStart: () => void story.push("started"),
    onStop: () => later("stopped"),
    onShutdown: (backend) => backend.findUser("ada").then(() => later("shut down")),
  });
  const fleet = new Fleet(game, server), process = await fleet.until(fleet.addSim());
  assert.equal(await fleet.until(fleet.drain(process)), true);
  assert.deepEqual(story, ["booted", "started", "stopped", "shut down"]);
});

test("a sim whose onBoot throws does not start, and one whose onShutdown throws or hangs says so", async () => {
  const fleet = new Fleet(
    game,
    duelServer({}, { onBoot: () => Promise.reject(new Error("no database")), onShutdown: assert.fail }),
  );
  await assert.rejects(fleet.until(fleet.addSim()), /no database/);
  assert.deepEqual(await fleet.hub.registry.adverts("duels"), []);
  for (const onShutdown of [() => assert.fail("a mistake"), () => new Promise(() => {})]) {
    assert.equal(
      await fleet.until(fleet.drain(await fleet.until(fleet.addSim(duelServer({}, { onShutdown }))))),
      false,
    );
  }
  assert.deepEqual(fleet.log.lines.map(({ message }) => message), [
    "onShutdown failed",
    "stopped waiting for onShutdown",
  ]);
});

test("a harness serves the game's routes, and takes the tokens that they issue", async () => {
  const routes = (backend) =>
    new Hono().post(
      "/login",
      async (c) => c.text(await backend.issueToken(await c.req.text(), { claims: { role: "admin" } })),
    );
  const harness = await startHarness(game, duelServer({}, { routes }));
  const auth = await (await harness.fetch("/api/login", { method: "POST", body: "ada" })).text();
  const { player } = await harness.join({ auth });
  assert.deepEqual([player.user, player.claims.role, (await harness.backend.verifyToken(auth)).user], [
    "ada",
    "admin",
    "ada",
  ]);
  assert.equal(await harness.backend.verifyToken("forged"), undefined);
});
