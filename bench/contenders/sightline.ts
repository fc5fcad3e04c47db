import {
  component,
  defineGame,
  type Entity,
  Nameplate,
  type QueryBlock,
  system,
  t,
  Transform,
  type World,
} from "sightline";
import { defineServer, type ServerOptions } from "sightline/server";
import { Receiver } from "../../client/confirmed/receiver.ts";
import { StrategySwitcher } from "../../client/confirmed/strategy_manager.ts";
import { openEntry, readGatewayRecords } from "../../proto/bus_entry.ts";
import { SEQUENCE_MASK } from "../../proto/packet.ts";
import { systemClock } from "../../shared/clock.ts";
import { HostedWorld } from "../../sim/world/hosted_world.ts";
import { directLink } from "../../tests/support/direct_link.ts";
import { inputMessage } from "../../tests/support/input_message.ts";
import { throwingLog } from "../../tests/support/log.ts";
import type { Contender } from "../contender.ts";
import { TICK_RATE, type Workload } from "../workload.ts";

const Health = component("Health", { hp: t.uint8() });
const Model = component("Model", { asset: t.uint16() });
const Walking = component("Walking", { index: t.uint32() });
export const game = defineGame({
  name: "bench",
  tickRate: TICK_RATE,
  components: [Transform, Health, Model, Nameplate],
});

/** A game on the public API, hosted as a sim hosts it, up to the finished bus entry. By default, with default settings. */
export function sightline(worlds: readonly Workload[], options: Partial<ServerOptions> = {}): Contender {
  const { viewerCount } = worlds[0];
  const hosts = worlds.map((workload) =>
    new HostedWorld(serverFor(workload, options), "main", 1, { clock: systemClock, log: throwingLog }).start()
  );
  const { link, join } = directLink(hosts[0], (viewer) => hosts[Math.floor(viewer / viewerCount)]);
  let tick = 0;
  let entry: Uint8Array;

  return {
    tick() {
      if (tick++ === 0) { for (let viewer = 0; viewer < worlds.length * viewerCount; viewer++) join(viewer); }
      for (const host of hosts) host.tick();
      entry = link.entry.finish(tick);
    },
    collect(deliver) {
      readGatewayRecords(openEntry(entry).records, {
        accept: (viewer, _epoch, welcome) => deliver(viewer, welcome),
        redirect: () => throwingLog.error({}, "redirected"),
        adopt: () => throwingLog.error({}, "adopted"),
        message: deliver,
        packet: deliver,
        close: (_viewer, _code, reason) => throwingLog.error({}, reason),
      });
      // Clients acknowledge ten times a second.
      if (tick % 3 !== 0) return;
      const ack = inputMessage({ acknowledged: tick & SEQUENCE_MASK });
      for (let viewer = 0; viewer < worlds.length * viewerCount; viewer++) link.input(viewer, ack);
    },
    createClient() {
      const receiver = new Receiver(game, "main", new StrategySwitcher());
      const view = receiver.mirror.world;
      return {
        receive: (packet) => packet[0] === 0 || receiver.receive(packet),
        isSyncing: () => receiver.news.isSyncing,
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

function serverFor(workload: Workload, options: Partial<ServerOptions>) {
  const { x, y, z, yaw, hp, model, names } = workload;
  const entities: Entity[] = [];
  const spawn = (world: World, i: number) =>
    entities[i] = world.spawn(
      Transform({ position: { x: x[i], y: y[i], z: z[i] }, yaw: yaw[i] }),
      Health({ hp: hp[i] }),
      Model({ asset: model[i] }),
      Nameplate({ text: names[i] }),
    );
  const walk = (block: QueryBlock) => {
    const { index } = block.read(Walking);
    const transform = block.write(Transform);
    for (const slot of block.slots) {
      const i = index[slot];
      transform.position.x[slot] = x[i];
      transform.position.y[slot] = y[i];
      transform.position.z[slot] = z[i];
      transform.yaw[slot] = yaw[i];
    }
  };
  const play = system("play", (world) => {
    for (const i of workload.despawned) world.despawn(entities[i]);
    for (const i of workload.spawned) if (i >= workload.viewerCount) spawn(world, i);
    for (const i of workload.started) world.add(entities[i], Walking({ index: i }));
    for (const i of workload.stopped) world.remove(entities[i], Walking);
    world.query(Walking, Transform).eachBlock(walk);
    for (const i of workload.hurt) world.get(entities[i], Health).hp = hp[i];
  });
  return defineServer(game, {
    systems: [play],
    viewRadius: workload.radius,
    onJoin: (world, player) => spawn(world, player.id - 1),
    ...options,
  });
}
