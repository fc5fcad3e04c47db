import { Listeners, throwLater, type Unsubscribe } from "../../base/listeners.ts";
import { sameValue } from "../../base/values.ts";
import { INPUT_INTERVAL_MS } from "../../proto/client_message.ts";
import type { EntityMap } from "../../proto/fields/entity.ts";
import type { Fields } from "../../proto/fields/field.ts";
import type { ValueCodec } from "../../proto/fields/value_codec.ts";
import { FIRST_PROVISIONAL_ID } from "../../proto/spawn_key.ts";
import { definitionOf } from "../../shared/ecs/component.ts";
import type { ReadonlyValues } from "../../shared/ecs/world.ts";
import { type AnyGame, schemaOf } from "../../shared/game.ts";
import { type Controls, InputRules } from "../../shared/input/input_rules.ts";
import type { InputAdapter, InputSink } from "./input_adapter.ts";
import { PendingControls } from "./pending_controls.ts";
import { SentInputs } from "./sent_inputs.ts";

/** The player's input: `client.input`. What is set is stamped with the next frame, which is a tick of the sim. */
export interface InputManager<Input extends Fields> extends InputSink<Input> {
  /** As they stand for the next frame. */
  readonly controls: ReadonlyValues<Input>;
  /** The latest frame to be stamped. */
  readonly frame: number;
  /** The frame of the latest input that the sim is known to have applied, or 0. */
  readonly appliedFrame: number;
  /** The controls that were stamped for a frame, rounded as the sim gets them, if the history still has it. */
  controlsAt(frame: number): ReadonlyValues<Input> | undefined;
  /** Calls back as each frame that changes anything is stamped. */
  onInput(callback: (controls: ReadonlyValues<Input>, frame: number) => void): Unsubscribe;
  /** Takes input from an adapter, until the result is called, which lets go of all that it held. */
  use(adapter: InputAdapter<Input>): Unsubscribe;
}

/** Between a client's handles and what it calls them on the wire: NetworkIds, or for predicted spawns, provisional ids. */
export interface EntityNames {
  readonly toId: EntityMap;
  readonly fromId: EntityMap;
}

/** An `InputManager`, with the controls that only the engine holds. */
export class FrameStamper implements InputManager<Fields> {
  frame = 0;
  /** Rises with each change, so that whoever looks ahead knows when to look again. */
  version = 0;
  /** The last frame to be stamped that has to be sent. */
  lastNewsFrame = -Infinity;
  readonly sent: SentInputs;

  readonly #codec: ValueCodec;
  readonly rules: InputRules;
  readonly #names: EntityNames;
  readonly #viewTime: () => number;
  readonly #pending: PendingControls;
  readonly #idleFrames: number;
  readonly #history: { frame: number; controls: Controls }[] = [];
  readonly #historyFrames: number;
  readonly #listeners = new Listeners<[Controls, number]>();
  readonly #adapters = new Set<InputAdapter<Fields>>();
  /** What a frame with no input of its own gets. */
  #held: Controls;
  #viewTimeAtChange: number | undefined;
  /** How many presses and events were waiting then. */
  #eventsAtChange = 0;
  #namesSpawn = false;

