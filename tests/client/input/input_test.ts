import assert from "node:assert/strict";
import { test } from "node:test";
import { system, Transform } from "sightline";
import { CloseCode, type InputAdapter } from "sightline/client";
import { decodeInputMessage } from "../../../proto/client_message.ts";
import { refuse } from "../../../proto/fields/fault.ts";
import { encodeInputFrames } from "../../../proto/input_frames.ts";
import { schemaOf } from "../../../shared/game.ts";
import { inputMessage } from "../../support/input_message.ts";
import { type shooterGame, SPEED, stall, startShooter } from "../../support/shooter.ts";

type Input = ReturnType<typeof shooterGame>["input"]["fields"];

/** Also keeps what the sim's systems saw on each tick. */
async function start(options: Parameters<typeof startShooter>[0] = {}) {
  const seen = new Map<number, ReturnType<typeof read>>();
  const read = () => shooter.world.read(shooter.avatar, shooter.game.input);
  let ready = false;
  const shooter = await startShooter({
    ...options,
    server: {
      systems: [
        system("record", ({ tick }) => ready && shooter.world.isAlive(shooter.avatar) && seen.set(tick, read())),
      ],
    },
  });
  ready = true;
  const total = (kind: "presses" | "releases") => [...seen.values()].reduce((sum, { fire }) => sum + fire[kind], 0);
  /** A message with these frames, as a cheat would make it. */
  const forged = (frames: number[], changes: object, viewLag = 0) => {
    const { input } = schemaOf(shooter.game);
    const snapshot = input.toSnapshot({ ...input.layout.defaults, ...changes }, refuse);
    const [frame, bytes] = encodeInputFrames(input, frames.map((frame) => ({ frame, viewLag, snapshot })));
    return inputMessage({ frame, frames: bytes, acknowledged: shooter.world.tick & 0xffff });
  };
  return { ...shooter, seen, total, forged };
}

test("a press, a hold and a release are one press and one release, even when their packets are late", async () => {
  const { client, wire, tick, total, seen } = await start();
  const resume = stall(wire, "up");
  client.input.set({ fire: true });
  await tick(5);
  client.input.set({ fire: true });
  client.input.set({ fire: false });
  await tick(5);
  resume();
  await tick(15);
  assert.deepEqual([total("presses"), total("releases"), [...seen.values()].at(-1)!.fire.down], [1, 1, false]);
  assert.equal(client.stats.lateInputs, 2);
});

test("a press and a release between two ticks are one press and one release", async () => {
  const { client, tick, total, seen } = await start();
  const frame = client.input.set({ fire: true });
  client.input.set({ fire: false });
  await tick(15);
  assert.deepEqual([seen.get(frame)!.fire, total("presses"), total("releases")], [
    { down: false, presses: 1, releases: 1 },
    1,
    1,
  ]);
});

test("events apply once each and in order, however messages are lost, repeated or bunched", async () => {
  const { client, wire, bus, tick, seen } = await start();
  let count = 0;
  bus.copies = (stream) => stream.startsWith("sim") ? [0, 0, 2, 1][count++ % 4] : 1;
  const resume = stall(wire, "up");
  for (let order = 0; order < 40; order++) {
    client.input.emit("orders", order);
    if (order === 20) resume();
    if (order % 2 === 0) await tick();
  }
  await tick(40);
  assert.deepEqual([...seen.values()].flatMap(({ orders }) => orders), Array.from({ length: 40 }, (_, order) => order));
  assert.throws(() => [1, 2, 3, 4, 5].forEach((order) => client.input.emit("orders", order)), /holds at most 4 items/);
  assert.throws(() => client.input.set({ orders: [1] }), /use emit, not set/);
  assert.throws(() => client.input.set({ fire: 1 as never }), /Input.fire must be a boolean/);
});

for (const [tickRate, roundTripMs] of [[15, 0], [60, 300], [240, 40], [1, 100]]) {
  test(`at ${tickRate} Hz with ${roundTripMs} ms, each input applies on its stamped frame, and misses are counted`, async () => {
    const { client, wire, tick, seen } = await start({ tickRate, network: { roundTripMs } });
    await tick(10);
    const stamped = new Map<number, number>();
    client.input.onInput(({ move }, frame) => stamped.set(frame, move));
    for (let move = 1; move <= 40; move++) {
      client.input.set({ move });
      await tick();
    }
    await tick(25);
    assert.ok(stamped.size >= 39);
    for (const [frame, move] of stamped) assert.equal(seen.get(frame)!.move, move);
    assert.deepEqual([client.stats.lateInputs, client.stats.corrections], [0, 0]);
    assert.ok(
      Math.abs(client.network.roundTripMs - roundTripMs) < 5 + 32 / tickRate,
      `${client.network.roundTripMs} ms`,
    );

    const resume = stall(wire, "up");
    client.input.set({ move: 0 });
    await tick(3 + tickRate * (0.1 + roundTripMs / 2000));
    resume();
    await tick(25);
    assert.equal(client.stats.lateInputs, 1);
  });
}

