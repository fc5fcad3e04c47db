import { describeValue } from "../base/values.ts";
import { type EncodingTable, wireFields } from "../proto/fields/encodings.ts";
import type { Fields } from "../proto/fields/field.ts";
import type { Layout } from "../proto/fields/layout.ts";
import { type Encodings, isReplaceable } from "../proto/fields/types/t.ts";
import { Schema, type WireLayout } from "../proto/schema.ts";
import { isPlainName, NAME_RULE } from "../proto/world_name.ts";
import { component, type ComponentType, definitionOf } from "./ecs/component.ts";
import { Root, schedule } from "./ecs/schedule.ts";
import type { System } from "./ecs/system.ts";
import { checkFrameRules, type FrameSyncRules } from "./frames/frame_rules.ts";
import { type Game, predictionKey, schemaKey, smoothersKey } from "./game.ts";
import { Smoother } from "./history/smoother.ts";
import { layoutsOf, type MessageType, type RequestType } from "./messages/message.ts";
import { asVariant, type Variant } from "./variant.ts";

const DEFAULT_TICK_RATE = 30;
const MAX_TICK_RATE = 240;
/** A client speaks at least this often in any case. */
const MIN_SEND_RATE = 10;
const MAX_COMPONENTS = 1024;
const MAX_MESSAGE_TYPES = 1024;

/** What `defineGame` takes. */
export interface GameOptions<Input extends Fields> {
  /** Clients find the game's worlds by it: letters, digits, dots, dashes and underscores. */
  readonly name: string;
  /** Ticks a second, a whole number up to 240. Default 30. */
  readonly tickRate?: number;
  /**
   * How many times a second the sim sends ticks, and each client input. Each send carries all that there have been
   * since the last. It must divide `tickRate`, which is the default, and be at least 10.
   */
  readonly sendRate?: number;
  /** The components that replicate. Any other stays in the sim. */
  readonly components: readonly (ComponentType | Variant)[];
  /** The controls that a client sends. */
  readonly input?: Input;
  /**
   * The controls that also go to those who see the entity, so that shared systems can predict other players: all, or
   * those that are listed. Default: none.
   */
  readonly sharedInput?: boolean | readonly (keyof NoInfer<Input> & string)[];
  /** The messages and requests that either end may send. */
  readonly messages?: readonly (MessageType | RequestType)[];
  /** Other ways to send built-in types, throughout this game. */
  readonly encodings?: Encodings;
  /** The shared systems. The sim runs them before its own, and a client runs them for what it predicts. */
  readonly systems?: readonly System[];
  /** Makes it a game that clients can simulate whole, from its inputs. All that changes its state is then shared. */
  readonly frameSync?: FrameSyncRules;
}

