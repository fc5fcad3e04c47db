import { type BitReader, BitWriter } from "../bit_stream.ts";
import { badDefault, type FaultReporter, invalid } from "./fault.ts";
import type { Field } from "./field.ts";
import { CheckedReader, CheckedWriter } from "./field_bits.ts";
import type { LaneType } from "./field_type.ts";
import { Quantizer } from "./lane.ts";
import { LaneMapping } from "./lane_mapping.ts";
import type { Place } from "./place.ts";

/**
 * A field that travels as lanes, for whatever needs a call into its type. That code may fail in any way without harm
 * to the stream. Each method takes the field's lanes in `integers`: the first at `at`, and one every `stride` after.
 */
export class LaneField {
  readonly mapping: LaneMapping;
  readonly quantizers: readonly Quantizer[];
  readonly #numbers: Float64Array;
  readonly #steps: Int32Array;
  readonly #baseline: Int32Array;
  #altered = false;
  readonly #noteAltered = (): void => void (this.#altered = true);
  #trial: BitWriter | undefined;

  constructor(readonly place: Place, readonly type: LaneType<unknown>, field: Field) {
    const { lanes } = this.mapping = new LaneMapping(type, field);
    this.#numbers = new Float64Array(lanes.length);
    this.#steps = new Int32Array(lanes.length);
    this.#baseline = new Int32Array(lanes.length);
    this.#toLanes(field.default, badDefault);
    this.quantizers = lanes.map((lane, index) => {
      const quantizer = new Quantizer(type.writeDelta ? { ...lane, predict: false } : lane, this.#numbers[index]);
      return quantizer.holds(this.#numbers[index]) ? quantizer : badDefault(place.path, field.default);
    });
    // The default stands in for any value that its bits fail on, so they must not fail on this one.
    if (type.write) this.vet(Int32Array.from(this.quantizers, ({ initial }) => initial), 0, -1, 1, badDefault);
  }

  /** Whether `vet` has anything to do. */
  get needsVetting(): boolean {
    return Boolean(this.type.changed || this.type.write || this.type.writeDelta);
  }

  quantize(value: unknown, integers: Int32Array, at: number, stride: number, report: FaultReporter): void {
    this.#toLanes(value, report);
    for (let i = 0; i < this.quantizers.length; i++) {
      if (!this.quantizers[i].holds(this.#numbers[i]) && !this.#altered) report(this.place.path, value);
      integers[at + i * stride] = this.quantizers[i].quantize(this.#numbers[i]);
    }
  }

  dequantize(integers: Int32Array, at: number, stride: number): unknown {
    const { quantizers } = this;
    for (let i = 0; i < quantizers.length; i++) this.#numbers[i] = quantizers[i].dequantize(integers[at + i * stride]);
    try {
      return this.mapping.fromLanes(this.#numbers);
    } catch (cause) {
      throw invalid(this.place.path, this.type.name, cause);
    }
  }

  /**
   * Takes back a sampled value that the type does not want sent, or cannot write: once a record is under way it is too
   * late to fail. It becomes the one at `sentAt`, or the default if that is -1.
   */
  vet(integers: Int32Array, at: number, sentAt: number, stride: number, report: FaultReporter): void {
    const { type, quantizers } = this;
    const hasSent = sentAt >= 0;
    if (hasSent && quantizers.every((_, i) => integers[at + i * stride] === integers[sentAt + i * stride])) return;
    let value: unknown;
    try {
      value = this.dequantize(integers, at, stride);
      const trial = this.#trial ??= new BitWriter(16);
      trial.rewind();
      if (type.write) this.write(trial, integers, at, stride);
      if (!hasSent) return;
      if (type.writeDelta) this.writeDelta(trial, integers, at, integers, sentAt, stride);
      if (type.changed?.(value, this.dequantize(integers, sentAt, stride)) ?? true) return;
    } catch (cause) {
      report(this.place.path, value, cause);
    }
    quantizers.forEach(({ initial }, i) =>
      integers[at + i * stride] = hasSent ? integers[sentAt + i * stride] : initial
    );
  }

  write(writer: BitWriter, integers: Int32Array, at: number, stride: number): void {
    const { quantizers } = this;
    if (this.type.write) this.type.write(new CheckedWriter(writer), gather(this.#steps, integers, at, stride));
    else for (let i = 0; i < quantizers.length; i++) quantizers[i].write(writer, integers[at + i * stride]);
  }

  read(reader: BitReader, integers: Int32Array, at: number, stride: number): void {
    const { type, quantizers } = this;
    if (type.read) {
      this.#readOwn(integers, at, stride, () => type.read!(new CheckedReader(reader), this.#steps.fill(0)));
    } else for (let i = 0; i < quantizers.length; i++) integers[at + i * stride] = quantizers[i].read(reader);
  }

  /** Only for a type with a delta of its own, as is `readDelta`. */
  writeDelta(
    writer: BitWriter,
    integers: Int32Array,
    at: number,
    base: Int32Array,
    baseAt: number,
    stride: number,
  ): void {
    const steps = gather(this.#steps, integers, at, stride);
    this.type.writeDelta!(new CheckedWriter(writer), steps, gather(this.#baseline, base, baseAt, stride));
  }

  readDelta(
    reader: BitReader,
    integers: Int32Array,
    at: number,
    base: Int32Array,
    baseAt: number,
    stride: number,
  ): void {
    const baseline = gather(this.#baseline, base, baseAt, stride);
    this.#steps.set(baseline);
    this.#readOwn(integers, at, stride, () => this.type.readDelta!(new CheckedReader(reader), this.#steps, baseline));
  }

  #readOwn(integers: Int32Array, at: number, stride: number, readSteps: () => void): void {
    try {
      readSteps();
    } catch (cause) {
      throw invalid(this.place.path, this.type.name, cause);
    }
    this.quantizers.forEach((quantizer, i) => integers[at + i * stride] = quantizer.wrap(this.#steps[i]));
  }

  #toLanes(value: unknown, report: FaultReporter): void {
    let cause: unknown;
    this.#altered = false;
    try {
      this.mapping.toLanes(value, this.#numbers, this.#noteAltered);
    } catch (error) {
      this.#numbers.fill(NaN);
      [this.#altered, cause] = [true, error];
    }
    if (this.#altered) report(this.place.path, value, cause);
  }
}

function gather(steps: Int32Array, integers: Int32Array, at: number, stride: number): Int32Array {
  for (let i = 0; i < steps.length; i++) steps[i] = integers[at + i * stride];
  return steps;
}
