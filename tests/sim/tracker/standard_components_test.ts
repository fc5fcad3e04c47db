import assert from "node:assert/strict";
import { test } from "node:test";
import {
  ActiveAnimations,
  Audio,
  Block,
  CombatText,
  defineGame,
  DynamicLight,
  EntityEffects,
  EntityStats,
  Equipment,
  type Fields,
  Item,
  Model,
  MovementStates,
  Nameplate,
  PlayerSkin,
  system,
  Transform,
  UIComponents,
} from "sightline";
import { startHarness } from "../../support/harness.ts";
import { at } from "../../support/small_game.ts";

const SAMPLES = [
  at(1),
  Model({ asset: "creatures/wolf.glb", scale: 1.5 }),
  PlayerSkin({ parts: { hair: "braid" }, colors: { hair: 0x804000 } }),
  Item({ id: "arrow", count: 64 }),
  Block({ type: "door", state: { facing: "north" } }),
  Equipment({ slots: { head: { id: "helm", count: 1 } } }),
  EntityStats({ stats: { health: { value: 12.25, min: 0, max: 20 } } }),
  Nameplate({ text: "Wolf" }),
  UIComponents({ widgets: ["healthBar", "questMark"] }),
  CombatText(),
  MovementStates({ running: true, onGround: true }),
  EntityEffects({ effects: [{ id: "haste", strength: 2, startTick: 1, endTick: null }] }),
  DynamicLight({ color: 0xffaa00, radius: 6.5 }),
  Audio(),
  ActiveAnimations({ slots: { legs: { name: "run", startTick: 1, speed: 1, loop: true } } }),
];

async function start() {
  const actions: (() => void)[] = [];
  const harness = await startHarness(
    defineGame({ name: "standard", components: SAMPLES.map(({ component }) => component) }),
    {
      systems: [system("act", () => actions.splice(0).forEach((action) => action()))],
      onJoin: (world) => world.spawn(Transform()),
    },
  );
  /** Runs a tick with this as a system. */
  const act = (action: () => void) => (actions.push(action), harness.tick());
  return { ...harness, act, entity: harness.world.spawn(at(1)) };
}

test("every standard component replicates when it is added at run time, and when it is removed", async () => {
  const { world, join, tick, entity } = await start();
  const { client: { view }, replica } = await join();
  for (const sample of SAMPLES.slice(1)) {
    world.add(entity, sample);
    await tick();
    assert.deepEqual(view.read<Fields>(replica(entity)!, sample.component), sample.values, sample.component.name);
    world.remove(entity, sample.component);
    await tick();
    assert.equal(view.has(replica(entity)!, sample.component), false);
  }
});

test("damage numbers and sounds reach those who watch once each, and are never replayed to a later viewer", async () => {
  const { world, join, tick, act, entity } = await start();
  const [watcher, latecomer] = [await join(), await join()];
  const heard = [watcher, latecomer].map(({ client }) => {
    const news: unknown[] = [];
    client.onOneShot(CombatText, "popups", (_, { amount }) => news.push(amount));
    client.onOneShot(Audio, "sounds", (_, { asset, volume }) => news.push([asset, volume]));
    return news;
  });
  latecomer.player.viewer.hide(entity);
  await act(() => [7, 7].forEach((amount) => CombatText.show(world, entity, { amount })));
  await act(() => [7, 7].forEach((amount) => CombatText.show(world, entity, { amount })));
  await act(() => Audio.play(world, entity, "a secret yelp", { volume: 0.5 }));
  latecomer.player.viewer.show(entity);
  watcher.player.viewer.clear();
  await tick(3);
  assert.deepEqual(heard, [[7, 7, 7, 7, ["a secret yelp", 0.5]], []]);
  assert.equal(latecomer.wire.carried("a secret yelp"), false);

  await act(() => Array.from({ length: 50 }, () => CombatText.show(world, entity, { amount: 1 })));
  assert.equal(heard[1].length, 32);
  assert.throws(() => watcher.client.onOneShot(UIComponents, "widgets", () => {}), /not a one-shot field/);
});

test("a one-shot in an override happens once, for that viewer alone", async () => {
  const { join, tick, entity } = await start();
  const seats = [await join(), await join()];
  const heard = seats.map(({ client }) => {
    const assets: string[] = [];
    client.onOneShot(Audio, "sounds", (_, { asset }) => assets.push(asset));
    return assets;
  });
  seats[0].player.viewer.queueUpdate(entity, Audio({ sounds: [{ asset: "whisper", volume: 1, pitch: 1 }] }));
  await tick(4);
  assert.deepEqual(heard, [["whisper"], []]);
});

test("the sim expires effects; a new viewer gets the whole list, and the rest only additions and removals", async () => {
  const { world, join, tick, act, entity } = await start();
  await act(() => {
    EntityEffects.add(world, entity, "blessing of the moon");
    EntityEffects.add(world, entity, "poison", { seconds: 0.5, strength: 3 });
  });
  const startTick = world.tick;
  const early = await join();
  const ids = ({ client, replica }: typeof early) =>
    client.view.get(replica(entity)!, EntityEffects).effects.map(({ id }) => id);
  early.wire.downstream.length = 0;
  await act(() => EntityEffects.add(world, entity, "burning", { seconds: 60 }));
  const late = await join();
  assert.deepEqual(EntityEffects.find(late.client.view, late.replica(entity)!, "poison"), {
    id: "poison",
    strength: 3,
    startTick,
    endTick: startTick + 15,
  });
  await tick(startTick + 14 - world.tick);
  for (const seat of [early, late]) assert.deepEqual(ids(seat), ["blessing of the moon", "poison", "burning"]);
  await tick();
  for (const seat of [early, late]) assert.deepEqual(ids(seat), ["blessing of the moon", "burning"]);
  await act(() => EntityEffects.remove(world, entity, "burning"));
  assert.deepEqual(ids(early), ["blessing of the moon"]);
  assert.deepEqual([early.wire.carried("burning"), early.wire.carried("blessing of the moon")], [true, false]);
  assert.throws(() => EntityEffects.add(world, entity, "x", { seconds: NaN }), /must last a positive time/);
});

test("a later viewer joins an animation midway", async () => {
  const { world, join, tick, act, entity } = await start();
  await act(() => ActiveAnimations.play(world, entity, "arms", "wave", { loop: true }));
  const startTick = world.tick;
  await tick(20);
  const { client: { view }, replica } = await join();
  assert.deepEqual(view.get(replica(entity)!, ActiveAnimations).slots.arms, {
    name: "wave",
    startTick,
    speed: 1,
    loop: true,
  });
  await act(() => ActiveAnimations.stop(world, entity, "arms"));
  assert.deepEqual(Object.keys(view.get(replica(entity)!, ActiveAnimations).slots), []);
});

test("a stat stays within its bounds, and changing one resends no name", async () => {
  const { world, join, tick, entity } = await start();
  assert.deepEqual(EntityStats.set(world, entity, "health", { max: 20 }), { value: 20, min: 0, max: 20 });
  EntityStats.set(world, entity, "stamina", {});
  const { client: { view }, replica, wire } = await join();
  wire.downstream.length = 0;
  EntityStats.set(world, entity, "health", { value: -5 });
  await tick();
  assert.deepEqual(view.get(replica(entity)!, EntityStats).stats.health, { value: 0, min: 0, max: 20 });
  assert.ok(!wire.carried("health") && !wire.carried("stamina"));
  assert.throws(() => EntityStats.set(world, entity, "health", { min: 50 }), /"health" cannot be 0, from 50 to 20/);
});
