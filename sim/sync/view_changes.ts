import { concatenate } from "../../proto/arrays.ts";
import { BitReader } from "../../proto/bit_stream.ts";
import { Columns } from "../../proto/fields/columns.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import { sameValue } from "../../proto/fields/values.ts";
import type { EntityUpdates } from "../../proto/packet.ts";
import { PacketDecoder } from "../../proto/packet_decoder.ts";
import type { ComponentSection, Schema } from "../../proto/schema.ts";
import { toPlainFields } from "../../shared/sync/plain_values.ts";
import type { EntityState, PlainFields, ViewState } from "../../shared/sync/strategy.ts";

interface Known {
  readonly owned: boolean;
  readonly components: ReadonlyMap<string, PlainFields>;
}

/**
 * Turns one viewer's packets into `ViewState`s. It decodes them as a client would. That costs more than reading the
 * world, but it cannot tell the viewer anything that the tracker would not have.
 */
export class ViewChanges {
  readonly #schema: Schema;
  readonly #decoder: PacketDecoder;
  /** A row of each component to work in. */
  readonly #rows: readonly Columns[];
  /** By NetworkId: what the client has been told. */
  readonly #told = new Map<number, Known>();
  /** The NetworkIds that packets have touched since then, and whether each died. */
  readonly #touched = new Map<number, boolean>();
  readonly #snapped = new Set<number>();
  #full = true;

  constructor(schema: Schema) {
    this.#schema = schema;
    this.#decoder = new PacketDecoder(schema);
    this.#rows = schema.components.map(({ layout }) => new Columns(layout));
  }

  follow({ body, tail }: EntityUpdates, tick: number, fullSync: boolean): void {
    if (fullSync) {
      this.#full = true;
      this.#told.clear();
      this.#touched.clear();
    }
    this.#decoder.read(new BitReader(concatenate(body.toBytes(), tail.toBytes())), tick, fullSync);
    for (const networkId of this.#decoder.snapped) this.#snapped.add(networkId);
    for (const { changes, dropped, decoder: { table, changed, reshaped } } of this.#decoder.feeds.toReversed()) {
      const chains = [
        ...changes.joins.toArray(),
        ...reshaped.toArray(),
        ...changed.toArray().filter((_, i) => i % 2 === 0),
      ];
      for (const chain of chains) this.#touched.set(table.networkIds[chain], false);
      // The body's feed comes last, and alone knows of deaths.
      for (const [networkId, died] of dropped) this.#touched.set(networkId, died);
    }
  }

  /** Whether the entity has entered the view since the last `take`. */
  isUntold(networkId: number): boolean {
    return this.#touched.has(networkId) && !this.#told.has(networkId);
  }

  take(tick: number): ViewState {
    const [entities, left, died]: [EntityState[], number[], number[]] = [[], [], []];
    for (const [id, isDead] of this.#touched) {
      const [before, now] = [this.#told.get(id), this.#read(id)];
      if (now === undefined) {
        if (this.#told.delete(id)) (isDead ? died : left).push(id);
        continue;
      }
      this.#told.set(id, now);
      if (before?.owned !== now.owned) {
        entities.push({
          id,
          whole: true,
          ...now.owned && { owned: true },
          components: Object.fromEntries(now.components),
        });
      } else {
        const changes = differences(before.components, now.components);
        if (changes.length > 0) entities.push({ id, components: Object.fromEntries(changes) });
      }
    }
    const state = {
      tick,
      full: this.#full,
      own: this.#decoder.ownId,
      entities,
      left,
      died,
      snapped: [...this.#snapped],
    };
    this.#snapped.clear();
    this.#touched.clear();
    this.#full = false;
    return state;
  }

  #read(networkId: number): Known | undefined {
    const { feeds } = this.#decoder;
    if (feeds[0].known.chainOf(networkId) < 0) return undefined;
    const sections = new Map<number, ComponentSection[]>();
    for (const feed of feeds) {
      const chain = feed.known.chainOf(networkId);
      feed.eachSection(chain, (section, component) => {
        const { root, defaults } = this.#schema.components[component].layout;
        if (!sections.has(component)) root.store(this.#rows[component], 0, defaults);
        sections.set(component, [...sections.get(component) ?? [], feed.sections[section]]);
        feed.decoder.copyOut(chain, section, this.#rows[component], 0, (target) => target);
      });
    }
    const components = new Map(Array.from(sections, ([component, sent]) => {
      const { layout } = this.#schema.components[component];
      return [layout.name, sentFields(layout, sent, this.#rows[component])];
    }));
    return { components, owned: feeds.some((feed) => feed.marksOwned && feed.known.chainOf(networkId) >= 0) };
  }
}

function sentFields(layout: Layout, sent: readonly ComponentSection[], row: Columns): PlainFields {
  const paths = sent.flatMap(({ section }) => section.fields.map(({ place }) => `${place.path}.`));
  const { keys, parts } = layout.root;
  const entries = parts.flatMap((part, i) =>
    paths.some((path) => path.startsWith(`${part.path}.`)) ? [[keys[i], part.load(row, 0)]] : []
  );
  return toPlainFields(layout, Object.fromEntries(entries));
}

function differences(before: Known["components"], now: Known["components"]): [string, PlainFields | null][] {
  const changes = [...before.keys()].filter((name) => !now.has(name)).map((
    name,
  ): [string, PlainFields | null] => [name, null]);
  for (const [name, fields] of now) {
    const old = before.get(name);
    const changed = Object.entries(fields).filter(([key, value]) => !sameValue(value, old?.[key]));
    if (old === undefined || changed.length > 0) changes.push([name, Object.fromEntries(changed)]);
  }
  return changes;
}
