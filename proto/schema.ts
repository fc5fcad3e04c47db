import { encodeUtf8 } from "./bit_stream.ts";
import type { SendTo } from "./fields/field.ts";
import type { Layout, PlacedField } from "./fields/layout.ts";
import { Section } from "./fields/section.ts";
import { mixBytes } from "./hash.ts";

/** A component's share for one audience. */
export interface ComponentSection {
  /** The component's index in the game's list. */
  readonly component: number;
  readonly section: Section;
}

/** One thing that both ends must agree on, and how it is declared. */
export type Declaration = [name: string, signature: string];

/** A game's wire format: what each audience is sent of each component, and a hash that both ends compare. */
export class Schema {
  readonly sections: Readonly<Record<SendTo, readonly ComponentSection[]>>;
  readonly declarations: Declaration[];
  readonly hash: number;

  constructor(tickRate: number, components: readonly Layout[], input: Layout) {
    this.sections = { all: sectionsFor("all", components), owner: sectionsFor("owner", components) };
    this.declarations = [["tickRate", String(tickRate)], ...[...components, input].flatMap(declare)];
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

function sectionsFor(audience: SendTo, components: readonly Layout[]): ComponentSection[] {
  return components.flatMap((layout, component) => {
    const fields = layout.fields.filter(({ field }) => field.sendTo === audience);
    // A tag has no fields, yet everyone learns of it. A component of owner-only fields stays unknown to others.
    const isTag = audience === "all" && layout.fields.length === 0;
    return fields.length > 0 || isTag ? [{ component, section: new Section(fields) }] : [];
  });
}

function declare(layout: Layout): Declaration[] {
  return [
    [layout.name, "a component"],
    ...layout.fields.map((placed): Declaration => [placed.place.path, signature(placed)]),
  ];
}

function signature(placed: PlacedField): string {
  const { type, sendTo } = placed.field;
  if (!("lanes" in type)) {
    return `${type.name}(${type.maxBytes} bytes, default ${
      mixBytes(0, type.toBytes(placed.field.default))
    }) to ${sendTo}`;
  }
  const quantizers = new Section([placed]).lanes;
  const lanes = Object.entries(type.lanes).map(([name, { min, max, step = 1, wraps }], index) => {
    const { initial, predicts } = quantizers[index];
    return `${name} ${min}..${max} by ${step} from ${initial}${wraps ? " wrapping" : ""}${
      predicts ? "" : " unpredicted"
    }`;
  });
  return `${type.name}(${lanes.join(", ")}) to ${sendTo}`;
}
