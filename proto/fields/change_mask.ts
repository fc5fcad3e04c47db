import type { BitReader, BitWriter } from "../bit_stream.ts";
import type { Quantizer } from "./lane.ts";
import type { LaneField } from "./lane_field.ts";

/** Lanes under one bit. */
interface Group {
  readonly first: number;
  end: number;
  /** The composite value that they belong to, if any. */
  readonly path: string | undefined;
  /** Set if their type writes its own deltas. */
  readonly own: LaneField | undefined;
}

/** Writes how a section's lanes differ from a baseline: for each group of lanes one bit, and if it is set, the change. */
export class ChangeMask {
  readonly #lanes: Quantizer[] = [];
  readonly #groups: Group[] = [];

  /** Appends a field's lanes. Neighbours with the same `changeGroup` share a bit. */
  add(field: LaneField, changeGroup: string | undefined): void {
    const first = this.#lanes.length;
    const end = this.#lanes.push(...field.quantizers);
    const last = this.#groups.at(-1);
    if (field.type.writeDelta) this.#groups.push({ first, end, path: undefined, own: field });
    else if (changeGroup === undefined) {
      for (let i = first; i < end; i++) this.#groups.push({ first: i, end: i + 1, path: undefined, own: undefined });
    } else if (last?.path === changeGroup) last.end = end;
    else this.#groups.push({ first, end, path: changeGroup, own: undefined });
  }

  /** The first lane is at `at` in `integers` and at `baseAt` in `base`, and there is one every `stride` after it. */
  write(writer: BitWriter, integers: Int32Array, at: number, base: Int32Array, baseAt: number, stride: number): void {
    const lanes = this.#lanes;
    for (let group = 0; group < this.#groups.length; group++) {
      const { first, end, own } = this.#groups[group];
      let changed = false;
      for (let i = first; i < end; i++) changed ||= integers[at + i * stride] !== base[baseAt + i * stride];
      writer.writeFlag(changed);
      if (!changed) continue;
      const offset = first * stride;
      if (own) own.writeDelta(writer, integers, at + offset, base, baseAt + offset, stride);
      else if (end - first === 1) lanes[first].writeChange(writer, integers[at + offset], base[baseAt + offset]);
      else {
        for (let i = first; i < end; i++) {
          lanes[i].writeDifference(writer, integers[at + i * stride], base[baseAt + i * stride]);
        }
      }
    }
  }

  /** Fills every lane of `integers`, changed or not. */
  read(reader: BitReader, integers: Int32Array, at: number, base: Int32Array, baseAt: number, stride: number): void {
    const lanes = this.#lanes;
    for (let group = 0; group < this.#groups.length; group++) {
      const { first, end, own } = this.#groups[group];
      const offset = first * stride;
      if (!reader.readFlag()) {
        for (let i = first; i < end; i++) integers[at + i * stride] = base[baseAt + i * stride];
      } else if (own) own.readDelta(reader, integers, at + offset, base, baseAt + offset, stride);
      else if (end - first === 1) integers[at + offset] = lanes[first].readChange(reader, base[baseAt + offset]);
      else {
        for (let i = first; i < end; i++) {
          integers[at + i * stride] = lanes[i].readDifference(reader, base[baseAt + i * stride]);
        }
      }
    }
  }
}
