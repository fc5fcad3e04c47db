import type { BitWriter } from "../../../proto/bit_stream.ts";
import type { InputMessage } from "../../../proto/client_message.ts";
import type { EntityMap } from "../../../proto/fields/entity.ts";
import { MAX_PRESSES, type Press } from "../../../proto/fields/types/press.ts";
import type { ValueSnapshot } from "../../../proto/fields/value_codec.ts";
import { type FrameTaker, readInputFrames } from "../../../proto/input_frames.ts";
import { MalformedError } from "../../../proto/malformed.ts";
import { TAIL_TAG_BITS, TailTag, writeArrival } from "../../../proto/packet.ts";
import { FIRST_PROVISIONAL_ID, readProvisionalId } from "../../../proto/spawn_key.ts";
import type { Entity } from "../../../shared/ecs/entity.ts";
import { type AnyGame, schemaOf } from "../../../shared/game.ts";
import { InputBuffer, MAX_LEAD_SECONDS, type StampedInput } from "../../../shared/input/input_buffer.ts";
import type { Controls, InputRules } from "../../../shared/input/input_rules.ts";
import type { PredictedSpawns } from "./predicted_spawns.ts";

/** After this long without a message the controls go neutral, so that a player who is cut off stops running. */
const SILENCE_SECONDS = 0.5;
/** A button that is down stays down for this long while a client finds its new sim, or it would be pressed anew. */
const FIRST_WORD_SECONDS = 3;
const MAX_WAITING = 512;
/** How many late inputs with presses or events are each given a tick of their own. */
const MAX_LATE_EVENTS = 4;
const MAX_ARRIVALS_PER_PACKET = 4;

/** All that one region knows of a player's input, for the next. `Stored` is the form that the controls take. */
export interface InputInFlight<Stored = Controls> {
  readonly last: Stored;
  readonly waiting: readonly (Omit<StampedInput, "controls"> & { readonly controls: Stored })[];
  readonly applied: (Pick<StampedInput, "frame" | "viewLag"> & { readonly tick: number }) | undefined;
  readonly latestFrame: number;
  readonly lastHeardTime: number;
  readonly arrivals: readonly number[];
}

