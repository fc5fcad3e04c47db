import { addComponent, addEntity, createWorld, query, removeComponent, removeEntity } from "bitecs";
import * as wire from "bitecs/serialization";
import { type Contender, worldByWorld } from "../contender.ts";
import type { Workload } from "../workload.ts";
import { Grid } from "./grid.ts";

const TURN = 2 * Math.PI;
const MOVED = 1;
const HURT = 2;

/** bitECS: a tag and an observer serializer per viewer, 16-bit columns, and dirty lists kept by the game. */
export const bitecs = worldByWorld(createWorldOf);

function createWorldOf(workload: Workload): Contender {
  const { x, y, z, yaw, hp, model, names, lowest } = workload;
  const Coordinates = workload.span <= 1024 ? Uint16Array : Uint32Array;
  const scale = 65_535 / 1024;
  const createComponents = (size: number) => {
    const [x, y, z] = [0, 1, 2].map(() => new Coordinates(size));
    const Transform = { x, y, z, yaw: new Uint16Array(size) };
    const Health = { hp: new Uint8Array(size) };
    const Look = { model: new Uint16Array(size), name: wire.str([]) };
    return { Transform, Health, Look, groups: [[Transform, Health, Look], [Transform], [Health]] };
  };

  const world = createWorld();
  const { Transform, Health, Look, groups } = createComponents(2 * workload.capacity + 1);
  const buffer = new ArrayBuffer(1024 * 1024 + 64 * workload.capacity);
  const serializers = groups.map((group) => wire.createSoASerializer(group, { buffer }));
  const viewers = Array.from({ length: workload.viewerCount }, () => {
    const tag = {};
    return { tag, serializeMembership: wire.createObserverSerializer(world, tag, [], { buffer }) };
  });
  const grid = new Grid(workload);
  const ids = new Int32Array(workload.capacity);
  const deadIds = new Int32Array(workload.capacity);
  const dirty = new Uint8Array(workload.activeCount);
  const packets: Uint8Array[] = [];

  const move = (i: number) => {
    Transform.x[ids[i]] = Math.round((x[i] - lowest) * scale);
    Transform.y[ids[i]] = Math.round((y[i] - lowest) * scale);
    Transform.z[ids[i]] = Math.round((z[i] - lowest) * scale);
    Transform.yaw[ids[i]] = Math.round(yaw[i] / TURN * 65_536);
  };

  function encode(viewer: number): Uint8Array {
    const { tag, serializeMembership } = viewers[viewer];
    grid.look(viewer);
    const { entered, left } = grid;
    const lists: number[][] = [[], [], []];
    for (let n = 0; n < left.length; n++) {
      removeComponent(world, (grid.died(left.items[n]) ? deadIds : ids)[left.items[n]], tag);
    }
    for (let n = 0; n < entered.length; n++) {
      addComponent(world, ids[entered.items[n]], tag);
      lists[0].push(ids[entered.items[n]]);
    }
    const { items, length } = grid.visible[viewer];
    for (let n = 0; n < length; n++) {
      if (dirty[items[n]] & MOVED) lists[1].push(ids[items[n]]);
      if (dirty[items[n]] & HURT) lists[2].push(ids[items[n]]);
    }
    return frame([
      entered.length + left.length > 0 ? serializeMembership() : undefined,
      ...lists.map((list, group) => list.length > 0 ? serializers[group](list) : undefined),
    ]);
  }

  return {
    tick() {
      dirty.fill(0);
      for (const i of workload.despawned) deadIds[i] = ids[i];
      for (const i of workload.spawned) {
        const id = ids[i] = addEntity(world);
        for (const component of groups[0]) addComponent(world, id, component);
        move(i);
        Health.hp[id] = hp[i];
        Look.model[id] = model[i];
        Look.name[id] = names[i];
      }
      for (const i of workload.moved) {
        move(i);
        dirty[i] = MOVED;
      }
      for (const i of workload.hurt) {
        Health.hp[ids[i]] = hp[i];
        dirty[i] |= HURT;
      }
      grid.rebuild();
      for (let viewer = 0; viewer < viewers.length; viewer++) packets[viewer] = encode(viewer);
      for (const i of workload.despawned) removeEntity(world, deadIds[i]);
    },
    collect: (deliver) => packets.forEach((packet, viewer) => deliver(viewer, packet)),
    createClient() {
      const world = createWorld();
      const tag = {};
      const { Transform, Health, Look, groups } = createComponents(2 * workload.capacity + 1);
      const idMap = new Map<number, number>();
      const readers = [
        wire.createObserverDeserializer(world, tag, []),
        ...groups.map((g) => wire.createSoADeserializer(g)),
      ];
      return {
        receive: (packet) => unframe(packet).forEach((part, index) => part && readers[index](part, idMap)),
        replicas: () =>
          Array.from(query(world, [tag]), (id) => ({
            name: Look.name[id],
            x: Transform.x[id] / scale + lowest,
            y: Transform.y[id] / scale + lowest,
            z: Transform.z[id] / scale + lowest,
            yaw: Transform.yaw[id] / 65_536 * TURN,
            hp: Health.hp[id],
            model: Look.model[id],
          })),
      };
    },
  };
}

/** A byte that says which parts follow, then each after a 3-byte length. */
function frame(parts: (ArrayBuffer | undefined)[]): Uint8Array {
  const packet = new Uint8Array(parts.reduce((size, part) => size + (part ? 3 + part.byteLength : 0), 1));
  let at = 1;
  parts.forEach((part, index) => {
    if (!part) return;
    packet[0] |= 1 << index;
    for (let shift = 0; shift < 24; shift += 8) packet[at++] = part.byteLength >> shift;
    packet.set(new Uint8Array(part), at);
    at += part.byteLength;
  });
  return packet;
}

function unframe(packet: Uint8Array): (ArrayBuffer | undefined)[] {
  let at = 1;
  return [0, 1, 2, 3].map((index) => {
    if (!(packet[0] & (1 << index))) return undefined;
    const length = packet[at++] | packet[at++] << 8 | packet[at++] << 16;
    return packet.slice(at, at += length).buffer;
  });
}
