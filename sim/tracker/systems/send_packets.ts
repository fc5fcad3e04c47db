import type { Ecs } from "../../../shared/ecs/ecs.ts";
import { Root } from "../../../shared/ecs/schedule.ts";
import { type System, system } from "../../../shared/ecs/system.ts";
import { NO_SLOT } from "../sight.ts";
import { trackerOf } from "../world_tracker.ts";

/** Step 8. Sends each viewer its `EntityUpdates`. Once a second they carry a checksum of the view. */
export const SendPackets: System = system("SendPackets", (world) => {
  const { viewers, channels, twins, packets, networkIds, game, afterSending } = trackerOf(world);
  for (const viewer of viewers) for (const feed of viewer.feeds) feed.beginPacket();

  const snapped = Array.from((world as Ecs).snapped, (entity) => trackerOf(world).slotOf(entity))
    .filter((slot) => slot !== NO_SLOT).map((slot) => ({ slot, networkId: networkIds[slot] }));
  twins.find(viewers);
  for (let leader = 0; leader < viewers.length; leader++) {
    if (!twins.leads[leader]) continue;
    packets.writeBody(viewers[leader].feeds[0], world.tick % game.tickRate === 0);
    for (let twin = leader; twin >= 0; twin = twins.next[twin]) {
      const { ownSlot } = viewers[twin].sight;
      packets.send(viewers[twin], world.tick, ownSlot === NO_SLOT ? 0 : networkIds[ownSlot], snapped);
    }
  }

  for (const viewer of viewers) for (const feed of viewer.feeds) feed.endPacket();
  for (const channel of channels) channel.closeUnfollowed();
  for (const action of afterSending.splice(0)) action();
}, { group: Root });
