import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { copyBits } from "../../proto/bit_copy.ts";
import { BitReader, BitWriter, decodeUtf8, truncateUtf8, unzigzag, zigzag } from "../../proto/bit_stream.ts";
import { MalformedError } from "../../proto/malformed.ts";

type Item = { value: unknown; write(writer: BitWriter): void; read(reader: BitReader): unknown };

const fitting = (bits: number) => fc.bigInt(0n, (1n << BigInt(bits)) - 1n).map(Number);
const ofWidth = (most: number) => fc.nat(most).chain((bits) => fc.tuple(fitting(bits), fc.constant(bits)));
const item: fc.Arbitrary<Item> = fc.oneof(
  ofWidth(24).map(([value, bits]): Item => ({
    value,
    write: (w) => w.writeBits(value, bits),
    read: (r) => r.readBits(bits),
  })),
  ofWidth(53).map(([value, bits]): Item => ({
    value,
    write: (w) => w.writeWide(value, bits),
    read: (r) => r.readWide(bits),
  })),
  ofWidth(53).map(([value]): Item => ({ value, write: (w) => w.writeVarint(value), read: (r) => r.readVarint() })),
  fc.tuple(ofWidth(52), fc.nat(7)).map(([[value], order]): Item => ({
    value,
    write: (w) => w.writeGolomb(value, order),
    read: (r) => r.readGolomb(order),
  })),
  fc.uint8Array({ maxLength: 80, size: "max" }).map((value): Item => ({
    value,
    write: (w) => w.writeSized(value),
    read: (r) => r.readSized(),
  })),
);

test("whatever is written reads back, also after a rewind and when copied at another alignment", async () => {
  await fc.assert(
    fc.property(fc.array(item, { maxLength: 30 }), item, fc.nat(7), (items, discarded, offset) => {
      const source = new BitWriter(1);
      for (const { write } of items) {
        const length = source.bitLength;
        discarded.write(source);
        source.rewind(length);
        write(source);
      }
      const copy = new BitWriter(1);
      copy.writeBits(0, offset);
      copyBits(copy, source, 0, source.bitLength);
      const reader = new BitReader(copy.toBytes());
      reader.readBits(offset);
      for (const { value, read } of items) assert.deepEqual(read(reader), value);
      reader.expectEnd();
    }),
    { seed: 1, numRuns: 400 },
  );
});

test("zero is the cheapest code, and small values of either sign come next", () => {
  const lengths = [0, -1, 1, -2, 3, -4].map((value) => {
    const writer = new BitWriter();
    writer.writeGolomb(zigzag(value));
    return writer.bitLength;
  });
  assert.deepEqual(lengths, [1, 3, 3, 5, 5, 7]);
  for (const value of [2 ** 31 - 1, -(2 ** 31)]) assert.equal(unzigzag(zigzag(value)), value);
});

test("reading past the end, or an endless number, is malformed", () => {
  assert.throws(() => new BitReader(Uint8Array.of(1)).readBits(9), /truncated/);
  assert.throws(() => new BitReader(Uint8Array.of(0xff, 0xff, 0xff, 0x7f)).readSized(), /truncated/);
  assert.throws(() => new BitReader(new Uint8Array(100)).readGolomb(), /wider than 53 bits/);
  assert.throws(() => new BitReader(new Uint8Array(100).fill(0xff)).readVarint(), /wider than 53 bits/);
  assert.throws(() => decodeUtf8(Uint8Array.of(0xc3)), MalformedError);
});

test("text is cut between characters, and keeps a leading byte order mark", () => {
  assert.equal(decodeUtf8(truncateUtf8("a😀b", 4)), "a");
  assert.equal(decodeUtf8(truncateUtf8("\ufeffa", 4)), "\ufeffa");
});

test("a rewind leaves nothing of what it took back in the padding", () => {
  const writer = new BitWriter();
  writer.writeBits(0xffff, 16);
  writer.rewind(11);
  assert.deepEqual([...writer.toBytes()], [0xff, 0b111]);
});
