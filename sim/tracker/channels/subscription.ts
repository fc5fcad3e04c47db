import { sameItems, sortByKey, sortInts } from "../../../base/arrays.ts";
import { mix } from "../../../base/hash.ts";
import { EMPTY } from "../../../base/list_pool.ts";
import type { BitWriter } from "../../../proto/bit_stream.ts";
import { areAlike } from "../../../proto/chain/arrival.ts";
import { levelOf, SLOWEST_LEVEL } from "../../../proto/chain/cadence.ts";
import {
  type ChannelChanges,
  type FollowedSet,
  writeChannelUpdate,
} from "../../../proto/chain/channel_update_writer.ts";
import { KnownSet } from "../../../proto/chain/known_set.ts";
import type { ChainChoice, Channel } from "./channel.ts";

// A change that waits for the next packet is one of these, plus four times a NetworkId for the first two, or a chain.
const LEFT = 0, DIED = 1, JOIN = 2, SWITCH = 3, KINDS = 4;

/** The chains that one viewer follows in one channel, as of its last packet, and the changes that wait for the next. */
export class Subscription extends KnownSet implements FollowedSet {
  dense = false;
  /** Subscriptions with the same number are known to follow the same chains. All empty ones start with 0. */
  bodyGroup = 0;
  #changes = EMPTY;
  // Equal for equal sets, or changes, and rarely otherwise.
  #fingerprint = 0;
  #changesFingerprint = 0;
  /** How many chains an average tick leaves out, times the longest period. */
  #idleParts = 0;

  constructor(readonly channel: Channel) {
    super(channel.encoder.table);
  }

  get isChanging(): boolean {
    return this.#changes !== EMPTY;
  }

  get hasSlow(): boolean {
    return this.#idleParts > 0;
  }

  get dueCount(): number {
    return this.length - (this.#idleParts >> SLOWEST_LEVEL);
  }

  get groupKey(): number {
    return this.#fingerprint ^ this.#changesFingerprint;
  }

  /** Whether their next updates are the same. Those of one group need no comparing of whole lists, which a crowd could not afford. */
  hasSameUpdateAs(other: Subscription): boolean {
    return this.channel.changeLists.equals(this.#changes, other.#changes) &&
      (this.bodyGroup === other.bodyGroup || sameItems(this, other));
  }

  /** Follows the entity's chain of that choice, in place of `current`, which may be -1. Returns that chain. */
  follow(current: number, slot: number, networkId: number, choice: ChainChoice): number {
    const { channel } = this;
    if (current >= 0 && this.table.cadences[current] === choice.cadence && channel.hasValuesOf(current, choice)) {
      if (choice.overrides) channel.sampleAll(current);
      return current;
    }
    // A switch comes after the old chain's record, and that may hold what is now to be kept from this viewer.
    const switches = current >= 0 && choice.overrides === undefined && !channel.exact;
    if (current >= 0 && !switches) this.drop(networkId, false);
    const chain = channel.follow(slot, networkId, choice);
    this.#change(chain, switches ? SWITCH : JOIN);
    return chain;
  }

  /** Leaves the entity's chain, if it follows one. Call it at most once per entity and packet. */
  drop(networkId: number, died: boolean): void {
    this.#change(networkId, died ? DIED : LEFT);
  }

  /** Writes this tick's update, and makes its changes. Returns whether it says anything. */
  write(writer: BitWriter): boolean {
    const { changes, encoder } = this.channel;
    this.#gather(changes);
    this.#beforeRecords(changes);
    const saysAnything = writeChannelUpdate(writer, this, changes, encoder);
    this.#afterRecords(changes);
    return saysAnything;
  }

  /** Makes the changes of the update that another of its group has just written. */
  applySharedUpdate(): void {
    if (this.#changes === EMPTY) return;
    const { changes, changeLists } = this.channel;
    this.#changes = changeLists.drain(this.#changes);
    this.#changesFingerprint = 0;
    this.#beforeRecords(changes);
    this.#afterRecords(changes);
  }

  clear(): void {
    const { channel, channel: { changes } } = this;
    this.#gather(changes);
    for (const { items, length } of [this, changes.joins, changes.switches]) {
      for (let i = 0; i < length; i++) channel.unfollow(items[i]);
    }
    this.length =
      this.bodyGroup =
      this.#fingerprint =
      this.#idleParts =
        0;
  }

  #change(subject: number, kind: number): void {
    this.#changes = this.channel.changeLists.push(this.#changes, subject * KINDS + kind);
    this.#changesFingerprint ^= mix(kind + 1, subject);
  }

  #gather({ drops, joins, switches }: ChannelChanges): void {
    drops.length = joins.length = switches.length = 0;
    if (this.#changes === EMPTY) return;
    const { changeLists } = this.channel;
    const { networkIds } = this.table;
    for (; this.#changes !== EMPTY; this.#changes = changeLists.pop(this.#changes)) {
      const kind = changeLists.values[this.#changes] & (KINDS - 1);
      const subject = (changeLists.values[this.#changes] - kind) / KINDS;
      const position = kind === JOIN ? -1 : this.positionOf(kind === SWITCH ? networkIds[subject] : subject);
      // Only once the tick is encoded is it known which switches can be written as such.
      if (kind === SWITCH && areAlike(this.table, this.items[position], subject)) switches.push(subject);
      else {
        if (position >= 0) drops.push(position * 2 + Number(kind === DIED));
        if (kind >= JOIN) joins.push(subject);
      }
    }
    this.#changesFingerprint = 0;
    sortInts(drops);
    sortByKey(joins, networkIds);
    sortByKey(switches, networkIds);
  }

  #beforeRecords(changes: ChannelChanges): void {
    const { drops } = changes;
    for (let i = 0; i < drops.length; i++) this.#count(this.items[drops.items[i] >> 1], -1);
    this.applyDrops(changes);
  }

  #afterRecords(changes: ChannelChanges): void {
    const { joins, switches } = changes;
    for (let i = 0; i < switches.length; i++) {
      const position = this.positionOf(this.table.networkIds[switches.items[i]]);
      this.#count(this.items[position], -1);
      this.#count(this.items[position] = switches.items[i], 1);
    }
    for (let i = 0; i < joins.length; i++) this.#count(joins.items[i], 1);
    this.applyJoins(changes);
  }

  /** `sign` is 1 for a chain that comes, and -1 for one that goes. */
  #count(chain: number, sign: number): void {
    this.#fingerprint ^= mix(0, chain);
    this.#idleParts += sign * ((1 << SLOWEST_LEVEL) - (1 << (SLOWEST_LEVEL - levelOf(this.table.cadences[chain]))));
    if (sign < 0) this.channel.unfollow(chain);
  }
}
