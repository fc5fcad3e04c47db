import { concatenate } from "../../../base/arrays.ts";
import { Columns } from "../../../base/columns.ts";
import { sameValue } from "../../../base/values.ts";
import { BitReader } from "../../../proto/bit_stream.ts";
import type { EntityUpdates } from "../../../proto/packet.ts";
import { PacketDecoder } from "../../../proto/packet_decoder.ts";
import type { ComponentSection, Schema } from "../../../proto/schema.ts";
import { toPlainValue } from "../../../shared/sync/plain_values.ts";
import type { EntityState, PlainFields, PlainValue, ViewState } from "../../../shared/sync/strategy.ts";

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
  /** Of those, the ones that may have gained or lost a component; and by component, the ones whose values changed. */
  readonly #reshaped = new Set<number>();
  readonly #changed: readonly Set<number>[];
  /** Which of its component's top-level fields each section has some of. */
  readonly #partsIn = new Map<ComponentSection, readonly boolean[]>();
  readonly #snapped = new Set<number>();
  #full = true;
  #toldOwnId = 0;

  constructor(schema: Schema) {
    this.#schema = schema;
    this.#decoder = new PacketDecoder(schema);
    this.#rows = schema.components.map(({ layout }) => new Columns(layout));
    this.#changed = schema.components.map(() => new Set());
    for (const { sections } of this.#decoder.channels) {
      for (const one of sections) {
        const paths = one.section.fields.map(({ place }) => `${place.path}.`);
        const { parts } = schema.components[one.component].layout.root;
        this.#partsIn.set(one, parts.map((part) => paths.some((path) => path.startsWith(`${part.path}.`))));
      }
    }
  }

  follow({ body, tail }: EntityUpdates, tick: number, fullSync: boolean): void {
    if (fullSync) {
      this.#full = true;
      this.#told.clear();
      this.#touched.clear();
    }
    this.#decoder.read(new BitReader(concatenate(body.toBytes(), tail.toBytes())), tick, fullSync);
    for (const networkId of this.#decoder.snapped) this.#snapped.add(networkId);
    for (
      const { changes, dropped, sections, decoder: { table, changed, reshaped } } of this.#decoder.channels.toReversed()
    ) {
      for (const chain of [...changes.joins.toArray(), ...reshaped.toArray()]) {
        this.#touched.set(table.networkIds[chain], false);
        this.#reshaped.add(table.networkIds[chain]);
      }
      for (let i = 0; i < changed.length; i += 2) {
        const networkId = table.networkIds[changed.items[i]];
        this.#touched.set(networkId, false);
        this.#changed[sections[changed.items[i + 1]].component].add(networkId);
      }
      // The body's channel comes last, and alone knows of deaths.
      for (const [networkId, died] of dropped) {
        this.#touched.set(networkId, died);
        this.#reshaped.add(networkId);
      }
    }
  }

  /** Whether the entity has entered the view since the last `take`. */
  isUntold(networkId: number): boolean {
    return this.#touched.has(networkId) && !this.#told.has(networkId);
  }

  /** A state that leaves the changes for later, unless a full one is due. */
  nothing(tick: number): ViewState | undefined {
    return this.#full
      ? undefined
      : { tick, full: false, own: this.#toldOwnId, entities: [], left: [], died: [], snapped: [] };
  }

  take(tick: number): ViewState {
    const [entities, left, died]: [EntityState[], number[], number[]] = [[], [], []];
    for (const [id, isDead] of this.#touched) {
      const before = this.#told.get(id), now = this.#read(id, this.#reshaped.has(id) ? undefined : before);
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
      own: this.#toldOwnId = this.#decoder.ownId,
      entities,
      left,
      died,
      snapped: [...this.#snapped],
    };
    this.#snapped.clear();
    this.#reshaped.clear();
    for (const networkIds of this.#changed) networkIds.clear();

    this.#touched.clear();
    this.#full = false;
    return state;
  }

  /** What has not changed is taken from `before`, if that is given. */
  #read(networkId: number, before: Known | undefined): Known | undefined {
    const { channels } = this.#decoder;
    if (channels[0].known.chainOf(networkId) < 0) return undefined;
    const sections = new Map<number, ComponentSection[]>();
    let owned = false;
    for (const channel of channels) {
      const chain = channel.known.chainOf(networkId);
      if (chain < 0) continue;
      owned ||= channel.marksOwned;
      channel.eachSection(chain, (section, component) => {
        const { root, defaults, oneShots } = this.#schema.components[component].layout;
        if (before && oneShots.length === 0 && !this.#changed[component].has(networkId)) return;
        if (!sections.has(component)) {
          root.store(this.#rows[component], 0, defaults);
          sections.set(component, []);
        }
        sections.get(component)!.push(channel.sections[section]);
        channel.decoder.copyOut(chain, section, this.#rows[component], 0, (target) => target);
      });
    }
    const components = new Map(before?.components);
    for (const [component, sent] of sections) {
      const { name, root: { keys, parts } } = this.#schema.components[component].layout;
      const fields: Record<string, PlainValue> = {};
      for (let i = 0; i < parts.length; i++) {
        if (!sent.some((section) => this.#partsIn.get(section)![i])) continue;
        fields[keys[i]] = toPlainValue(parts[i], parts[i].load(this.#rows[component], 0));
      }
      components.set(name, fields);
    }
    return { components, owned };
  }
}

function differences(before: Known["components"], now: Known["components"]): [string, PlainFields | null][] {
  const changes: [string, PlainFields | null][] = [];
  for (const name of before.keys()) if (!now.has(name)) changes.push([name, null]);
  for (const [name, fields] of now) {
    const old = before.get(name);
    if (old === fields) continue;
    let changed: Record<string, PlainValue> | undefined = old ? undefined : {};
    for (const key in fields) if (!sameValue(fields[key], old?.[key])) (changed ??= {})[key] = fields[key];
    if (changed) changes.push([name, changed]);
  }
  return changes;
}