/** Declares a game. Both the server and the page import it. */
export function defineGame<Input extends Fields = Record<never, never>>(options: GameOptions<Input>): Game<Input> {
  const { name, tickRate = DEFAULT_TICK_RATE, input, messages = [], encodings = {}, systems = [], frameSync } = options;
  if (!isPlainName(name)) throw new TypeError(`A game's name must be ${NAME_RULE}, not ${describeValue(name)}`);
  if (!Number.isInteger(tickRate) || tickRate < 1 || tickRate > MAX_TICK_RATE) {
    throw new RangeError(`tickRate must be a whole number from 1 to ${MAX_TICK_RATE}, not ${describeValue(tickRate)}`);
  }
  const { sendRate = tickRate } = options;
  checkSendRate(sendRate, tickRate);
  if (!Array.isArray(options.components)) throw new TypeError("A game needs `components`: those that replicate");
  const variants = options.components.map(asVariant);
  const components = variants.map(({ component }) => component);
  if (!Array.isArray(messages) || messages.length > MAX_MESSAGE_TYPES) {
    throw new TypeError(`A game's \`messages\` must be a list of at most ${MAX_MESSAGE_TYPES}`);
  }
  const messageLayouts = messages.map(layoutsOf);
  checkComponents(components);
  checkNames([...components, ...messageLayouts.flat()]);
  checkEncodings(encodings);

  const onWire = (layout: Layout, replacements?: Fields): WireLayout => {
    const declared = wireFields(layout, encodings as EncodingTable, replacements);
    return { layout, declared, fields: layout.place(declared) };
  };
  const controls = component("Input", input);
  if (options.sharedInput) {
    if (frameSync) throw new TypeError("A frame-sync game needs no sharedInput: every client has all inputs");
    variants.push(shareInput(controls, options.sharedInput));
    components.push(controls);
  }
  const schema = new Schema({
    tickRate,
    predicts: systems.length > 0,
    frameSystems: frameSync && systems.map(({ name }) => name),
    components: variants.map(({ component, replacements }) => onWire(definitionOf(component).layout, replacements)),
    input: onWire(definitionOf(controls).layout),
    messages: messageLayouts.map((layouts) => layouts.map((layout) => onWire(layout))),
  });
  if (frameSync !== undefined) checkFrameRules(frameSync, schema.components);
  const game = {
    name,
    tickRate,
    sendRate,
    components,
    input: controls,
    messages: [...messages],
    systems: [...systems],
    frameSync,
  };
  const upkeep = components.flatMap((type) => definitionOf(type).upkeep ?? []);
  const predicted = (): System[] =>
    schedule([...upkeep, ...game.systems], upkeep.filter(({ group }) => group === Root));
  const smoothers = schema.components.map(({ layout, declared }) => new Smoother(layout, declared));
  return Object.assign(game, { [schemaKey]: schema, [smoothersKey]: smoothers, [predictionKey]: predicted });
}

/** The controls, as a component that replicates. A player's own client has them already. */
function shareInput(component: ComponentType, shared: true | readonly string[]): Variant {
  const { fields } = component, names = shared === true ? Object.keys(fields) : shared;
  if (names.length === 0 || !Array.isArray(names) || !names.every((name) => Object.hasOwn(fields, name))) {
    throw new TypeError(
      `sharedInput must be true, or a list of some of the input's fields: ${Object.keys(fields).join(", ")}`,
    );
  }
  const replacements = Object.entries(fields).map(([name, field]) => [
    name,
    { ...field, options: { ...field.options, sendTo: names.includes(name) ? "others" : "none" } },
  ]);
  return { component, replacements: Object.fromEntries(replacements) };
}

function checkSendRate(sendRate: number, tickRate: number): void {
  const allowed = Array.from({ length: tickRate }, (_, i) => i + 1)
    .filter((rate) => tickRate % rate === 0 && rate >= Math.min(MIN_SEND_RATE, tickRate));
  if (allowed.includes(sendRate)) return;
  throw new RangeError(
    `With a tickRate of ${tickRate}, sendRate must be ${allowed.join(" or ")}, not ${describeValue(sendRate)}`,
  );
}

function checkEncodings(encodings: Encodings): void {
  for (const [name, encoding] of Object.entries(encodings)) {
    if (!isReplaceable(name)) throw new TypeError(`encodings cannot replace ${name}: name a plain type, such as vec3`);
    if (typeof encoding !== "function") {
      throw new TypeError(`encodings.${name} must be a field type, not ${describeValue(encoding)}: do not call it`);
    }
  }
}

function checkComponents(components: readonly ComponentType[]): void {
  if (components.length > MAX_COMPONENTS) {
    throw new RangeError(`A game replicates at most ${MAX_COMPONENTS} components`);
  }
  const managed = components.find((listed) => definitionOf(listed).managed);
  if (managed) throw new TypeError(`Leave ${managed.name} out of components: it always travels`);
}

function checkNames(named: readonly { readonly name: string }[]): void {
  const names = new Set(["Input"]);
  for (const { name } of named) {
    if (names.has(name)) throw new TypeError(`Two of the game's components or messages are called ${name}`);
    names.add(name);
  }
}
