import type { Field, Fields } from "../../proto/fields/field.ts";
import type { Press } from "../../proto/fields/types/press.ts";

/** The names of those fields that hold a list. */
export type ListFieldName<F extends Fields> =
  & { [Name in keyof F]: F[Name]["default"] extends readonly unknown[] ? Name : never }[keyof F]
  & string;

export type ListItem<List extends Field> = List["default"] extends readonly (infer Item)[] ? Item : never;

/** Some of a game's controls. A `t.press()` is given as whether it is down. */
export type InputChanges<Input extends Fields> = {
  readonly [Name in keyof Input]?: Input[Name]["default"] extends Press ? boolean : Input[Name]["default"];
};

/** One item of an input's `t.oneShots` field: an order, for example. */
export type InputEvent<Input extends Fields, Name extends keyof Input> = ListItem<Input[Name]>;

/** Where input goes. Each method throws, and changes nothing, if a field cannot carry its value. */
export interface InputSink<Input extends Fields> {
  /** Changes some of the controls. They hold until changed again. Returns the first frame on which that can apply. */
  set(changes: InputChanges<Input>): number;
  /** Adds an event to a `t.oneShots` field. Systems see it on exactly one tick. Returns the same as `set`. */
  emit<Name extends ListFieldName<Input>>(field: Name, event: InputEvent<Input, Name>): number;
}

/** Turns a device's or an engine's events into a game's input: see `client.input.use`. */
export interface InputAdapter<Input extends Fields> {
  /** Its `sink` passes on only what differs from what this adapter set last, so an idle device overrules no other. */
  start(sink: InputSink<Input>): void;
  /** Called before each update of the view, and each frame of input. */
  poll?(): void;
  stop(): void;
}

/** An adapter that maps a device's state to controls, after each of the events that it listens for, and when polled. */
export function mappedAdapter<Input extends Fields>(
  read: () => InputChanges<Input> | undefined,
  listeners: readonly (readonly [target: EventTarget, type: string, handle: (event: never) => void])[] = [],
): InputAdapter<Input> {
  let listening = new AbortController();
  let report = (): void => {};
  return {
    start(sink) {
      listening = new AbortController();
      report = () => void sink.set(read() ?? {});
      for (const [target, type, handle] of listeners) {
        target.addEventListener(type, (event) => {
          handle(event as never);
          report();
        }, { signal: listening.signal });
      }
    },
    poll: () => report(),
    stop: () => listening.abort(),
  };
}
