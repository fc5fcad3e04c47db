import { isObject, wrongType } from "../../base/values.ts";
import { BitWriter } from "../../proto/bit_stream.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { refuse } from "../../proto/fields/fault.ts";
import { MAX_PRESSES, type Press } from "../../proto/fields/types/press.ts";
import { sameSnapshot, type ValueCodec, type ValueSnapshot } from "../../proto/fields/value_codec.ts";
import { MAX_CONTROLS_BYTES } from "../../proto/input_frames.ts";
import type { Controls, InputRules } from "../../shared/input/input_rules.ts";

/** The controls as the game has set them since the last frame was stamped: their state, and the events meanwhile. */
export class PendingControls {
  controls: Controls;
  snapshot: ValueSnapshot;
  /** What the next frame would be, had nothing been set. */
  #unchanged: ValueSnapshot | undefined;
  readonly #codec: ValueCodec;
  readonly #rules: InputRules;
  readonly #toNetworkId: EntityMap;
  readonly #trial = new BitWriter(32);

  constructor(codec: ValueCodec, rules: InputRules, toNetworkId: EntityMap) {
    this.#codec = codec;
    this.#rules = rules;
    this.#toNetworkId = toNetworkId;
    this.controls = rules.layout.defaults;
    this.snapshot = this.#unchanged = this.#snapshotOf(this.controls);
  }

  /** Whether there is anything new on the wire. */
  get changed(): boolean {
    return this.#unchanged === undefined || !sameSnapshot(this.snapshot, this.#unchanged);
  }

  /** Returns whether it changed anything on the wire, as does `emit`. */
  set(changes: object): boolean {
    if (!isObject(changes)) throw wrongType("Input", "given an object", changes);
    const values = { ...changes };
    const event = this.#rules.eventKeys.find((key) => values[key] !== undefined);
    if (event) throw new TypeError(`Input.${event} holds events: use emit, not set`);
    for (const key of this.#rules.pressKeys) {
      if (values[key] !== undefined) values[key] = this.#pressed(key, values[key]);
    }
    return this.#change(values);
  }

  emit(key: string, event: unknown): boolean {
    if (!this.#rules.eventKeys.includes(key)) throw new TypeError(`Input.${key} is not a t.oneShots field: use set`);
    return this.#change({ [key]: [...this.controls[key] as unknown[], event] });
  }

  /** Names each entity anew. A spawn gets its NetworkId, and what has left the view has none. That is not news. */
  refresh(): void {
    if (!this.#codec.section.refersToEntities) return;
    const { changed } = this;
    this.snapshot = this.#snapshotOf(this.controls);
    if (!changed) this.#unchanged = this.snapshot;
  }

  /** Starts the next frame's, once these are stamped. */
  advance(): void {
    const held = this.#rules.held(this.controls);
    this.snapshot = this.#unchanged = held === this.controls ? this.snapshot : this.#snapshotOf(held);
    this.controls = held;
  }

  /** Makes the next frame news. It takes in the events of `missed`, as far as they fit; without, it drops its own. */
  restart(missed: readonly Controls[] | undefined): void {
    const rules = this.#rules;
    const merged = missed?.reduceRight((later, earlier) => rules.merged(earlier, later) ?? later, this.controls);
    this.controls = rules.held(this.controls);
    this.snapshot = this.#snapshotOf(this.controls);
    this.#unchanged = undefined;
    try {
      if (merged) this.#change(merged);
    } catch {
      // Together they are more than a frame can carry.
    }
  }

  #pressed(key: string, down: unknown): Press {
    if (typeof down !== "boolean") throw wrongType(`Input.${key}`, "a boolean", down);
    const { down: wasDown, presses, releases } = this.controls[key] as Press;
    // To refuse one past the limit would leave the button stuck.
    const count = (before: number, happened: boolean): number => Math.min(MAX_PRESSES, before + Number(happened));
    return { down, presses: count(presses, down && !wasDown), releases: count(releases, wasDown && !down) };
  }

  #change(changes: object): boolean {
    const controls = this.#rules.layout.merge(this.controls, changes);
    const [before, snapshot] = [this.snapshot, this.#snapshotOf(controls)];
    [this.controls, this.snapshot] = [controls, snapshot];
    return !sameSnapshot(before, snapshot);
  }

  #snapshotOf(controls: Controls): ValueSnapshot {
    const snapshot = this.#codec.toSnapshot(controls, refuse, this.#toNetworkId);
    this.#trial.rewind();
    this.#codec.write(this.#trial, snapshot);
    const { byteLength } = this.#trial;
    if (byteLength <= MAX_CONTROLS_BYTES) return snapshot;
    throw new RangeError(`The controls would take ${byteLength} bytes, and the limit is ${MAX_CONTROLS_BYTES}`);
  }
}