/** The sim's end of one player's input: what it takes of the client's frames, and what it says of them. */
export class PlayerInput implements FrameTaker {
  readonly #game: AnyGame;
  readonly #rules: InputRules;
  readonly #spawns: PredictedSpawns;
  #buffer: InputBuffer;
  /** The latest of that buffer's inputs to have taken effect, and the tick on which it did. */
  #applied: StampedInput | undefined;
  #appliedTick = 0;
  /** Whether the client has said nothing since `restore`. */
  #isExpected = false;
  /** That of the buffers before this one. */
  #earlierAppliedFrame = 0;
  /** In pairs: a frame that came since the last packet, and when, in ticks. */
  readonly #arrivals = new Float64Array(2 * MAX_ARRIVALS_PER_PACKET);
  #arrivalCount = 0;
  #last: Controls;
  #latestFrame = 0;
  #lastHeardTime = 0;
  // These are of the message that is being read. Closures over them would be most of a tick's garbage.
  #fromNetworkId: EntityMap = () => null;
  #lateCount = 0;
  #namesSpawn = false;
  readonly #resolveName: EntityMap = (id) => {
    if (id < FIRST_PROVISIONAL_ID) return this.#fromNetworkId(id);
    this.#namesSpawn = true;
    return id;
  };

  constructor(game: AnyGame, rules: InputRules, spawns: PredictedSpawns) {
    this.#spawns = spawns;
    this.#game = game;
    this.#rules = rules;
    this.#last = rules.layout.defaults;
    this.#buffer = new InputBuffer(rules, rules.layout.defaults, MAX_LATE_EVENTS);
  }

  get appliedFrame(): number {
    return this.#applied?.frame ?? this.#earlierAppliedFrame;
  }

  /** The names of the buttons that are down. */
  get heldButtons(): string[] {
    return this.#rules.pressKeys.filter((key) => (this.#last[key] as Press).down);
  }

  /** For a player from another world, who was holding these buttons there. */
  arrive(heldButtons: readonly string[], time: number): void {
    this.restore(this.#neutralBut(heldButtons), 0, time);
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
    this.#buffer = new InputBuffer(this.#rules, this.#last = controls, MAX_LATE_EVENTS);
    [this.#applied, this.#appliedTick] = [undefined, 0];
    [this.#earlierAppliedFrame, this.#latestFrame, this.#lastHeardTime] = [appliedFrame, 0, time];
    this.#arrivalCount = 0;
    this.#isExpected = true;
  }

  handOff(): InputInFlight {
    const applied = this.#applied;
    return {
      last: this.#last,
      waiting: this.#buffer.waiting,
      applied: applied && { frame: applied.frame, viewLag: applied.viewLag, tick: this.#appliedTick },
      latestFrame: this.#latestFrame,
      lastHeardTime: this.#lastHeardTime,
      arrivals: [...this.#arrivals.subarray(0, 2 * this.#arrivalCount)],
    };
  }

  /** Goes on just where `handOff` left off. */
  takeOver({ last, waiting, applied, latestFrame, lastHeardTime, arrivals }: InputInFlight): void {
    this.restore(last, this.appliedFrame, lastHeardTime);
    this.#buffer.waiting.push(...waiting);
    if (applied) [this.#applied, this.#appliedTick] = [{ ...applied, controls: last }, applied.tick];
    [this.#latestFrame, this.#isExpected, this.#arrivalCount] = [latestFrame, false, arrivals.length / 2];
    this.#arrivals.set(arrivals);
  }

  /** The living entity that one of the client's provisional ids names, or null. Any other number is a handle already. */
  readonly resolveSpawn: EntityMap = (id) => id < FIRST_PROVISIONAL_ID ? id : this.#spawns.find(id) ?? null;

  /** Whether a provisional id names a spawn that the next tick, or a later one, may yet make. */
  isSpawnToCome(id: Entity, tick: number): boolean {
    if (id < FIRST_PROVISIONAL_ID) return false;
    const { frame } = readProvisionalId(id, tick);
    if (frame > tick) return frame <= tick + 2 + MAX_LEAD_SECONDS * this.#game.tickRate;
    return (this.#buffer.waiting[0]?.frame ?? Infinity) <= frame;
  }

  /** How far before `tick` the player says that the view stood when it made those controls. */
  viewLag(tick: number): number {
    const applied = this.#applied, appliedTick = this.#appliedTick;
    return applied === undefined ? 0 : applied.viewLag + (appliedTick === tick ? tick - applied.frame : 0);
  }

  /** `time` is in ticks, with a fraction. Returns how many frames were late. Throws a `MalformedError`. */
  receive(message: InputMessage, time: number, fromNetworkId: EntityMap): number {
    const latestBefore = this.#latestFrame;
    this.#lastHeardTime = time;
    this.#fromNetworkId = fromNetworkId;
    this.#lateCount = 0;
    readInputFrames(schemaOf(this.#game).input, message.frame, message.frames, this);
    if (this.#latestFrame === latestBefore) return 0;
    this.#isExpected = false;
    this.#arrivalCount = Math.min(this.#arrivalCount + 1, MAX_ARRIVALS_PER_PACKET);
    this.#arrivals[2 * this.#arrivalCount - 2] = this.#latestFrame;
    this.#arrivals[2 * this.#arrivalCount - 1] = time;
    return this.#lateCount;
  }

  /** For `receive`. What is left out here is not acknowledged, and so comes again. */
  takeFrame(frame: number, viewLag: number, snapshot: ValueSnapshot): void {
    const time = this.#lastHeardTime, farthest = time + 1 + MAX_LEAD_SECONDS * this.#game.tickRate;
    if (frame <= this.#latestFrame || frame > farthest || this.#buffer.waiting.length === MAX_WAITING) return;
    this.#namesSpawn = false;
    const controls = schemaOf(this.#game).input.admit(snapshot, this.#resolveName);
    this.#buffer.waiting.push({ frame, viewLag, controls, namesSpawn: this.#namesSpawn });
    this.#latestFrame = frame;
    if (frame < time) this.#lateCount++;
  }

  /** For a client that keeps no clock: its controls, if it sent any, are for the next tick. */
  receiveAtOnce(snapshot: ValueSnapshot | undefined, time: number, fromNetworkId: EntityMap): void {
    this.#lastHeardTime = time;
    this.#isExpected = false;
    if (snapshot === undefined) return;
    if (this.#buffer.waiting.length === MAX_WAITING) {
      throw new MalformedError(`more than ${MAX_WAITING} inputs are waiting`);
    }
    const controls = schemaOf(this.#game).input.admit(snapshot, fromNetworkId);
    this.#buffer.waiting.push({ frame: Math.floor(time), viewLag: 0, controls });
  }

  /** The controls for `tick`. Call it once for each. */
  advance(tick: number): Controls {
    const { applied } = this.#spawns;
    // Setting its length would free its memory, to be allocated again on this very tick.
    while (applied.length > 0) applied.pop();
    let next = this.#buffer.advance(tick, applied);
    if (applied.length > 0) {
      this.#applied = applied[applied.length - 1];
      this.#appliedTick = tick;
    }
    if (this.#applied?.namesSpawn || (applied.length > 1 && applied.some(({ namesSpawn }) => namesSpawn))) {
      next = schemaOf(this.#game).input.mapEntities(next, this.resolveSpawn);
    }
    const silentSeconds = (tick - 1 - this.#lastHeardTime) / this.#game.tickRate;
    if (silentSeconds > SILENCE_SECONDS && this.#appliedTick !== tick) {
      next = this.#neutralBut(this.#isExpected && silentSeconds <= FIRST_WORD_SECONDS ? this.heldButtons : []);
    }
    const { pressKeys } = this.#rules;
    for (let i = 0; i < pressKeys.length; i++) next = this.#balance(next, pressKeys[i]);
    return this.#last = next;
  }

  writeTail(tail: BitWriter, tick: number, fullSync: boolean): void {
    const applied = this.#applied, appliedTick = this.#appliedTick;
    if (applied !== undefined && (appliedTick === tick || fullSync)) {
      tail.writeBits(TailTag.InputApplied, TAIL_TAG_BITS);
      tail.writeGolomb(tick - applied.frame);
    }
    for (let i = 0; i < this.#arrivalCount; i++) {
      writeArrival(tail, this.#arrivals[2 * i], this.#arrivals[2 * i + 1], tick);
    }
    this.#arrivalCount = 0;
  }

  #neutralBut(heldButtons: readonly string[]): Controls {
    const { pressKeys, layout: { defaults } } = this.#rules;
    const held = pressKeys.filter((key) => heldButtons.includes(key));
    if (held.length === 0) return defaults;
    return { ...defaults, ...Object.fromEntries(held.map((key) => [key, { down: true, presses: 0, releases: 0 }])) };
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
