import type { Ecs } from "../../../shared/ecs/ecs.ts";
import { Root } from "../../../shared/ecs/schedule.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { NO_SLOT } from "../sight.ts";
import { trackerOf } from "../world_tracker.ts";

/** Step 8. Sends each viewer its `EntityUpdates`. Once a second they carry a checksum of the view. */
export const SendPackets: System = system("SendPackets", (world) => {
  const tracker = trackerOf(world);
  const { viewers, channels, twins, packets, networkIds, game, afterSending } = tracker;
  packets.beginTick(world.tick, world.tick % game.tickRate === 0, channels, tracker.vetting.passed);
  if ((world as Ecs).snapped.size > 0) {
    for (const entity of (world as Ecs).snapped) {
      const slot = tracker.slotOf(entity);
      if (slot !== NO_SLOT) packets.snapped.push({ slot, networkId: networkIds[slot] });
    }
  }
  twins.find(viewers);
  for (let leader = 0; leader < viewers.length; leader++) {
    if (twins.leads[leader] === 0) continue;
    const group = twins.newGroup();
    packets.writeBody(viewers[leader].body);
    for (let twin = leader; twin >= 0; twin = twins.next[twin]) {
      const { body, sight: { ownSlot } } = viewers[twin];
      body.followTwin();
      body.twinGroup = group;
      packets.send(viewers[twin], ownSlot === NO_SLOT ? 0 : networkIds[ownSlot]);
    }
  }
  for (const channel of channels) channel.closeUnfollowed();
  tracker.nextPacketTick = world.tick + 1;
  if (afterSending.length > 0) { for (const action of afterSending.splice(0)) action(); }
}, { group: Root });
