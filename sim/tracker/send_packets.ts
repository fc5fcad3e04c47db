import { BitWriter, writeInt32 } from "../../proto/bit_stream.ts";
import { type EntityUpdates, packetHeaderBytes, TAIL_TAG_BITS, TailTag } from "../../proto/packet.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { resource } from "../../shared/ecs/resource.ts";
import { Root } from "../../shared/ecs/schedule.ts";
import { type System, system } from "../../shared/ecs/system.ts";
import type { Subscription } from "./channels/subscription.ts";
import { NO_SLOT } from "./interest/interest_set.ts";
import type { Viewer } from "./viewer.ts";
import { trackerOf, type WorldTracker } from "./world_tracker.ts";

/** Step 8. Writes each viewer's `EntityUpdates`, and gives it to the viewer's sink. */
export const SendPackets: System = system("SendPackets", (world) => {
  const tracker = trackerOf(world), packet = world.resource(Packets);
  const { viewers, channels, bodyGroups: groups, afterSending } = tracker;
  packet.beginTick(world as Ecs, tracker);
  groups.find(viewers);
  for (let leader = 0; leader < viewers.length; leader++) {
    if (groups.leads[leader] === 0) continue;
    const group = groups.newGroup();
    packet.writeBody(viewers[leader].body);
    for (let member = leader; member >= 0; member = groups.next[member]) {
      const viewer = viewers[member], { body, interest: { ownSlot } } = viewer;
      body.applySharedUpdate();
      body.bodyGroup = group;
      const fullSync = viewer.takeFullSync();
      packet.writeTail(viewer, ownSlot === NO_SLOT ? 0 : tracker.scene.networkIds[ownSlot], fullSync);
      viewer.sink?.sendUpdates(packet, fullSync);
    }
  }
  for (const channel of channels) channel.closeUnfollowed();
  tracker.nextPacketTick = world.tick + 1;
  if (afterSending.length > 0) { for (const action of afterSending.splice(0)) action(); }
}, { group: Root });

const Packets = resource("PacketWriter", () => new PacketWriter(), { shouldSerialize: false });

/** Builds one packet after another in the same memory. A body serves until the next is written. */
class PacketWriter implements EntityUpdates {
  readonly body = new BitWriter();
  readonly tail = new BitWriter();
  bodyVersion = 0;
  /** The entities that jumped on this tick. */
  readonly #snapped: { readonly slot: number; readonly networkId: number }[] = [];
  #tick = 0;
  /** Once a second, packets carry a checksum of the view. */
  #withChecksums = false;
  #isVetted = true;
  #anyTailRecord = false;
  #bodyChecksum = 0;
  /** Of the body's joins and switches. */
  #arrivalBytes = 0;
  #arrivalCount = 0;

  beginTick({ tick, snapped }: Ecs, { game, scene, channels, vetting }: WorldTracker): void {
    this.#tick = tick;
    this.#withChecksums = tick % game.tickRate === 0;
    this.#isVetted = vetting.passed;
    this.#anyTailRecord = false;
    for (let i = 1; i < channels.length; i++) this.#anyTailRecord ||= channels[i].encoder.anyRecord;
    if (this.#snapped.length > 0) this.#snapped.length = 0;
    if (snapped.size === 0) return;
    for (const entity of snapped) {
      const slot = scene.slotOf(entity);
      if (slot !== NO_SLOT) this.#snapped.push({ slot, networkId: scene.networkIds[slot] });
    }
  }

  writeBody(subscription: Subscription): void {
    const { changes, encoder } = subscription.channel;
    this.body.rewind();
    this.bodyVersion++;
    subscription.write(this.body);
    this.#arrivalBytes = changes.arrivalBits >> 3;
    this.#arrivalCount = changes.joins.length + changes.switches.length;
    if (this.#withChecksums) this.#bodyChecksum = encoder.sumOfHashes(subscription);
  }

  /** Writes what is for this viewer alone, and charges the whole packet to its budget. */
  writeTail(viewer: Viewer, ownId: number, fullSync: boolean): void {
    const { tail } = this, { interest, subscriptions, pacer } = viewer, snapped = this.#snapped;
    tail.rewind();
    if (this.#anyTailRecord || viewer.tailChanged) this.#writeTailChannels(viewer);
    if (this.#withChecksums) {
      let checksum = this.#bodyChecksum;
      for (let i = 1; i < subscriptions.length; i++) {
        checksum = (checksum + subscriptions[i].channel.encoder.sumOfHashes(subscriptions[i])) | 0;
      }
      tail.writeBits(TailTag.Checksum, TAIL_TAG_BITS);
      writeInt32(tail, checksum);
    }
    if (fullSync || ownId !== viewer.sentOwnId) {
      tail.writeBits(TailTag.OwnEntity, TAIL_TAG_BITS);
      tail.writeGolomb(viewer.sentOwnId = ownId);
    }
    for (let i = 0; i < snapped.length; i++) {
      const { slot, networkId } = snapped[i];
      if (interest.seen.has(slot) && (this.#isVetted || slot === interest.ownSlot)) this.#writeSnap(networkId);
    }
    if (viewer.jumps !== undefined) {
      for (const networkId of viewer.jumps) this.#writeSnap(networkId);
      viewer.jumps = undefined;
    }
    if (pacer.isSyncing) tail.writeBits(TailTag.Syncing, TAIL_TAG_BITS);
    pacer.budget?.spend(
      packetHeaderBytes(fullSync, this.#tick) + this.body.byteLength + tail.byteLength + pacer.link.linkBytes,
      this.#arrivalBytes,
      this.#arrivalCount,
    );
  }

  #writeTailChannels(viewer: Viewer): void {
    viewer.tailChanged = false;
    for (let i = 1; i < viewer.subscriptions.length; i++) {
      const subscription = viewer.subscriptions[i], { encoder, tag } = subscription.channel;
      if (!encoder.anyRecord && !subscription.isChanging) continue;
      const start = this.tail.bitLength;
      this.tail.writeBits(tag, TAIL_TAG_BITS);
      if (!subscription.write(this.tail)) this.tail.rewind(start);
    }
  }

  #writeSnap(networkId: number): void {
    this.tail.writeBits(TailTag.Snapped, TAIL_TAG_BITS);
    this.tail.writeGolomb(networkId);
  }
}
