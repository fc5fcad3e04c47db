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

  /** Follows the entity's chain with these overrides, leaving any other of its chains. */
  follow(slot: number, networkId: number, overrides: Overrides | undefined): void {
    const current = this.known.chainOf(networkId);
    if (current >= 0 && this.channel.overridesOf(current) === overrides) {
      if (overrides) this.channel.sampleAll(current);
      return;
    }
    if (current >= 0) this.drop(networkId, false);
    this.known.join(this.channel.follow(slot, networkId, overrides));
  }

  /** Leaves the entity's chain, if it follows one. Call it at most once per entity and packet. */
  drop(networkId: number, died: boolean): void {
    const position = this.known.positionOf(networkId);
    if (position >= 0) this.known.drop(position, died);
  }

  /** Readies `known` for `writeBlock`. */
  beginPacket(): void {
    if (!this.known.changing) return;
    const { chains, drops } = this.known;
    for (let i = 0; i < drops.length; i++) this.channel.unfollow(chains.items[drops.items[i] >> 1]);
    this.known.applyDrops();
  }

  endPacket(): void {
    if (!this.known.changing) return;
    this.known.applyJoins();
    this.known.settle();
  }

  /** Between `beginPacket` and `endPacket`: the sum of the hashes of all that the client is about to hold. */
  checksum(): number {
    let sum = 0;
    for (const { items, length } of [this.known.chains, this.known.joins]) {
      for (let i = 0; i < length; i++) sum = (sum + this.channel.encoder.hash(items[i])) | 0;
    }
    return sum;
  }

  clear(): void {
    for (const { items, length } of [this.known.chains, this.known.joins]) {
      for (let i = 0; i < length; i++) this.channel.unfollow(items[i]);
    }
    this.known.clear();
    this.twinGroup = 0;
  }
}