  constructor(game: AnyGame, names: EntityNames, historyFrames: number, viewTime: () => number) {
    this.#codec = schemaOf(game).input;
    this.rules = new InputRules(definitionOf(game.input).layout);
    this.#names = names;
    this.#viewTime = viewTime;
    this.#pending = new PendingControls(this.#codec, this.rules, names.toId);
    this.#idleFrames = Math.floor(game.tickRate * INPUT_INTERVAL_MS / 1000);
    this.#historyFrames = historyFrames;
    this.#held = this.rules.layout.defaults;
    this.sent = new SentInputs(this.#codec, this.rules);
  }

  get controls(): ReadonlyValues<Fields> {
    return this.#pending.controls as ReadonlyValues<Fields>;
  }

  get appliedFrame(): number {
    return this.sent.appliedFrame;
  }

  /** The next frame's controls as the sim would get them, if they hold anything new. */
  get upcoming(): Controls | undefined {
    return this.#pending.changed ? this.#admit() : undefined;
  }

  set(changes: object): number {
    return this.#noteChange(this.#pending.set(changes));
  }

  emit(field: string, event: unknown): number {
    return this.#noteChange(this.#pending.emit(field, event));
  }

  controlsAt(frame: number): ReadonlyValues<Fields> | undefined {
    const stamped = this.#history[frame % this.#historyFrames];
    return stamped?.frame === frame ? stamped.controls as ReadonlyValues<Fields> : undefined;
  }

  onInput(callback: (controls: ReadonlyValues<Fields>, frame: number) => void): Unsubscribe {
    return this.#listeners.add(callback as (controls: Controls, frame: number) => void);
  }

  use(adapter: InputAdapter<Fields>): Unsubscribe {
    const { layout, pressKeys } = this.rules;
    const idle: Controls = { ...layout.defaults, ...Object.fromEntries(pressKeys.map((key) => [key, false])) };
    let last: Record<string, unknown> | undefined;
    const set = (changes: object): number => {
      const given = Object.entries(changes).filter(([, value]) => value !== undefined);
      // What is at rest in its first report is no news. What it has no value for until later, such as an aim, is.
      const known = last ??= Object.fromEntries(given.map(([key]) => [key, idle[key]]));
      const news = given.filter(([key, value]) => !sameValue(value, known[key]));
      if (news.length > 0) this.set(Object.fromEntries(news));
      Object.assign(known, structuredClone(Object.fromEntries(news)));
      return this.frame + 1;
    };
    adapter.start({ set, emit: (field, event) => this.emit(field, event) });
    this.#adapters.add(adapter);
    return () => {
      if (!this.#adapters.delete(adapter)) return;
      adapter.stop();
      set(Object.fromEntries(Object.keys(last ?? {}).map((key) => [key, idle[key]])));
    };
  }

  /** For a sim whose frames start afresh. It is sent the controls, and with `carries`, the events that never applied. */
  restart(appliedFrame: number | undefined, isSameWorld: boolean, carries: boolean): void {
    const missed = this.sent.restart(appliedFrame, isSameWorld);
    this.#pending.restart(appliedFrame !== undefined && carries ? missed : undefined);
    this.lastNewsFrame = -Infinity;
    this.#history.length = 0;
    this.#viewTimeAtChange = undefined;
    this.#eventsAtChange = 0;
    this.version++;
  }

  pollAdapters(): void {
    for (const adapter of this.#adapters) {
      try {
        adapter.poll?.();
      } catch (error) {
        throwLater(error);
      }
    }
  }

  stopAdapters(): void {
    for (const adapter of this.#adapters) adapter.stop();
    this.#adapters.clear();
  }

  /** Stamps the next frame. One that is already overdue takes nothing new. */
  stamp(overdue: boolean): void {
    const frame = ++this.frame;
    const open = !overdue && !this.sent.full;
    const upcoming = open ? this.upcoming : undefined;
    const repeats = open && !upcoming && frame - this.lastNewsFrame >= this.#idleFrames;
    // The sim resolves the references anew, and their targets may have gone.
    if (repeats && this.#codec.section.refersToEntities) this.#held = this.#admit();
    const controls = upcoming ?? this.#held;
    if (upcoming || repeats) {
      const viewLag = frame - (upcoming ? this.#viewTimeAtChange ?? this.#viewTime() : this.#viewTime());
      this.sent.add({
        frame,
        viewLag,
        controls,
        snapshot: this.#pending.snapshot,
        isChange: upcoming !== undefined,
        namesSpawn: this.#namesSpawn,
      });
      this.lastNewsFrame = frame;
    }
    this.#history[frame % this.#historyFrames] = { frame, controls };
    if (upcoming === undefined) return;
    this.#held = this.rules.held(controls);
    this.#pending.advance();
    this.#eventsAtChange = 0;
    this.#listeners.emit(controls, frame);
  }

  /** The pending controls as the sim would get them. */
  #admit(): Controls {
    this.#pending.refresh();
    this.#namesSpawn = false;
    return this.#codec.admit(this.#pending.snapshot, (id) => {
      this.#namesSpawn ||= id >= FIRST_PROVISIONAL_ID;
      return this.#names.fromId(id);
    });
  }

  #noteChange(changed: boolean): number {
    if (changed) {
      const events = this.rules.countEvents(this.#pending.controls);
      // A shot is judged by what was drawn as it was fired, whatever else changes before its frame.
      if (events === 0 || events > this.#eventsAtChange) this.#viewTimeAtChange = this.#viewTime();
      this.#eventsAtChange = events;
      this.version++;
    }
    return this.frame + 1;
  }
}
