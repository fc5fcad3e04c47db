import { sameBytes } from "../../base/arrays.ts";
import { Columns } from "../../base/columns.ts";
import { BitReader, BitWriter } from "../bit_stream.ts";
import { MalformedError } from "../malformed.ts";
import type { EntityMap } from "./entity.ts";
import { type FaultReporter, invalid, refuse } from "./fault.ts";
import type { Layout, PlacedField } from "./layout.ts";
import { NumberPlace, type Place, RecordPlace } from "./place.ts";
import { Section } from "./section.ts";

/** Values by field name. */
export type Values = Readonly<Record<string, unknown>>;

/** A layout's values as the wire has them. */
export interface ValueSnapshot {
  readonly integers: Int32Array;
  readonly bytes: readonly Uint8Array[];
}

const NO_BYTES: readonly Uint8Array[] = [];

export function sameSnapshot(a: ValueSnapshot, b: ValueSnapshot): boolean {
  return a.integers.every((integer, i) => integer === b.integers[i]) &&
    a.bytes.every((bytes, i) => sameBytes(bytes, b.bytes[i]));
}

/** Writes and reads a layout's values outside any chain, whole or against a baseline: an input, a message, an item. */
export class ValueCodec {
  readonly section: Section;
  /** Two sets of integers for a reader that keeps no snapshot: a new typed array costs more than reading one. */
  readonly scratch: readonly Int32Array[];
  readonly #columns: Columns;
  readonly #hasBytes: boolean;
  /** Whether it is all plain numbers, which no type has a say in. */
  readonly #isPlain: boolean;

  /** `fields` may give the layout's own other encodings. */
  constructor(readonly layout: Layout, fields: readonly PlacedField[] = layout.fields) {
    const filtered = fields.find(({ field }) => (field.options.sendTo ?? "all") !== "all");
    if (filtered) {
      const rule = "sendTo is for a component's fields, not for those of an input, a message or an item";
      throw new TypeError(`Cannot declare ${filtered.place.path}: ${rule}`);
    }
    this.section = new Section(fields);
    this.scratch = [0, 1].map(() => new Int32Array(this.section.lanes.length));
    this.#columns = new Columns(layout);
    this.#hasBytes = this.section.bytesFields.length > 0;
    this.#isPlain = isNumbers(layout.root);
  }

  /** Throws a `RangeError` for a value that its field cannot carry. */
  encode(values: Values, toNetworkId?: EntityMap): Uint8Array {
    const writer = new BitWriter(32);
    this.write(writer, this.toSnapshot(values, refuse, toNetworkId));
    return writer.toBytes();
  }

  /** Every number in the result is within its field's range, whatever was sent. With a map, it is `admit`ted. */
  decode(bytes: Uint8Array, fromNetworkId?: EntityMap): Values {
    const reader = new BitReader(bytes);
    const snapshot = this.read(reader);
    reader.expectEnd();
    return fromNetworkId ? this.admit(snapshot, fromNetworkId) : this.fromSnapshot(snapshot);
  }

  toSnapshot(values: Values, report: FaultReporter, toNetworkId?: EntityMap): ValueSnapshot {
    const { section } = this;
    const integers = new Int32Array(section.lanes.length);
    this.layout.root.store(this.#columns, 0, values);
    section.quantize(this.#columns, 0, integers, 0, 1, report);
    if (section.needsVetting) section.vet(integers, 0, -1, 1, report);
    const bytes = section.bytesFields.map((field) => {
      return field.toBytes(field.place.load(this.#columns, 0), report, toNetworkId);
    });
    return { integers, bytes };
  }

  fromSnapshot({ integers, bytes }: ValueSnapshot): Values {
    const { layout, section } = this;
    // A lane that is not sent keeps its default.
    layout.root.store(this.#columns, 0, layout.defaults);
    try {
      section.dequantize(integers, 0, 1, this.#columns, 0);
      for (let i = 0; i < section.bytesFields.length; i++) {
        const field = section.bytesFields[i];
        field.place.store(this.#columns, 0, field.fromBytes(bytes[i]));
      }
      return layout.root.load(this.#columns, 0);
    } catch (cause) {
      throw cause instanceof MalformedError ? cause : invalid(layout.name || "an item", "value", cause);
    }
  }

  /** `fromSnapshot`, for what a peer sent: each type checks its value as if assigned, and references are resolved. */
  admit(snapshot: ValueSnapshot, fromNetworkId: EntityMap): Values {
    const values = this.fromSnapshot(snapshot);
    if (this.#isPlain) return values;
    try {
      return this.mapEntities(this.layout.root.accept(values), fromNetworkId);
    } catch (cause) {
      throw invalid(this.layout.name, "value", cause);
    }
  }

  /** A copy that shares nothing mutable with `values`. */
  copy(values: Values): Values {
    this.layout.root.store(this.#columns, 0, values);
    return this.layout.root.load(this.#columns, 0);
  }

  mapEntities(values: Values, map: EntityMap): Values {
    if (!this.section.refersToEntities) return values;
    const columns = this.#columns;
    this.layout.root.store(columns, 0, values);
    for (const field of this.section.bytesFields) {
      field.place.store(columns, 0, field.mapEntities(field.place.load(columns, 0), map));
    }
    return this.layout.root.load(columns, 0);
  }

  write(writer: BitWriter, { integers, bytes }: ValueSnapshot): void {
    this.section.writeLanes(writer, integers, 0, 1);
    this.section.bytesFields.forEach((field, i) => field.write(writer, bytes[i]));
  }

  read(reader: BitReader, integers: Int32Array = new Int32Array(this.section.lanes.length)): ValueSnapshot {
    this.section.readLanes(reader, integers, 0, 1);
    return { integers, bytes: this.#hasBytes ? this.#readBytes(reader) : NO_BYTES };
  }

  /** Writes a change mask, and what it says has changed. */
  writeDelta(writer: BitWriter, { integers, bytes }: ValueSnapshot, baseline: ValueSnapshot): void {
    this.section.changeMask.write(writer, integers, 0, baseline.integers, 0, 1);
    this.section.bytesFields.forEach((field, i) => {
      const changed = !sameBytes(bytes[i], baseline.bytes[i]);
      writer.writeFlag(changed);
      if (changed) field.writeChange(writer, bytes[i], baseline.bytes[i], refuse);
    });
  }

  readDelta(
    reader: BitReader,
    baseline: ValueSnapshot,
    integers: Int32Array = new Int32Array(baseline.integers.length),
  ): ValueSnapshot {
    this.section.changeMask.read(reader, integers, 0, baseline.integers, 0, 1);
    return { integers, bytes: this.#hasBytes ? this.#readChangedBytes(reader, baseline.bytes) : NO_BYTES };
  }

  // These two are apart, since a function that has a closure allocates for it on every call.

  #readBytes(reader: BitReader): Uint8Array[] {
    return this.section.bytesFields.map((field) => field.read(reader));
  }

  #readChangedBytes(reader: BitReader, baseline: readonly Uint8Array[]): Uint8Array[] {
    return this.section.bytesFields.map((field, i) =>
      reader.readFlag() ? field.readChange(reader, baseline[i]) : baseline[i]
    );
  }
}

function isNumbers(place: Place): boolean {
  return place instanceof RecordPlace ? place.parts.every(isNumbers) : place instanceof NumberPlace;
}
