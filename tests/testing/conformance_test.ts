import assert from "node:assert/strict";
import { test } from "node:test";
import { type BytesType, type Entity, fieldType, type LaneType, t } from "sightline";
import { checkFieldType } from "sightline/testing";
import { falling, ownBits } from "../support/random_schema.ts";

test("every built-in type conforms", () => {
  const plain = [t.bool, t.int8, t.int16, t.int32, t.int64, t.uint8, t.uint16, t.uint32, t.uint64, t.tick, t.int3];
  for (const type of [...plain, t.angle, t.quaternion, falling, ownBits]) checkFieldType<unknown>(type());
  for (const type of [t.float32, t.float64, t.vec2, t.vec3, t.vec4, t.dvec2, t.dvec3, t.dvec4]) {
    for (const options of [{}, { step: 1 / 8 }, { step: 0.01, min: -5, max: 5 }]) {
      checkFieldType<unknown>(type(options));
    }
  }
  checkFieldType(t.quaternion({ axis: "z" }));
  checkFieldType(t.float32({ default: 0.1 }));
  for (const step of [0.01, 1]) checkFieldType(t.float64({ step }), { samples: [0.123] });
  checkFieldType(t.enum(["a", "b", "c"]));
  checkFieldType(t.flags(["a", "b"]));
  checkFieldType(t.struct({ at: t.vec2({ step: 0.5 }), name: t.string() }), {
    samples: [{ at: { x: 1, y: 2 }, name: "é" }],
  });
  checkFieldType(t.string(), { samples: ["a", "\ufeff😀"] });
  checkFieldType(t.bytes(), { samples: [Uint8Array.of(0, 255)] });
  checkFieldType(t.entity(), { samples: [1 as Entity, 2 ** 52 as Entity] });
  checkFieldType(t.optional(t.float32({ step: 0.1 })), { samples: [0, 1.23], tolerance: 0.05 });
  checkFieldType(t.list(t.int8()), { samples: [[1], [1, 2, 3], [3, 1]] });
  checkFieldType(t.map(t.string(), t.bool()), { samples: [{ a: true }, { a: false, b: true }] });
});

test("the conformance check names the promise that a type breaks", () => {
  type Pair = { a: number; b: number };
  const lane = { min: 0, max: 99 };
  let calls = 0;
  const faults: [Partial<LaneType<Pair>>, RegExp][] = [
    [{
      lanes: { a: { step: 16 }, b: lane },
      toLanes: ({ a }, lanes) => lanes.set([a, 0]),
      fromLanes: ([a, b]) => ({ a, b }),
    }, /arrived as/],
    [
      { toLanes: ({ a, b }, lanes) => lanes.set([a, b]), fromLanes: ([b, a]) => ({ a, b }) },
      /sending.*arrived as \{ a: 2, b: 1 \}/,
    ],
    [
      { write: (writer, [a]) => writer.writeBits(a, 7), read: (reader, steps) => steps[0] = reader.readBits(7) },
      /arrived as \{ a: 1, b: 0 \}/,
    ],
    [{
      writeDelta: (writer, [a]) => writer.writeUnsigned(a),
      readDelta: (reader, steps) => steps[0] = reader.readUnsigned(),
    }, /readDelta did not give/],
    [{ lanes: { a: { ...lane, predict: () => calls++ % 7 }, b: lane } }, /replicating/],
    [{ interpolate: (from) => from }, /interpolate at 1 is not the second value/],
    [{ interpolate: (from, to, progress) => progress === 0 ? from : Object.assign(from, to) }, /changed the values/],
    [{ distanceSquared: (from, to) => to.a - from.a }, /distanceSquared/],
    [{ backup: (value) => value, restore: (backup) => backup as Pair }, /backup is not a copy/],
    [{ predictionErrors: () => ({ a: 1 }) }, /a right prediction has an error/],
  ];
  for (const [fault, message] of faults) {
    const type = fieldType({ name: "pair", default: { a: 0, b: 0 }, lanes: { a: lane, b: lane }, ...fault });
    assert.throws(() => checkFieldType(type(), { samples: [{ a: 1, b: 2 }] }), message);
  }

  const trusting: BytesType<string> = {
    name: "json",
    default: "",
    maxBytes: 20,
    toBytes: (value) => new TextEncoder().encode(value === "" ? "" : "1"),
    fromBytes: (bytes) => bytes.length === 0 ? "" : bytes[0] === 49 ? "one" : bytes[0] as never,
  };
  assert.throws(() => checkFieldType(fieldType(trusting)()), /Checking json needs samples/);
  assert.throws(
    () => checkFieldType(fieldType(trusting)(), { samples: ["one"] }),
    /json failed in reading corrupt bytes/,
  );
});
