import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { type Field, t } from "sightline";
import { seededRandom } from "../../shared/random.ts";
import { ChainPair } from "../../testing/chain_pair.ts";

const TURN = 2 * Math.PI;

function bitsPerTick(field: Field, valueAt: (tick: number) => unknown) {
  const pair = new ChainPair({ value: field });
  let bits = 0;
  for (let tick = 0; tick < 330; tick++) {
    pair.send({ value: valueAt(tick) });
    if (tick >= 30) bits += pair.recordBits;
  }
  return bits / 300;
}

test("any series of integers arrives exactly, for a viewer that joins at any tick", async () => {
  const extreme = fc.constantFrom(0, 2 ** 31 - 1, -(2 ** 31), 2 ** 26, -(2 ** 27));
  const steps = fc.array(fc.oneof(fc.integer({ min: -2, max: 2 }), fc.integer(), extreme), {
    maxLength: 60,
    size: "max",
  });
  await fc.assert(
    fc.property(steps, fc.nat(30), (accelerations, rejoinAt) => {
      const pair = new ChainPair({ signed: t.int32(), unsigned: t.uint32(), small: t.uint8(), flag: t.bool() });
      let [value, velocity] = [0, 0];
      accelerations.forEach((acceleration, tick) => {
        value = (value + (velocity = (velocity + acceleration) | 0)) | 0;
        const values = { signed: value, unsigned: value >>> 0, small: value & 255, flag: value % 2 === 0 };
        if (tick === rejoinAt) pair.rejoin();
        assert.deepEqual(pair.send(values), values);
      });
    }),
    { seed: 2, numRuns: 300 },
  );
});

test("an int32 lane that jumps from minimum to maximum does not overflow", () => {
  const pair = new ChainPair({ value: t.int32() });
  for (let tick = 0; tick < 40; tick++) {
    const value = tick % 3 === 0 ? -(2 ** 31) : 2 ** 31 - 1;
    assert.deepEqual(pair.send({ value }), { value });
  }
});

test("zero is exact, small negatives keep their sign, and the error is at most half a step", () => {
  const pair = new ChainPair({ value: t.float32({ step: 0.01 }), turn: t.angle() });
  assert.deepEqual(pair.send({ value: -0, turn: TURN }), { value: 0, turn: 0 });
  assert.deepEqual(pair.send({ value: -0.004, turn: -0.001 }), { value: 0, turn: 0 });
  assert.deepEqual(pair.send({ value: -0.07, turn: -TURN / 512 }), { value: -0.07, turn: -TURN / 512 });
  const random = seededRandom(3);
  for (let i = 0; i < 500; i++) {
    const [value, turn] = [(random() - 0.5) * 10 ** (i % 8), (random() - 0.5) * 6];
    const got = pair.send({ value, turn });
    assert.ok(Math.abs(got.value - value) <= 0.005 + 1e-9 && Math.abs(got.turn - turn) <= TURN / 1024 + 1e-9);
  }
});

test("an angle that passes from 359° to 1°, or across 180°, costs a small delta", () => {
  for (const degrees of [359, 179]) {
    const pair = new ChainPair({ value: t.angle() });
    pair.send({ value: degrees / 360 * TURN });
    pair.send({ value: (degrees + 2) % 360 / 360 * TURN });
    assert.ok(pair.recordBits <= 10, `${pair.recordBits} bits`);
  }
});

test("what stands still costs nothing, and what moves steadily about a bit", () => {
  assert.equal(bitsPerTick(t.vec3({ step: 1 / 64 }), () => ({ x: 1, y: 2, z: 3 })), 0);
  assert.equal(bitsPerTick(t.uint32(), (tick) => tick * 7), 0);
  assert.ok(bitsPerTick(t.float32({ step: 1 / 64 }), (tick) => tick * 0.1337) < 1.5);
});

test("a component with 200 fields replicates each of them", () => {
  const keys = Array.from({ length: 200 }, (_, i) => `field${i}`);
  const pair = new ChainPair(Object.fromEntries(keys.map((key) => [key, t.uint16()])));
  const values = Object.fromEntries(keys.map((key) => [key, 0]));
  for (const [index, key] of keys.entries()) {
    values[key] = 1 + index;
    assert.deepEqual(pair.send(values), values);
  }
});

test("a string is sent when it changes, and not when another field does", () => {
  const pair = new ChainPair({ text: t.string(), count: t.uint8() });
  pair.send({ text: "a long enough piece of text", count: 0 });
  pair.send({ text: "a long enough piece of text", count: 1 });
  assert.ok(pair.recordBits < 16);
  assert.deepEqual(pair.send({ text: "日本語 😀", count: 1 }), { text: "日本語 😀", count: 1 });
});
