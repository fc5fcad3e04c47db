import type { BitWriter } from "../../proto/bit_stream.ts";
import type { InputMessage } from "../../proto/client_message.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import { MAX_PRESSES, type Press } from "../../proto/fields/types/press.ts";
import type { ValueSnapshot } from "../../proto/fields/value_codec.ts";
import { decodeInputFrames } from "../../proto/input_frames.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { TAIL_TAG_BITS, TailTag, writeArrival } from "../../proto/packet.ts";
import { type AnyGame, schemaOf } from "../../shared/game.ts";
import { InputBuffer, MAX_LEAD_SECONDS } from "../../shared/input/input_buffer.ts";
import type { Controls, InputRules } from "../../shared/input/input_rules.ts";

/** After this long without a message the controls go neutral, so that a player who is cut off stops running. */
const SILENCE_SECONDS = 0.5;
const MAX_WAITING = 512;
const MAX_ARRIVALS_PER_PACKET = 4;

/** The sim's end of one player's input: what it takes of the client's frames, and what it says of them. */
export class PlayerInput {
  readonly #game: AnyGame;
  readonly #rules: InputRules;
  #buffer: InputBuffer;
  /** That of the buffers before this one. */
  #earlierAppliedFrame = 0;
  /** Frames that came since the last packet, and when, in ticks. */
  readonly #arrivals: { frame: number; time: number }[] = [];
  #last: Controls;
  #latestFrame = 0;
  #lastHeardTime = 0;

  constructor(game: AnyGame, rules: InputRules) {
    this.#game = game;
    this.#rules = rules;
    this.#last = rules.layout.defaults;
    this.#buffer = new InputBuffer(rules, rules.layout.defaults);
  }

  get appliedFrame(): number {
    return this.#buffer.applied?.frame ?? this.#earlierAppliedFrame;
  }

  /** For a new connection, whose frames start afresh. The controls hold until it speaks. */
  restart(time: number): void {
    this.restore(this.#last, this.appliedFrame, time);
  }

  /** For a connection that is lost: the controls go neutral at once. */
  release(): void {
    this.restart(-Infinity);
  }

  restore(controls: Controls, appliedFrame: number, time: number): void {
    this.#buffer = new InputBuffer(this.#rules, this.#last = controls);
    [this.#earlierAppliedFrame, this.#latestFrame, this.#lastHeardTime] = [appliedFrame, 0, time];
    this.#arrivals.length = 0;
  }

  /** How far before `tick` the player says that the view stood when it made those controls. */
  viewLag(tick: number): number {
    const { applied, appliedTick } = this.#buffer;
    return applied === undefined ? 0 : applied.viewLag + (appliedTick === tick ? tick - applied.frame : 0);
  }

  /** `time` is in ticks, with a fraction. Returns how many frames were late. Throws a `MalformedError`. */
  receive({ frame: last, frames }: InputMessage, time: number, fromNetworkId: EntityMap): number {
    const { input: codec } = schemaOf(this.#game);
    const farthest = time + 1 + MAX_LEAD_SECONDS * this.#game.tickRate;
    // What is left out here is not acknowledged, and so comes again.
    const fresh = decodeInputFrames(codec, last, frames)
      .filter(({ frame }) => frame > this.#latestFrame && frame <= farthest)
      .slice(0, MAX_WAITING - this.#buffer.size)
      .map(({ frame, viewLag, snapshot }) => ({ frame, viewLag, controls: codec.admit(snapshot, fromNetworkId) }));
    this.#lastHeardTime = time;
    if (fresh.length === 0) return 0;
    for (const input of fresh) this.#buffer.add(input);
    this.#latestFrame = fresh.at(-1)!.frame;
    if (this.#arrivals.length === MAX_ARRIVALS_PER_PACKET) this.#arrivals.pop();
    this.#arrivals.push({ frame: this.#latestFrame, time });
    return fresh.filter(({ frame }) => frame < time).length;
  }

  /** For a client that keeps no clock: its controls, if it sent any, are for the next tick. */
  receiveAtOnce(snapshot: ValueSnapshot | undefined, time: number, fromNetworkId: EntityMap): void {
    this.#lastHeardTime = time;
    if (snapshot === undefined) return;
    if (this.#buffer.size === MAX_WAITING) throw new MalformedError(`more than ${MAX_WAITING} inputs are waiting`);
    const controls = schemaOf(this.#game).input.admit(snapshot, fromNetworkId);
    this.#buffer.add({ frame: Math.floor(time), viewLag: 0, controls });
  }

  /** The controls for `tick`. Call it once for each. */
  advance(tick: number): Controls {
    const controls = this.#buffer.advance(tick);
    const silent = tick - 1 - this.#lastHeardTime > SILENCE_SECONDS * this.#game.tickRate;
    let next = silent && this.#buffer.appliedTick !== tick ? this.#rules.layout.defaults : controls;
    const { pressKeys } = this.#rules;
    for (let i = 0; i < pressKeys.length; i++) next = this.#balance(next, pressKeys[i]);
    return this.#last = next;
  }

  writeTail(tail: BitWriter, tick: number, fullSync: boolean): void {
    const { applied, appliedTick } = this.#buffer;
    if (applied !== undefined && (appliedTick === tick || fullSync)) {
      tail.writeBits(TailTag.InputApplied, TAIL_TAG_BITS);
      tail.writeGolomb(tick - applied.frame);
    }
    if (this.#arrivals.length > 0) {
      for (const arrival of this.#arrivals.splice(0)) {
        writeArrival(tail, arrival, tick);
      }
    }
  }

  /** Makes a button's counts account for how it moved, which they do not on either side of a silence. */
  #balance(controls: Controls, key: string): Controls {
    const { down, presses, releases } = controls[key] as Press;
    const surplus = presses - releases - (Number(down) - Number((this.#last[key] as Press).down));
    if (surplus === 0) return controls;
    const missing = surplus > 0
      ? { releases: Math.min(MAX_PRESSES, releases + surplus) }
      : releases > 0
      ? { releases: Math.max(0, releases + surplus) }
      : { presses: presses - surplus };
    return { ...controls, [key]: { down, presses, releases, ...missing } };
  }
}
