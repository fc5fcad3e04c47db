import {
  component,
  type Entity,
  EntityEffects,
  event,
  fieldType,
  Nameplate,
  resource,
  ServerOnly,
  stableMath,
  system,
  t,
  Transform,
} from "sightline";
import { createWorld } from "sightline/snapshots";

// A small world that uses every kind of state, and runs the same on every engine. Stored fixtures hold it, so leave
// what it declares and does as it is.

export class Point {
  constructor(readonly x: number, readonly label = "point") {}
}

const lanePoint = fieldType({
  name: "lanePoint",
  default: new Point(0),
  lanes: { x: { step: 0.5 } },
  toLanes: ({ x }, lanes) => lanes[0] = x,
  fromLanes: ([x]) => new Point(x),
});

const bytePoint = fieldType<Point>({
  name: "bytePoint",
  default: new Point(0),
  maxBytes: 1,
  toBytes: ({ x }) => Uint8Array.of(x),
  fromBytes: ([x]) => new Point(x),
});

export const Villager = component("Villager", {
  job: t.enum(["idle", "farmer", "smith"]),
  gold: t.int64(),
  awake: t.bool(),
  friend: t.entity(),
  bag: t.list(t.struct({ item: t.string(), count: t.uint8() })),
  debts: t.map(t.string(), t.float64()),
  notes: t.bytes(),
  home: lanePoint(),
  shrine: bytePoint(),
});
export const Ill = component("Ill");
export const Census = resource("Census", () => ({ births: 0, byJob: new Map<string, number>(), founded: new Date(0) }));
export const Born = event<{ child: Entity }>("Born");
export const COMPONENTS = [Transform, Nameplate, Villager, Ill, EntityEffects];

/** It runs first, so it hears of each birth on the next tick. */
const count = system("count", (world) => {
  const census = world.resource(Census);
  for (const { child } of world.events(Born)) {
    const job = world.tryGet(child, Villager)?.job ?? "gone";
    census.births++;
    census.byJob.set(job, (census.byJob.get(job) ?? 0) + 1);
  }
});

const live = system("live", (world) => {
  let previous: Entity | null = null;
  for (const entity of world.query(Villager, Transform)) {
    const [villager, transform, luck] = [world.get(entity, Villager), world.get(entity, Transform), world.random()];
    transform.position.x += stableMath.sin(transform.yaw += luck);
    transform.position.z += stableMath.log(1 + luck) * stableMath.cos(transform.yaw);
    transform.pitch = stableMath.atan2(transform.position.z, stableMath.exp(luck));
    if (luck < 0.05) world.despawn(entity);
    else if (luck < 0.1) world.add(entity, Ill());
    else if (luck < 0.2) world.remove(entity, Ill);
    else if (luck < 0.25) {
      Object.assign(villager, { gold: villager.gold - 2n ** 55n, friend: previous, awake: !villager.awake });
    } else if (luck < 0.3) {
      villager.bag = [...villager.bag.slice(-3), { item: "é".repeat(world.tick % 3), count: world.tick % 256 }];
    } else if (luck < 0.33) {
      Object.assign(villager, { debts: { ["__proto__"]: -0, inn: luck }, notes: Uint8Array.of(world.tick) });
    } else if (luck < 0.36) Object.assign(villager, { home: new Point(luck), shrine: new Point(world.tick % 256) });
    else if (luck < 0.4) EntityEffects.add(world, entity, "tired", { seconds: 0.2 });
    previous = entity;
  }
  const job = world.random() < 0.5 ? "farmer" : "smith";
  const child = world.spawn(Villager({ job }), Transform(), Nameplate({ text: `born ${world.tick}` }));
  if (world.tick % 7 === 0) world.add(child, ServerOnly());
  world.emit(Born, { child });
});

export const SYSTEMS = [count, live];

export function village(ticks = 0, seed = 1) {
  const world = createWorld({ systems: SYSTEMS, seed });
  for (let tick = 0; tick < ticks; tick++) world.step();
  return world;
}
