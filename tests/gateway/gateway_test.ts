import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { Transform, type World } from "sightline";
import { CloseCode, connect } from "sightline/client";
// @ts-types="@types/ws"
import { defineServer } from "sightline/server";
import { WebSocket } from "ws";
import { freePort } from "../../cli/private_redis.ts";
import { encodeControl, type Hello, PROTOCOL_VERSION } from "../../proto/control.ts";
import { schemaOf } from "../../shared/game.ts";
import { inputMessage } from "../support/input_message.ts";
import { eventually } from "../support/processes.ts";
import { startServices } from "../support/services.ts";
import { game, startSmallGame } from "../support/small_game.ts";
import { Chunk, game as terrain, noise, spawnChunks } from "../support/terrain.ts";

function hello(changes: Partial<Hello> = {}) {
  const schemaHash = schemaOf(game).hash;
  return encodeControl({
    type: "hello",
    protocol: PROTOCOL_VERSION,
    game: game.name,
    schemaHash,
    world: "main",
    name: "",
    ...changes,
  });
}

const input = inputMessage();

async function welcomed(socket: WebSocket) {
  socket.send(hello());
  await once(socket, "message");
  return socket;
}

const offences: [string, (socket: WebSocket) => unknown, number, RegExp][] = [
  ["a text frame", (socket) => socket.send("hello"), CloseCode.TextFrame, /text frames are not accepted/],
  ["an empty frame", (socket) => socket.send(new Uint8Array()), CloseCode.Malformed, /truncated/],
  ["an unknown kind", (socket) => socket.send(Uint8Array.of(77, 1, 2)), CloseCode.Malformed, /unknown message kind 77/],
  ["a truncated hello", (socket) => socket.send(hello().subarray(0, 20)), CloseCode.Malformed, /must be JSON/],
  [
    "deeply nested JSON",
    (socket) => socket.send(new TextEncoder().encode(`\0${"[".repeat(2000)}${"]".repeat(2000)}`)),
    CloseCode.Malformed,
    /unknown control message/,
  ],
  ["an oversized frame", (socket) => socket.send(new Uint8Array(4097)), CloseCode.TooLarge, /at most 4096 bytes/],
  [
    "oversized fragments",
    (socket) => [1, 2, 3].forEach(() => socket.send(new Uint8Array(2000), { fin: false })),
    CloseCode.TooLarge,
    /at most 4096/,
  ],
  ["an unmasked frame", (socket) => socket.send(hello(), { mask: false }), CloseCode.BadFrame, /WebSocket protocol/],
  [
    "another protocol",
    (socket) => socket.send(hello({ protocol: 99 })),
    CloseCode.WrongProtocol,
    /speaks protocol 99 and the server 1/,
  ],
  [
    "a world named like a key",
    (socket) => socket.send(hello({ world: "a:b*" })),
    CloseCode.Malformed,
    /world's name must be/,
  ],
  ["a long name", (socket) => socket.send(hello({ name: "x".repeat(65) })), CloseCode.Malformed, /at most 64 bytes/],
  ["input before the hello", (socket) => socket.send(input), CloseCode.Malformed, /before the welcome/],
  ["a second hello", async (socket) => (await welcomed(socket)).send(hello()), CloseCode.Malformed, /second hello/],
  [
    "truncated input",
    async (socket) => (await welcomed(socket)).send(input.subarray(0, -1)),
    CloseCode.Malformed,
    /truncated/,
  ],
  [
    "input with more after it",
    async (socket) => (await welcomed(socket)).send(Uint8Array.of(...input, 0)),
    CloseCode.Malformed,
    /bytes follow/,
  ],
];

test("a bad frame closes that one socket, with a code and a reason that name the cause", async () => {
  await using resources = new AsyncDisposableStack();
  const { url } = await startServices(resources);
  const bystander = await connect(url, game);
  for (const [name, offend, expectedCode, expectedReason] of offences) {
    const socket = new WebSocket(`${url}ws`);
    const closed = once(socket, "close");
    await once(socket, "open");
    await offend(socket);
    const [code, reason] = await closed;
    assert.equal(code, expectedCode, name);
    assert.match(String(reason), expectedReason, name);
  }
  await new Promise<void>((resolve) => bystander.onTick(() => bystander.view.query().size === 1 && resolve()));
  assert.deepEqual(await bystander.close(), { code: CloseCode.Goodbye, reason: "goodbye" });
  assert.equal(bystander.stats.resyncs, 0);
});

test("a flood, and a socket that never says hello, are closed with the limit", async () => {
  const { join, dial, until } = await startSmallGame();
  const { client, wire } = await join();
  for (let i = 0; i < 1100; i++) wire.inject(input);
  assert.deepEqual(await until(client.closed), { code: CloseCode.TooFast, reason: "more than 400 messages a second" });
  const mute = dial();
  mute.wire.up = () => undefined;
  await assert.rejects(until(mute.connecting), { code: CloseCode.TimedOut, reason: "no hello within 5 s" });
});

test("it serves health, readiness and the page's folder, and nothing above that", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = resources.adopt(await Deno.makeTempDir(), (folder) => Deno.remove(folder, { recursive: true }));
  await Deno.mkdir(join(folder, "page"));
  await Deno.writeTextFile(join(folder, "page", "index.html"), "the page");
  await Deno.writeTextFile(join(folder, "server.ts"), "a secret");
  const { url, bus } = await startServices(resources, {}, { folder: join(folder, "page") });
  // node:http, because fetch would tidy the path.
  const request = async (path: string) => {
    const [response] = await once(get({ host: "127.0.0.1", port: new URL(url).port, path, agent: false }), "response");
    return [response.statusCode, (await response.toArray()).join("").trim()];
  };
  assert.deepEqual(await Promise.all(["/", "/healthz", "/readyz"].map(request)), [[200, "the page"], [200, "ok"], [
    200,
    "ready",
  ]]);
  for (const path of ["/../server.ts", "/%2e%2e/server.ts", "/..%2fserver.ts"]) {
    assert.match(String(await request(path)), /^40[04],/);
  }
  assert.equal((await request("/ws"))[0], 426);
  bus.healthy = false;
  assert.deepEqual(await Promise.all(["/healthz", "/readyz"].map(request)), [[200, "ok"], [
    503,
    "the gateway cannot reach its bus",
  ]]);
  await assert.rejects(connect(url, game), { code: CloseCode.Unavailable });
});

test("connecting where no gateway is says so", async () => {
  await assert.rejects(connect(`ws://127.0.0.1:${freePort()}`, game), {
    code: CloseCode.Lost,
    reason: /no gateway answers at 127.0.0.1/,
  });
});

test("a world of 12 MB is joined over a real socket, which then takes a change to all of it in one tick", async () => {
  await using resources = new AsyncDisposableStack();
  let world: World;
  const server = defineServer(terrain, {
    checkpointSeconds: 60,
    onStart: (started) => spawnChunks(world = started, 3000, 4096),
    onJoin: (world) => world.spawn(Transform()),
  });
  const client = await connect((await startServices(resources, {}, undefined, server)).url, terrain);
  resources.defer(async () => void await client.close());
  const { view } = client;
  await eventually("it has all", () => client.synced && view.query(Chunk).size === 3000);
  const cells = noise(4000).fill(7, 0, 1);
  for (const chunk of world!.query(Chunk)) world!.get(chunk, Chunk).cells = cells;
  await eventually(
    "it has the change",
    () => [...view.query(Chunk)].every((chunk) => view.get(chunk, Chunk).cells.length === 4000),
  );
  assert.deepEqual([client.stats.resumes, client.stats.mismatches], [0, 0]);
});
