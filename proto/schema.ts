import { encodeUtf8 } from "./bit_stream.ts";
import type { MessageCodecs } from "./envelope.ts";
import { describeField } from "./fields/declaration.ts";
import type { SendTo } from "./fields/field.ts";
import type { Layout, PlacedField } from "./fields/layout.ts";
import { Section } from "./fields/section.ts";
import { ValueCodec } from "./fields/value_codec.ts";
import { mixBytes } from "./hash.ts";
import { type Audience, AUDIENCES } from "./packet.ts";

/** Values as they are stored, and their fields as one game sends them. */
export interface WireLayout {
  readonly layout: Layout;
  readonly fields: readonly PlacedField[];
}

/** A component's share for one audience. */
export interface ComponentSection {
  /** The component's index in the game's list. */
  readonly component: number;
  readonly section: Section;
}

/** All that one audience is sent. */
export interface AudienceSchema {
  readonly audience: Audience;
  readonly sections: readonly ComponentSection[];
}

/** One thing that both ends must agree on, and how it is declared. */
export type Declaration = [name: string, signature: string];

/** A game's wire format: what each audience is sent of each component, and a hash that both ends compare. */
export class Schema {
  /** In the order of `AUDIENCES`. The last is left out of a game that sends it nothing. */
  readonly audiences: readonly AudienceSchema[];
  readonly input: ValueCodec;
  readonly messages: readonly MessageCodecs[];
  readonly declarations: Declaration[];
  readonly hash: number;

  /** Each of `messages` is a body, and a reply if it is a request. */
  constructor(
    tickRate: number,
    components: readonly WireLayout[],
    input: WireLayout,
    messages: readonly WireLayout[][],
  ) {
    this.audiences = AUDIENCES.map((audience) => ({ audience, sections: sectionsFor(audience, components) }))
      .filter(({ audience, sections }) => audience !== "others" || sections.length > 0);
    this.input = codecOf(input);
    this.messages = messages.map(([body, reply]) => ({ body: codecOf(body), reply: reply && codecOf(reply) }));
    this.declarations = [
      ["tickRate", String(tickRate)],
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

function sendToOf({ field }: PlacedField): SendTo {
  return field.options.sendTo ?? "all";
}

function sectionsFor(audience: Audience, components: readonly WireLayout[]): ComponentSection[] {
  return components.flatMap(({ fields }, component) => {
    const sent = fields.filter((field) => sendToOf(field) === audience);
    // A tag sends no fields, yet everyone learns of it. A component of owner-only fields stays unknown to others.
    const isTag = audience === "all" && fields.every((field) => sendToOf(field) === "none");
    return sent.length > 0 || isTag ? [{ component, section: new Section(sent) }] : [];
  });
}

function codecOf({ layout, fields }: WireLayout): ValueCodec {
  const [oneShot] = layout.oneShots;
  if (oneShot) throw new TypeError(`Cannot declare ${oneShot.place.path}: only a component may have a one-shot field`);
  return new ValueCodec(layout, fields);
}

function declare({ layout, fields }: WireLayout, kind: string): Declaration[] {
  const sent = fields.filter((field) => sendToOf(field) !== "none");
  return [
    [layout.name, kind],
    ...sent.map((field): Declaration => [field.place.path, `${describeField(field)} to ${sendToOf(field)}`]),
  ];
}
