import { BitReader, BitWriter } from "../../bit_stream.ts";
import { MalformedError } from "../../malformed.ts";
import { sameSnapshot, type ValueCodec, type ValueSnapshot } from "../value_codec.ts";

// A sequence's bytes are a count and then each item whole, or none at all if it is empty.
//
// Its delta is the new count, then steps until that many items are made. A cursor starts at the baseline's first item:
//
//   1      copy: the signed gap from the cursor to a run of the baseline, and the run's length less one
//   0 1 s  patch: a delta from the item at the cursor, or if the bit s is set, from the one after it
//   0 0    insert: an item, whole
//
// After a copy or a patch, the cursor is just past the last item that it used.

/** Packs items of one type into bytes, and writes what turns one such sequence into another. */
export class SequenceCodec {
  readonly #writer = new BitWriter(32);

  constructor(readonly items: ValueCodec, readonly maxLength: number, readonly maxBytes: number) {}

  /** Stops as soon as the result is too long, which the caller then finds. */
  pack(items: readonly ValueSnapshot[]): Uint8Array {
    if (items.length === 0) return new Uint8Array();
    const writer = this.#writer;
    writer.rewind();
    writer.writeGolomb(items.length - 1);
    for (let i = 0; i < items.length && writer.byteLength <= this.maxBytes; i++) this.items.write(writer, items[i]);
    return writer.toBytes();
  }

  unpack(bytes: Uint8Array): ValueSnapshot[] {
    if (bytes.length === 0) return [];
    const reader = new BitReader(bytes);
    const items: ValueSnapshot[] = [];
    for (let left = this.#checkLength(reader.readGolomb() + 1); left > 0; left--) items.push(this.items.read(reader));
    reader.expectEnd();
    return items;
  }

  writeDelta(writer: BitWriter, bytes: Uint8Array, baselineBytes: Uint8Array): void {
    const [items, baseline] = [this.unpack(bytes), this.unpack(baselineBytes)];
    let indexes: Map<string, number> | undefined;
    writer.writeGolomb(items.length);
    for (let next = 0, cursor = 0; next < items.length;) {
      const start = sameItem(items[next], baseline[cursor])
        ? cursor
        : (indexes ??= indexByContent(baseline)).get(contentOf(items[next]));
      if (start === undefined) {
        cursor += this.#writeChanged(writer, items[next++], baseline.slice(cursor, cursor + 2));
        continue;
      }
      let length = 1;
      while (sameItem(items[next + length], baseline[start + length])) length++;
      writer.writeFlag(true);
      writer.writeSigned(start - cursor);
      writer.writeGolomb(length - 1);
      next += length;
      cursor = start + length;
    }
  }

  readDelta(reader: BitReader, baselineBytes: Uint8Array): Uint8Array {
    const baseline = this.unpack(baselineBytes);
    const count = this.#checkLength(reader.readGolomb());
    const items: ValueSnapshot[] = [];
    const old = (index: number): ValueSnapshot => {
      if (index >= 0 && index < baseline.length && items.length < count) return baseline[index];
      throw new MalformedError("a change names an item that is not there");
    };
    for (let cursor = 0; items.length < count;) {
      const copies = reader.readFlag();
      if (copies) {
        cursor += reader.readSigned();
        for (let left = reader.readGolomb() + 1; left > 0; left--) items.push(old(cursor++));
      } else if (reader.readFlag()) {
        cursor += reader.readBits(1);
        items.push(this.items.readDelta(reader, old(cursor++)));
      } else items.push(this.items.read(reader));
    }
    return this.pack(items);
  }

  /** Writes the shortest of an insert and a patch from either base. Returns how far that moves the cursor. */
  #writeChanged(writer: BitWriter, item: ValueSnapshot, bases: readonly ValueSnapshot[]): number {
    const start = writer.bitLength;
    const write = (advance: number): number => {
      writer.rewind(start);
      writer.writeFlag(false);
      writer.writeFlag(advance > 0);
      if (advance === 0) this.items.write(writer, item);
      else {
        writer.writeFlag(advance === 2);
        this.items.writeDelta(writer, item, bases[advance - 1]);
      }
      return writer.bitLength;
    };
    const lengths = Array.from({ length: bases.length + 1 }, (_, advance) => write(advance));
    const shortest = lengths.indexOf(Math.min(...lengths));
    write(shortest);
    return shortest;
  }

  #checkLength(length: number): number {
    if (length <= this.maxLength) return length;
    throw new MalformedError(`it has ${length} items; its limit is ${this.maxLength}`);
  }
}

function sameItem(a: ValueSnapshot | undefined, b: ValueSnapshot | undefined): boolean {
  return a !== undefined && b !== undefined && sameSnapshot(a, b);
}

function contentOf({ integers, bytes }: ValueSnapshot): string {
  return [integers, ...bytes].join(";");
}

/** The first index of each distinct item. */
function indexByContent(items: readonly ValueSnapshot[]): Map<string, number> {
  return new Map(items.map((item, index) => [contentOf(item), index] as const).reverse());
}
