import assert from "node:assert/strict";
import { test } from "node:test";
import { type Field, fieldOperations, fieldType, t } from "sightline";
import { ChainPair } from "../../testing/chain_pair.ts";
import { falling } from "../support/random_schema.ts";

const DEGREE = Math.PI / 180;
const IDENTITY = { x: 0, y: 0, z: 0, w: 1 };
const [INT_MIN, INT_MAX] = [-(2 ** 31), 2 ** 31 - 1];

/** The bits that the last of these values costs. */
function cost<Value>(field: Field<Value>, ...values: NoInfer<Value>[]) {
  const pair = new ChainPair({ value: field });
  for (const value of values) assert.deepEqual(structuredClone(pair.send({ value }).value), value);
  return pair.recordBits;
}

function near(actual: number, expected: number, tolerance = 1e-9) {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not ${expected}`);
}

function about(axis: "x" | "y" | "z", radians: number) {
  return { ...IDENTITY, [axis]: Math.sin(radians / 2), w: Math.cos(radians / 2) };
}

test("the identity rotation is exact, and a small turn either way keeps its sign", () => {
  for (const field of [t.quaternion(), t.quaternion({ axis: "y" })]) {
    const pair = new ChainPair({ value: field });
    pair.send({ value: about("y", 1) });
    assert.deepEqual(pair.send({ value: IDENTITY }).value, IDENTITY);
    for (const radians of [0.02, -0.02]) {
      const { x, y, z } = pair.send({ value: about("y", radians) }).value;
      assert.deepEqual([x, Math.sign(y), z], [0, Math.sign(radians), 0]);
      near(y, radians / 2, 0.004);
    }
  }
});

test("NaN is sent as the default and anything else as the nearer end, it is reported, and the next field is intact", () => {
  const cases: [Field, unknown, unknown][] = [
    [t.uint8({ default: 7 }), NaN, 7],
    [t.uint8(), 256, 255],
    [t.int16(), -Infinity, -32768],
    [t.float32({ step: 0.5, min: -1, max: 1 }), Infinity, 1],
    [t.float32({ default: 2 }), NaN, 2],
    [t.float32(), 1e300, 3.4028234663852886e38],
    [t.float64(), -Infinity, -Number.MAX_VALUE],
    [t.float64({ step: 1 }), 1e300, 2 ** 52],
    [t.tick(), -1, 0],
    [t.angle(), Infinity, 0],
    [t.dvec2(), { x: NaN, y: 0.1 }, { x: 0, y: 0.1 }],
    [t.quaternion(), { x: 0, y: 0, z: 0, w: 0 }, IDENTITY],
    [t.quaternion({ axis: "y" }), { x: NaN, y: 1, z: 0, w: 0 }, IDENTITY],
    [t.string({ maxBytes: 5 }), "日本語", "日"],
    [t.list(t.uint8()), [1, 999, NaN], [1, 255, 0]],
  ];
  for (const [field, value, sent] of cases) {
    const pair = new ChainPair({ value: field, after: t.uint8() });
    assert.deepEqual(pair.send({ value, after: 9 }), { value: sent, after: 9 }, field.type.name);
    assert.match(pair.faults[0], /^Test\.value/);
  }
});

test("an int32 lane that jumps from minimum to maximum overflows neither distance nor interpolation", () => {
  const { interpolate, distanceSquared, predictionErrors } = fieldOperations(t.int3(), "cell");
  const [from, to] = [{ x: INT_MIN, y: INT_MAX, z: 0 }, { x: INT_MAX, y: INT_MIN, z: 0 }];
  assert.equal(distanceSquared(from, to), 2 * (2 ** 32 - 1) ** 2);
  assert.deepEqual(interpolate(from, to, 0.5), { x: 0, y: 0, z: 0 });
  assert.deepEqual(interpolate(from, to, 2), to);
  assert.deepEqual(predictionErrors(from, to), { "cell.x": 2 ** 32 - 1, "cell.y": 2 ** 32 - 1, "cell.z": 0 });
  cost(t.int3(), from, to, from, to, to);
});

test("an integer that moves from 0 to 1 interpolates as one from 1 to 0 does, and extrapolates past the end", () => {
  const { smooth } = fieldOperations(t.int32({ smoothing: "extrapolate" }));
  for (const progress of [0, 0.25, 0.5, 0.75, 1]) assert.equal(smooth(0, 1, progress), smooth(1, 0, 1 - progress));
  assert.deepEqual([smooth(0, 1, 0.25), smooth(0, 1, 0.75), smooth(0, 1, 3), smooth(1, 0, 3)], [0, 1, 3, -2]);
  const big = fieldOperations(t.int64({ smoothing: "extrapolate" }));
  assert.deepEqual([big.smooth(0n, 1n, 3), big.smooth(1n, 0n, 3), big.smooth(0n, 2n ** 62n, 0.5)], [
    3n,
    -2n,
    2n ** 61n,
  ]);
});

test("an angle that passes from 359° to 1° turns the short way", () => {
  const { interpolate, distanceSquared } = fieldOperations(t.angle());
  near(interpolate(359 * DEGREE, 1 * DEGREE, 0.75), 0.5 * DEGREE);
  near(Math.abs(interpolate(179 * DEGREE, -179 * DEGREE, 0.5)), Math.PI);
  near(distanceSquared(359 * DEGREE, 1 * DEGREE), (2 * DEGREE) ** 2);
});

test("a quaternion turns at an even rate, the short way", () => {
  const { interpolate, distanceSquared } = fieldOperations(t.quaternion());
  const negated = { x: 0, y: 0, z: -Math.sin(1), w: -Math.cos(1) };
  for (const progress of [0.1, 0.5, 1.25]) {
    near(distanceSquared(interpolate(IDENTITY, negated, progress), about("z", 2 * progress)), 0);
  }
});

test("smoothing clamps, interpolates or extrapolates, and a jump past the snap distance is not smoothed", () => {
  const at = (field: Field<number>) => [0.5, 1, 1.5].map((progress) => fieldOperations(field).smooth(0, 4, progress));
  assert.deepEqual(at(t.float32({ smoothing: "clamp" })), [0, 4, 4]);
  assert.deepEqual(at(t.float32()), [2, 4, 4]);
  assert.deepEqual(at(t.uint8()), [0, 4, 4]);
  assert.deepEqual(at(t.float32({ smoothing: "extrapolate", snapDistance: 4 })), [2, 4, 6]);
  assert.deepEqual(at(t.float32({ smoothing: "extrapolate", snapDistance: 3.9 })), [0, 4, 4]);

  const pose = fieldOperations(t.struct({ at: t.optional(t.vec2()), name: t.string() }), "pose");
  const [from, to] = [{ at: { x: 0, y: 0 }, name: "a" }, { at: { x: 2, y: 4 }, name: "b" }];
  assert.deepEqual(pose.smooth(from, to, 0.5), { at: { x: 1, y: 2 }, name: "a" });
  assert.deepEqual(pose.smooth({ ...from, at: null }, to, 0.5).at, null);
  assert.deepEqual(pose.predictionErrors(from, to), { "pose.at": 4, "pose.name": 1 });
});

test("a composite value has one change bit, where otherwise each lane has one", () => {
  const names = Array.from({ length: 20 }, (_, i) => `flag${i}`);
  const off = Object.fromEntries(names.map((name) => [name, false]));
  const besideChange = (composite: boolean) => {
    const pair = new ChainPair({ flags: t.flags(names, { composite }), other: t.bool() });
    pair.send({ flags: off, other: false });
    pair.send({ flags: off, other: true });
    return pair.recordBits;
  };
  assert.equal(besideChange(false) - besideChange(true), 19);
});

test("a list or a map sends only what changed", () => {
  const items = Array.from({ length: 60 }, (_, i) => `item number ${i}`);
  const list = t.list(t.string());
  assert.ok(cost(list, items) > 6000);
  assert.ok(cost(list, items, [...items, "x"]) < 60);
  assert.ok(cost(list, items, items.slice(1)) < 40);
  assert.ok(cost(list, items, items.toSpliced(30, 1)) < 50);
  assert.ok(cost(list, items, [...items.slice(20), ...items.slice(0, 20)]) < 70);
  assert.equal(cost(list, items, [...items]), 0);

  const scores = Object.fromEntries(items.map((name, i) => [name, 1000 * i]));
  const map = t.map(t.string(), t.uint32());
  assert.ok(cost(map, scores, { ...scores, "item number 7": 7001 }) < 64);
  assert.equal(cost(map, scores, Object.fromEntries(Object.entries(scores).reverse())), 0);
});

test("a type's own predictor replaces the engine's", () => {
  const heights = Array.from({ length: 20 }, (_, tick) => 5000 - 9 * tick ** 2);
  assert.equal(cost(falling(), ...heights), 0);
  assert.ok(cost(t.int32(), ...heights) > 0);
});

test("a type decides what counts as a change, against what was last sent", () => {
  const lazy = fieldType({
    name: "lazy",
    default: 0,
    lanes: { value: {} },
    changed: (value, sent) => Math.abs(value - sent) >= 10,
  });
  const pair = new ChainPair({ value: lazy() });
  assert.deepEqual([0, 4, 8, 12, 16, 22].map((value) => pair.send({ value }).value), [0, 0, 0, 12, 12, 22]);
});

test("a type's own interpolation, distance, backup and prediction errors are the ones used", () => {
  const zoom = fieldType({
    name: "zoom",
    default: 1,
    lanes: { value: { step: 0.01 } },
    interpolate: (from, to, progress) => from * (to / from) ** progress,
    distanceSquared: (a, b) => Math.log2(a / b) ** 2,
    backup: (value) => String(value),
    restore: (backup) => Number(backup),
    predictionErrors: (predicted, confirmed) => ({ octaves: Math.abs(Math.log2(predicted / confirmed)) }),
  });
  const { smooth, backup, restore, predictionErrors } = fieldOperations(zoom({ snapDistance: 3 }), "zoom");
  assert.deepEqual([smooth(1, 4, 0.5), smooth(1, 16, 0.5), backup(2), restore("2")], [2, 1, "2", 2]);
  assert.deepEqual(predictionErrors(1, 8), { "zoom.octaves": 3 });
});

test("a type whose code fails on a value is reported, and the stream stays intact", () => {
  const fragile = fieldType({
    name: "fragile",
    default: 0,
    lanes: { value: { min: 0, max: 255 } },
    write: (writer, [value]) => writer.writeBits(value, 4),
    read: (reader, steps) => steps[0] = reader.readBits(4),
  });
  const json = fieldType<unknown>({
    name: "json",
    default: null,
    maxBytes: 8,
    accept: (value) => value,
    toBytes: (value) => new TextEncoder().encode(JSON.stringify(value)),
    fromBytes: (bytes) => JSON.parse(new TextDecoder().decode(bytes)),
  });
  const pair = new ChainPair({ small: fragile(), data: json(), after: t.uint8() });
  assert.deepEqual(pair.send({ small: 3, data: [1], after: 1 }), { small: 3, data: [1], after: 1 });
  assert.deepEqual(pair.send({ small: 200, data: 1n, after: 2 }), { small: 3, data: null, after: 2 });
  pair.rejoin();
  assert.deepEqual(pair.send({ small: 3, data: "far too long", after: 3 }), { small: 3, data: null, after: 3 });
  assert.deepEqual(pair.faults, ["Test.small", "Test.data", "Test.data"]);
});

test("a vector sent as 2D, or a rotation as one angle, costs less and keeps the rest at its default", () => {
  const flat = new ChainPair({ at: t.vec3({ step: 1, axes: ["x", "z"], default: { x: 0, y: 64, z: 0 } }) });
  assert.deepEqual(flat.send({ at: { x: 1, y: 2, z: 3 } }).at, { x: 1, y: 64, z: 3 });
  flat.send({ at: { x: 1, y: 900, z: 3 } });
  assert.equal(flat.recordBits, 0);

  const { smooth } = fieldOperations(t.vec3({ step: 1, axes: ["x", "z"] }));
  assert.deepEqual(smooth({ x: 0, y: 4, z: 0 }, { x: 2, y: 6, z: 0 }, 0.5), { x: 1, y: 5, z: 0 });

  const [full, yaw] = [t.quaternion(), t.quaternion({ axis: "y" })].map((value) => new ChainPair({ value }));
  for (const pair of [full, yaw]) near(pair.send({ value: about("y", 2) }).value.y, Math.sin(1), 0.004);
  assert.ok(yaw.recordBits < full.recordBits);
});
