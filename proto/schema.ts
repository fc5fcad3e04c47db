import { encodeUtf8 } from "./bit_stream.ts";
import type { MessageCodecs } from "./envelope.ts";
import { describeField } from "./fields/declaration.ts";
import { exactFields } from "./fields/exact.ts";
import type { Fields, SendTo } from "./fields/field.ts";
import type { Layout, PlacedField } from "./fields/layout.ts";
import { Section } from "./fields/section.ts";
import { Smoother } from "./fields/smoother.ts";
import { ValueCodec } from "./fields/value_codec.ts";
import { mixBytes } from "./hash.ts";
import { type BlockKind, BLOCKS } from "./packet.ts";

/** Values as they are stored, and their fields as one game sends them. */
export interface WireLayout {
  readonly layout: Layout;
  readonly declared: Fields;
  /** Those, with structs taken apart. */
  readonly fields: readonly PlacedField[];
}

/** What a schema is made from. */
export interface SchemaParts {
  readonly tickRate: number;
  /** Whether the game has shared systems. Without any, no exact values travel. */
  readonly predicts: boolean;
  /** In a frame-sync game, their names. */
  readonly frameSystems: readonly string[] | undefined;
  readonly components: readonly WireLayout[];
  readonly input: WireLayout;
  /** Each is a body, and a reply if it is a request. */
  readonly messages: readonly WireLayout[][];
}

/** A component's share for one audience. */
export interface ComponentSection {
  /** The component's index in the game's list. */
  readonly component: number;
  readonly section: Section;
}

/** All that one kind of block carries. */
export interface BlockSchema extends BlockKind {
  readonly sections: readonly ComponentSection[];
}

/** One thing that both ends must agree on, and how it is declared. */
export type Declaration = [name: string, signature: string];

/** A game's wire format: what each audience is sent of each component, and a hash that both ends compare. */
export class Schema {
  /** In the order of `BLOCKS`, less those for which this game has no use. */
  readonly blocks: readonly BlockSchema[];
  readonly components: readonly (WireLayout & { readonly smoother: Smoother })[];
  readonly input: ValueCodec;
  readonly messages: readonly MessageCodecs[];
  readonly declarations: Declaration[];
  readonly hash: number;

  constructor({ tickRate, predicts, frameSystems, components, input, messages }: SchemaParts) {
    // A chain with no sections still says that an entity is in view, is owned, or is predicted.
    const meansSomething = ({ audience, exact }: BlockKind): boolean =>
      audience === "all" || (audience === "owner" && !exact);
    this.blocks = BLOCKS.filter(({ exact }) => predicts || !exact)
      .map((kind) => ({ ...kind, sections: sectionsFor(kind, components) }))
      .filter((block) => block.sections.length > 0 || meansSomething(block));
    this.components = components.map((wire) => ({ ...wire, smoother: new Smoother(wire.layout, wire.declared) }));
    this.input = new ValueCodec(input.layout, input.fields);
    this.messages = messages.map(([body, reply]) => ({
      body: messageCodec(body),
      reply: reply && messageCodec(reply),
    }));
    this.declarations = [
      ["tickRate", String(tickRate)],
      ["systems", frameSystems ? `frame sync of ${frameSystems.join(", ")}` : predicts ? "shared" : "none"],
      ...components.flatMap((component) => declare(component, "a component")),
      ...declare(input, "the input"),
      ...messages.flat().flatMap((message) => declare(message, "a message")),
    ];
    this.hash = mixBytes(0, encodeUtf8(JSON.stringify(this.declarations))) >>> 0;
  }

  /** Says what the server declares differently from this schema. */
  difference(server: readonly Declaration[]): string {
    const ours = new Map(this.declarations);
    const theirs = new Map(server);
    for (const [name, signature] of theirs) {
      if (!ours.has(name)) return `${name} is declared on the server but not on this client`;
      if (ours.get(name) !== signature) return `${name} is ${signature} on the server but ${ours.get(name)} here`;
    }
    const extra = this.declarations.find(([name]) => !theirs.has(name));
    if (extra) return `${extra[0]} is declared on this client but not on the server`;
    const moved = this.declarations.find(([name], index) => name !== server[index][0]);
    return moved ? `${moved[0]} is declared in another order on the server` : "the schema's hash differs";
  }
}

export function sendToOf({ field }: PlacedField): SendTo {
  return field.options.sendTo ?? "all";
}

function sectionsFor({ audience, exact }: BlockKind, components: readonly WireLayout[]): ComponentSection[] {
  return components.flatMap(({ fields }, component) => {
    const rounded = fields.filter((field) => sendToOf(field) === audience);
    const sent = exact ? exactFields(rounded) : rounded;
    // A tag sends no fields, yet everyone learns of it. A component of owner-only fields stays unknown to others.
    const isTag = !exact && audience === "all" && fields.every((field) => sendToOf(field) === "none");
    return sent.length > 0 || isTag ? [{ component, section: new Section(sent) }] : [];
  });
}

function messageCodec({ layout, fields }: WireLayout): ValueCodec {
  const [oneShot] = layout.oneShots;
  if (oneShot) throw new TypeError(`Cannot declare ${oneShot.place.path}: a message cannot have a one-shot field`);
  return new ValueCodec(layout, fields);
}

function declare({ layout, fields }: WireLayout, kind: string): Declaration[] {
  const sent = fields.filter((field) => sendToOf(field) !== "none");
  return [
    [layout.name, kind],
    ...sent.map((field): Declaration => [field.place.path, `${describeField(field)} to ${sendToOf(field)}`]),
  ];
}
