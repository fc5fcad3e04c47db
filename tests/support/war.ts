import { component, defineGame, type Entity, event, resource, stableMath, system, t, type World } from "sightline";
import { type FrameSyncOptions, FrameSyncStrategy } from "sightline/sync";
import { startHarness } from "./harness.ts";

export const Soldier = component("Soldier", {
  at: t.vec2({ step: 1 / 64 }),
  goal: t.vec2({ step: 1 / 64 }),
  leader: t.entity(),
  cries: t.oneShots(t.uint8()),
});
export const Chief = component("Chief", { name: t.string(), x: t.float64(), shots: t.uint32() });
export const Arrow = component("Arrow", { ticksLeft: t.uint8({ default: 20 }), archer: t.entity() });
export const Tally = resource("Tally", () => ({ gifts: 0, leavers: [] as string[] }));
export const Gift = event<{ amount: number }>("Gift");
const Shot = event<Entity>("Shot");

const spot = () => t.vec2({ step: 1 / 4, min: 0, max: 1000 });

/** A frame-sync game that uses spawns, despawns, references, events, resources, one-shots and random numbers. */
export function warGame(tamper: (world: World) => void = () => {}) {
  // It runs before the system that emits these, so they cross from one frame into the next.
  const count = system("count", (world) => {
    for (const chief of world.events(Shot)) if (world.isAlive(chief)) world.get(chief, Chief).shots++;
    for (const { amount } of world.events(Gift)) world.resource(Tally).gifts += amount;
  });
  const command = system("command", (world: World): void => {
    for (const chief of world.query(Chief, game.input)) {
      const { walk, shoot, orders, follow } = world.get(chief, game.input);
      world.get(chief, Chief).x += walk * stableMath.sin(world.tick / 50);
      for (let i = 0; i < shoot.presses; i++) {
        world.spawn(Arrow({ archer: chief }));
        world.emit(Shot, chief);
      }
      if (follow !== null && world.has(follow, Soldier)) world.get(follow, Soldier).leader = chief;
      for (const { from, to, target } of orders) {
        for (const entity of world.query(Soldier)) {
          const soldier = world.get(entity, Soldier);
          const { x, y } = soldier.at;
          if (x < from.x || x > to.x || y < from.y || y > to.y) continue;
          soldier.goal = { x: target.x + world.random(), y: target.y + world.random() };
          soldier.cries = [1];
        }
      }
    }
  });
  const march = system("march", (world) => {
    world.query(Soldier).eachBlock((block) => {
      const { at, goal } = block.write(Soldier);
      for (const slot of block.slots) {
        at.x[slot] += (goal.x[slot] - at.x[slot]) / 100;
        at.y[slot] += (goal.y[slot] - at.y[slot]) / 100;
      }
    });
    for (const arrow of world.query(Arrow)) if (--world.get(arrow, Arrow).ticksLeft === 0) world.despawn(arrow);
  });
  const game = defineGame({
    name: "war",
    components: [Soldier, Chief, Arrow],
    input: {
      walk: t.int8(),
      shoot: t.press(),
      follow: t.entity(),
      orders: t.oneShots(t.struct({ from: spot(), to: spot(), target: spot() }), { maxLength: 4 }),
    },
    systems: [count, command, march, system("tamper", tamper)],
    frameSync: {
      onJoin: (world, { name }) => name === "watcher" ? null : world.spawn(Chief({ name, x: world.random() })),
      onLeave: (world, { name }) => void world.resource(Tally).leavers.push(name),
    },
  });
  return game;
}

export function randomOrder(random: () => number) {
  const [x, y] = [random() * 700, random() * 700];
  return { from: { x, y }, to: { x: x + 300, y: y + 300 }, target: { x: random() * 1000, y: random() * 1000 } };
}

export async function startWar(
  { soldiers = 12, game = warGame(), record = undefined as undefined | ((bytes: Uint8Array) => void) } = {},
) {
  const harness = await startHarness(
    game,
    {
      onStart(world) {
        for (let i = 0; i < soldiers; i++) {
          const at = { x: world.random() * 1000, y: world.random() * 1000 };
          world.spawn(Soldier({ at, goal: at }));
        }
      },
    },
    1,
    record,
  );
  async function enlist(name: string, options: FrameSyncOptions = {}, dial: Parameters<typeof harness.join>[0] = {}) {
    const desyncs: Parameters<NonNullable<FrameSyncOptions["onDesync"]>>[0][] = [];
    const strategy = new FrameSyncStrategy({ onDesync: (desync) => desyncs.push(desync), ...options });
    return { ...await harness.join({ name, strategy, ...dial }), strategy, desyncs };
  }
  return Object.assign(harness, { enlist });
}
