import { component, defineGame, type Entity, Nameplate, system, t, Transform, type World } from "sightline";
import { defineServer } from "sightline/server";
import { Receiver } from "../../../client/confirmed/receiver.ts";
import { openEntry, readGatewayRecords } from "../../../proto/bus_entry.ts";
import { systemClock } from "../../../shared/clock.ts";
import { SEQUENCE_MASK } from "../../../proto/packet.ts";
import { HostedWorld } from "../../../sim/hosted_world.ts";
import { directLink } from "../../support/direct_link.ts";
import { inputMessage } from "../../support/input_message.ts";
import { throwingLog } from "../../support/log.ts";
import type { Contender } from "../contender.ts";
import { TICK_RATE, type Workload } from "../workload.ts";

const Health = component("Health", { hp: t.uint8() });
const Model = component("Model", { asset: t.uint16() });
const Walking = component("Walking", { index: t.uint32() });
const game = defineGame({ name: "bench", tickRate: TICK_RATE, components: [Transform, Health, Model, Nameplate] });

/** A game on the public API with default settings, hosted as a sim hosts it, up to the finished bus entry. */
export function sightline(workload: Workload): Contender {
  const { x, y, z, yaw, hp, model, names } = workload;
  const entities: Entity[] = [];
  const spawn = (world: World, i: number) =>
    entities[i] = world.spawn(
      Transform({ position: { x: x[i], y: y[i], z: z[i] }, yaw: yaw[i] }),
      Health({ hp: hp[i] }),
      Model({ asset: model[i] }),
      Nameplate({ text: names[i] }),
    );
  const play = system("play", (world) => {
    for (const i of workload.despawned) world.despawn(entities[i]);
    for (const i of workload.spawned) if (i >= workload.viewerCount) spawn(world, i);
    for (const i of workload.started) world.add(entities[i], Walking({ index: i }));
    for (const i of workload.stopped) world.remove(entities[i], Walking);
    world.query(Walking, Transform).eachBlock((block) => {
      const { index } = block.read(Walking);
      const transform = block.write(Transform);
      for (const slot of block.slots) {
        const i = index[slot];
        transform.position.x[slot] = x[i];
        transform.position.y[slot] = y[i];
        transform.position.z[slot] = z[i];
        transform.yaw[slot] = yaw[i];
      }
    });
    for (const i of workload.hurt) world.get(entities[i], Health).hp = hp[i];
  });
  const server = defineServer(game, {
    systems: [play],
    viewRadius: workload.radius,
    onJoin: (world, player) => spawn(world, player.id - 1),
  });

  const host = new HostedWorld(server, "main", 1, { clock: systemClock, log: throwingLog });
  const { link, join } = directLink(host);
  let entry: Uint8Array;

  return {
    tick() {
      if (host.world.tick === 0) {
        for (let viewer = 0; viewer < workload.viewerCount; viewer++) {
          join(viewer);
        }
      }
      host.tick();
      entry = link.outbox.finish(host.world.tick);
    },
    collect(deliver) {
      readGatewayRecords(openEntry(entry).records, {
        accept: (viewer, _epoch, welcome) => deliver(viewer, welcome),
        redirect: () => throwingLog.error({}, "redirected"),
        message: deliver,
        packet: deliver,
        close: (_viewer, _code, reason) => throwingLog.error({}, reason),
      });
      // Clients acknowledge ten times a second.
      if (host.world.tick % 3 !== 0) return;
      const acknowledged = host.world.tick & SEQUENCE_MASK;
      const ack = inputMessage({ acknowledged });
      for (let viewer = 0; viewer < workload.viewerCount; viewer++) link.input(viewer, ack);
    },
    createClient() {
      const receiver = new Receiver(game, "main");
      const view = receiver.mirror.world;
      return {
        receive: (packet) => packet[0] === 0 || receiver.receive(packet),
        replicas: () =>
          Array.from(view.query(), (entity) => {
            const { position, yaw } = view.read(entity, Transform);
            const name = view.get(entity, Nameplate).text;
            return { name, ...position, yaw, hp: view.get(entity, Health).hp, model: view.get(entity, Model).asset };
          }),
      };
    },
  };
}
