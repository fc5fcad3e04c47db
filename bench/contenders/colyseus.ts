import { Decoder, Encoder, schema, StateView, t } from "@colyseus/schema";
import { type Contender, worldByWorld } from "../contender.ts";
import type { Workload } from "../workload.ts";
import { Grid } from "./grid.ts";

/** @colyseus/schema with a StateView per viewer, encoded as Colyseus's own serializer does it. */
export const colyseusViews = worldByWorld((workload) => createRoom(workload, true));
/** The same with no filter: all get one patch. */
export const colyseusBroadcast = worldByWorld((workload) => createRoom(workload, false));

function createRoom(workload: Workload, hasViews: boolean): Contender {
  const { x, y, z, yaw, hp, model, names, lowest } = workload;
  // The coarsest step that keeps the tolerance, so that as few changes as possible are sent.
  const span = Math.max(1024, workload.span);
  const coordinate = () => t.quantized({ min: lowest, max: lowest + span, bits: span <= 1280 ? 16 : 32 });
  const Entity = schema({
    x: coordinate(),
    y: coordinate(),
    z: coordinate(),
    yaw: t.angle(),
    hp: t.uint8(),
    model: t.uint16(),
    name: t.string(),
  }, "Entity");
  const State = schema({ entities: hasViews ? t.map(Entity).view() : t.map(Entity) }, "State");

  // Room for a first tick.
  const seenByEach = Math.min(workload.activeCount, 4 * workload.activeCount * (workload.radius / workload.span) ** 2);
  Encoder.BUFFER_SIZE = Math.ceil(64 * (workload.capacity + (hasViews ? workload.viewerCount * seenByEach : 0)));
  const state = new State();
  const encoder = new Encoder(state);
  const grid = new Grid(workload);
  const entities: InstanceType<typeof Entity>[] = [];
  const keys: string[] = [];
  const views = Array.from({ length: workload.viewerCount }, () => new StateView());
  const packets: Uint8Array[] = new Array(workload.viewerCount);
  let spawnCount = 0;

  return {
    tick() {
      for (const i of workload.despawned) state.entities.delete(keys[i]);
      for (const i of workload.spawned) {
        entities[i] = new Entity({
          x: x[i],
          y: y[i],
          z: z[i],
          yaw: yaw[i],
          hp: hp[i],
          model: model[i],
          name: names[i],
        });
        state.entities.set(keys[i] = (spawnCount++).toString(36), entities[i]);
      }
      for (const i of workload.moved) {
        const entity = entities[i];
        entity.x = x[i];
        entity.y = y[i];
        entity.z = z[i];
        entity.yaw = yaw[i];
      }
      for (const i of workload.hurt) entities[i].hp = hp[i];

      if (!hasViews) {
        packets.fill(encoder.encode({ offset: 1 }));
        return encoder.discardChanges();
      }
      grid.rebuild();
      views.forEach((view, viewer) => {
        grid.look(viewer);
        const { entered, left } = grid;
        for (let i = 0; i < left.length; i++) if (!grid.died(left.items[i])) view.remove(entities[left.items[i]]);
        for (let i = 0; i < entered.length; i++) view.add(entities[entered.items[i]]);
      });

      // The first byte is Colyseus's message type.
      const cursor = { offset: 1 };
      encoder.encode(cursor);
      const sharedOffset = cursor.offset;
      views.forEach((view, viewer) => packets[viewer] = encoder.encodeView(view, sharedOffset, cursor));
      encoder.discardChanges();
    },
    collect: (deliver) => packets.forEach((packet, viewer) => packet.length > 1 && deliver(viewer, packet)),
    createClient() {
      const decoder = new Decoder(new State());
      return {
        receive: (packet) => decoder.decode(packet, { offset: 1 }),
        replicas: () => [...decoder.state.entities?.values() ?? []].map((entity) => entity.toJSON() as never),
      };
    },
  };
}
