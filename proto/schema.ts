import { mixBytes } from "../base/hash.ts";
import { encodeUtf8 } from "./bit_stream.ts";
import type { MessageCodecs } from "./envelope.ts";
import { BytesField } from "./fields/bytes_field.ts";
import { describeField } from "./fields/declaration.ts";
import { exactFields, unsentColumns } from "./fields/exact.ts";
import { type Fields, isOneShot, type SendTo } from "./fields/field.ts";
import type { Layout, PlacedField } from "./fields/layout.ts";
import { type FieldOperations, operationsOf } from "./fields/operations.ts";
import type { Place } from "./fields/place.ts";
import { Section } from "./fields/section.ts";
import { ValueCodec } from "./fields/value_codec.ts";
import { TailTag } from "./packet.ts";

export type Audience = "all" | "owner" | "others";

/** One audience's fields: as they are declared, or `exact`, for the entities that the viewer predicts. */
interface ChannelKind {
  readonly audience: Audience;
  readonly exact: boolean;
  readonly tag: number;
}

/** The first is the body. The rest go in the tail, in this order, when they say anything. */
const CHANNELS: readonly ChannelKind[] = [
  { audience: "all", exact: false, tag: TailTag.End },
  { audience: "owner", exact: false, tag: TailTag.OwnerChannel },
  { audience: "others", exact: false, tag: TailTag.OthersChannel },
  { audience: "all", exact: true, tag: TailTag.ExactChannel },
  { audience: "owner", exact: true, tag: TailTag.ExactOwnerChannel },
  { audience: "others", exact: true, tag: TailTag.ExactOthersChannel },
];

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

/** All that one channel carries. */
export interface ChannelSchema extends ChannelKind {
  readonly sections: readonly ComponentSection[];
}

/** A field that a prediction is checked against. */
export type ReceivedField = { readonly place: Place } & Pick<FieldOperations<unknown>, "predictionErrors">;

/** A replicated component, and what follows from how it is sent. */
export interface ComponentSchema extends WireLayout {
  /** The fields that last and are sent: to others, and to the owner. Undefined if the component itself is not sent. */
  readonly received: readonly (readonly ReceivedField[] | undefined)[];
  /** In a game that predicts: the columns whose exact values go to an entity's owner alone. */
  readonly unsentColumns: readonly number[];
  /** By place: the fields that travel as bytes. */
  readonly bytesFields: ReadonlyMap<Place, BytesField>;
}

/** One thing that both ends must agree on, and how it is declared. */
export type Declaration = [name: string, signature: string];

/** A game's wire format: what each audience is sent of each component, and a hash that both ends compare. */
export class Schema {
  /** In the order of `CHANNELS`, less those for which this game has no use. */
  readonly channels: readonly ChannelSchema[];
  readonly components: readonly ComponentSchema[];
  readonly input: ValueCodec;
  readonly messages: readonly MessageCodecs[];
  readonly declarations: Declaration[];
  readonly hash: number;

  constructor({ tickRate, predicts, frameSystems, components, input, messages }: SchemaParts) {
    // A chain with no sections still says that an entity is in view, is owned, or is predicted.
    const meansSomething = ({ audience, exact }: ChannelKind): boolean =>
      audience === "all" || (audience === "owner" && !exact);
    this.channels = CHANNELS.filter(({ exact }) => predicts || !exact)
      .map((kind) => ({ ...kind, sections: sectionsFor(kind, components) }))
      .filter((channel) => channel.sections.length > 0 || meansSomething(channel));
    this.components = components.map((wire) => ({
      ...wire,
      received: (["others", "owner"] as const).map((audience) => receivedBy(audience, wire.fields)),
      bytesFields: new Map(
        wire.fields.flatMap(({ place, type, field }) =>
          "lanes" in type ? [] : [[place, new BytesField(place, type, field.default)]]
        ),
      ),
      unsentColumns: predicts ? wire.fields.flatMap(unsentColumns) : [],
    }));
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

function receivedBy(audience: SendTo, fields: readonly PlacedField[]): ReceivedField[] | undefined {
  const sent = fields.filter((field) => sendToOf(field) === "all" || sendToOf(field) === audience);
  const isTag = fields.every((field) => sendToOf(field) === "none");
  if (sent.length === 0 && !isTag) return undefined;
  return sent.filter(({ field }) => !isOneShot(field))
    .map(({ field, place }) => ({ place, predictionErrors: operationsOf(field, place.path).predictionErrors }));
}

function sectionsFor({ audience, exact }: ChannelKind, components: readonly WireLayout[]): ComponentSection[] {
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
