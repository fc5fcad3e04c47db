import { Columns } from "../base/columns.ts";
import { BitReader, BitWriter } from "../proto/bit_stream.ts";
import { ChainDecoder } from "../proto/chain/chain_decoder.ts";
import { ChainEncoder, isRecord } from "../proto/chain/chain_encoder.ts";
import { LaneState } from "../proto/chain/predictor.ts";
import type { Fields, ValuesOf } from "../proto/fields/field.ts";
import { Layout } from "../proto/fields/layout.ts";
import { Section } from "../proto/fields/section.ts";

/** One chain, from an encoder straight into a decoder. */
export class ChainPair<F extends Fields> {
  /** What the last `send` cost. */
  recordBits = 0;
  readonly faults: string[] = [];
  readonly #layout: Layout;
  readonly #encoder: ChainEncoder;
  readonly #decoder: ChainDecoder;
  readonly #chain: number;
  #followed: number | undefined;

  constructor(fields: F) {
    this.#layout = new Layout("Test", fields);
    const sections = [new Section(this.#layout.fields)];
    this.#encoder = new ChainEncoder(sections, (path) => this.faults.push(path), (entity) => entity);
    this.#decoder = new ChainDecoder(sections);
    this.#chain = this.#encoder.open(1);
  }

  /** The next `send` is a catch-up. */
  rejoin(): void {
    this.#followed = undefined;
  }

  /** Runs a tick with these values, and returns them as decoded. */
  send(values: ValuesOf<F>): ValuesOf<F> {
    const { root } = this.#layout;
    const [source, target, writer] = [new Columns(this.#layout), new Columns(this.#layout), new BitWriter()];
    root.store(source, 0, root.accept(values));
    this.#encoder.sample(this.#chain, 0, source, 0);
    this.#encoder.encodeTick(0);
    const hasRecord = isRecord(this.#encoder.codes[this.#chain]);
    if (this.#followed === undefined) this.#encoder.writeCatchUp(writer, this.#chain);
    else if (hasRecord) this.#encoder.writeRecord(writer, this.#chain);
    this.recordBits = writer.bitLength;

    const reader = new BitReader(writer.toBytes());
    if (this.#followed === undefined) this.#followed = this.#decoder.readCatchUp(reader, 1);
    else this.#decoder.advance(this.#followed, hasRecord ? reader : undefined);
    if (reader.remainingBits !== writer.byteLength * 8 - writer.bitLength) {
      throw new Error("the bits that were read are not those that were written");
    }
    if (this.#decoder.hash(this.#followed) !== this.#encoder.table.hash(this.#chain, LaneState.TARGET)) {
      throw new Error("the two ends disagree: is a predictor the same each time it is asked?");
    }
    root.store(target, 0, this.#layout.defaults);
    this.#decoder.copyOut(this.#followed, 0, target, 0, (entity) => entity);
    return root.load(target, 0) as ValuesOf<F>;
  }
}