test("a client that sends at ten times the rate, or for far frames, moves no faster than anyone", async () => {
  const { world, wire, clock, avatar, forged } = await start({ network: {} });
  wire.up = () => undefined;
  const startTick = world.tick;
  for (let i = 1; i <= 300; i++) {
    wire.inject(forged(i % 10 === 0 ? [2 ** 40] : [startTick + 2 * i, startTick + 2 * i + 1], { move: 1 }));
    await clock.advance(1000 / 300);
  }
  const { x } = world.get(avatar, Transform).position;
  assert.ok(x > SPEED * 0.8 && x <= SPEED * 1.0001, `it moved ${x}`);
});

test("controls that cannot be read close that connection", async () => {
  const { client, wire, until } = await start();
  wire.inject(inputMessage({ frame: 5, frames: Uint8Array.of(1) }));
  assert.deepEqual(await until(client.closed), {
    code: CloseCode.Malformed,
    reason: "malformed input: the message is truncated",
  });
});

test("silence makes the controls neutral, and they come back with the client", async () => {
  const { client, wire, tick, world, seen, total } = await start();
  client.input.set({ move: 1, fire: true });
  await tick(10);
  wire.up = () => undefined;
  await tick(10);
  assert.equal(seen.get(world.tick)!.move, 1);
  await tick(10);
  assert.deepEqual([seen.get(world.tick)!.move, total("presses"), total("releases")], [0, 1, 1]);
  wire.up = (bytes) => bytes;
  await tick(5);
  assert.deepEqual([seen.get(world.tick)!.move, total("presses"), total("releases")], [1, 2, 1]);
});

test("a client sends once a frame while its controls change, as deltas, and otherwise every 100 ms", async () => {
  const { client, wire, clock } = await start();
  wire.sent.length = 0;
  await clock.advance(1000);
  assert.equal(wire.sent.length, 10);
  for (let i = 0; i < 500; i++) {
    client.input.set({ aim: { x: 5000 + i / 200, y: -9000 }, move: 99 });
    await clock.advance(2);
  }
  assert.ok(wire.sent.length >= 38 && wire.sent.length <= 40, `${wire.sent.length} in all`);
  // It repeats the five or six frames that are on their way, in little more than twice the bytes of one.
  assert.ok(decodeInputMessage(wire.sent.at(-1)!).frames.length <= 26);
});

test("the history has each frame's controls, as the sim gets them, for as many frames as it is asked to", async () => {
  const { client, tick } = await start({ inputHistoryFrames: 20 });
  const frame = client.input.set({ aim: { x: 0.51, y: 0 }, fire: true });
  await tick(5);
  const at = (frame: number) => client.input.controlsAt(frame);
  assert.deepEqual([at(frame - 1)!.aim.x, at(frame)!.aim.x, at(frame)!.fire.presses, at(frame + 1)!.fire], [
    0,
    33 / 64,
    1,
    { down: true, presses: 0, releases: 0 },
  ]);
  await tick(20);
  assert.deepEqual([at(frame), at(client.input.frame + 1)], [undefined, undefined]);
});

test("an idle adapter overrules no other, and adapters stop with the connection", async () => {
  const { client, tick, until } = await start();
  const stopped: string[] = [];
  const device = (name: string) => {
    const state: { move: number; aim?: { x: number; y: number } } = { move: 0 };
    let report = () => {};
    const adapter: InputAdapter<Input> = {
      start: (sink) => report = () => sink.set(state),
      poll: () => report(),
      stop: () => stopped.push(name),
    };
    return { state, remove: client.input.use(adapter) };
  };
  const keys = device("keys");
  keys.state.move = 1;
  await tick();
  const pad = device("pad");
  await tick(3);
  assert.equal(client.input.controls.move, 1);
  pad.state.move = -1;
  await tick(3);
  assert.equal(client.input.controls.move, -1);
  client.input.set({ aim: { x: 1, y: 0 } });
  pad.state.aim = { x: 0, y: 0 };
  await tick(3);
  assert.equal(client.input.controls.aim.x, 0, "a first aim counts, even if it is the default");
  pad.remove();
  assert.equal(client.input.controls.move, 0);
  await until(client.close());
  assert.deepEqual(stopped, ["pad", "keys"]);
});
