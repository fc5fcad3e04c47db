import { KnownSet } from "../../proto/chain/known_set.ts";
import type { Channel, Overrides } from "./channel.ts";

/** The chains that one viewer follows in one channel. */
export class Feed {
  readonly known: KnownSet;
  /** Feeds with the same number are known to follow the same chains. All empty ones start with 0. */
  twinGroup = 0;

  constructor(readonly channel: Channel) {
    this.known = new KnownSet(channel.encoder.table);
  }

  /** That of the entity's chain, or 0 if it follows none. */
  cadenceOf(networkId: number): number {
    const chain = this.known.chainOf(networkId);
    return chain < 0 ? 0 : this.channel.encoder.table.cadences[chain];
  }

  /** Follows the entity's chain with these overrides and that cadence, leaving any other of its chains. */
  follow(slot: number, networkId: number, overrides: Overrides | undefined, cadence: number): void {
    const { known, channel } = this;
    const current = known.chainOf(networkId);
    if (current < 0) known.join(channel.follow(slot, networkId, overrides, cadence));
    else if (channel.overridesOf(current) !== overrides || channel.encoder.table.cadences[current] !== cadence) {
      const chain = channel.follow(slot, networkId, overrides, cadence);
      // A switch comes after the old chain's record, and that may hold what an override is to keep from this viewer.
      if (overrides) this.#rejoin(chain);
      else known.switchTo(chain);
    } else if (overrides) channel.sampleAll(current);
  }

  /** Leaves the entity's chain, if it follows one. Call it at most once per entity and packet. */
  drop(networkId: number, died: boolean): void {
    const position = this.known.positionOf(networkId);
    if (position >= 0) this.known.drop(position, died);
  }

  /** Readies `known` for `writeBlock`. */
  beginPacket(): void {
    if (!this.known.changing) return;
    const { chains, drops, switches } = this.known;
    if (switches.length > 0) this.#rejoinUnlike();
    for (let i = 0; i < drops.length; i++) this.channel.unfollow(chains.items[drops.items[i] >> 1]);
    this.known.applyDrops();
  }

  endPacket(): void {
    if (!this.known.changing) return;
    const { switches } = this.known;
    for (let i = 0; i < switches.length; i++) this.channel.unfollow(this.known.applySwitch(switches.items[i]));
    this.known.applyJoins();
    this.known.settle();
  }

  /** Between `beginPacket` and `endPacket`: the sum of the hashes of all that the client is about to hold. */
  checksum(): number {
    const { known, channel: { encoder } } = this;
    let sum =
      (encoder.sumOfHashes(known.chains) + encoder.sumOfHashes(known.joins) + encoder.sumOfHashes(known.switches)) | 0;
    for (let i = 0; i < known.switches.length; i++) {
      sum = (sum - encoder.hash(known.chainOf(encoder.table.networkIds[known.switches.items[i]]))) | 0;
    }
    return sum;
  }

  clear(): void {
    for (const { items, length } of [this.known.chains, this.known.joins, this.known.switches]) {
      for (let i = 0; i < length; i++) this.channel.unfollow(items[i]);
    }
    this.known.clear();
    this.twinGroup = 0;
  }

  #rejoin(chain: number): void {
    this.drop(this.channel.encoder.table.networkIds[chain], false);
    this.known.join(chain);
  }

  /** Only once the tick is encoded is it known which switches cannot be written as such. */
  #rejoinUnlike(): void {
    const { known, known: { switches }, channel: { encoder: { table } } } = this;
    const count = switches.length;
    switches.length = 0;
    for (let i = 0; i < count; i++) {
      const chain = switches.items[i];
      if (table.areAlike(known.chainOf(table.networkIds[chain]), chain)) switches.push(chain);
      else this.#rejoin(chain);
    }
  }
}
