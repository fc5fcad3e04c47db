import assert from "node:assert/strict";
import { test } from "node:test";
import { MalformedError } from "../../proto/malformed.ts";
import { pack, unpack } from "../../proto/msgpack.ts";

const sample = {
  numbers: [0, -1, -33, 200, -200, 70_000, -(2 ** 31), 2 ** 32 - 1, 0.5],
  others: [null, true, false, "", "é".repeat(20), "x".repeat(300), new Uint8Array(300)],
  long: new Array(20).fill({}),
  wide: Object.fromEntries(Array.from({ length: 20 }, (_, i) => [`key${i}`, i])),
};

test("plain data survives, and every truncation of it is refused", () => {
  const bytes = pack(sample);
  assert.deepEqual(unpack(bytes), sample);
  for (let length = 0; length < bytes.length; length++) {
    assert.throws(() => unpack(bytes.subarray(0, length)), MalformedError);
  }
});

test("a few bytes that declare huge or deep arrays are refused before anything is allocated", () => {
  const huge = Uint8Array.from({ length: 50 }, (_, i) => [0xdd, 0x01, 0xff, 0xff, 0xff][i % 5]);
  assert.throws(() => unpack(huge), /truncated/);
  assert.throws(() => unpack(new Uint8Array(100).fill(0x91)), /nests deeper than 64/);
  assert.throws(() => unpack(Uint8Array.of(0xd4, 0, 0)), /type 0xd4 is not accepted/);
  assert.throws(() => unpack(Uint8Array.of(0, 0)), /bytes follow/);
});

test("what the two MessagePack libraries would write differently is not packed", () => {
  assert.throws(() => pack({ tick: 2 ** 32 }), /must fit in 32 bits/);
  assert.throws(() => pack([new Map() as never]), /Cannot pack a Map/);
});
