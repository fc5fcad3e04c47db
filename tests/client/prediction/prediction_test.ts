import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import {
  Audio,
  component,
  defineGame,
  type Entity,
  Nameplate,
  NetworkId,
  Owner,
  system,
  t,
  Transform,
  type World,
} from "sightline";
import { seededRandom } from "../../../shared/random.ts";
import { startHarness } from "../../support/harness.ts";
import {
  Aiming,
  Bullet,
  Coin,
  drawFrames,
  Drift,
  Gun,
  type ShooterClient,
  SPEED,
  stall,
  startShooter,
  xOf,
} from "../../support/shooter.ts";
import { at } from "../../support/small_game.ts";

const FRAME_STEP = SPEED / 60;

/** Lists what the game is told of bullets, sounds and aiming. */
function watch(client: ShooterClient) {
  const news: string[] = [];
  client.onEnter((entity) => client.view.has(entity, Bullet) && news.push("bullet"));
  client.onLeave((entity, reason) => client.view.has(entity, Bullet) && news.push(reason));
  client.onOneShot(Audio, "sounds", (_, { asset }) => news.push(asset));
  return news;
}

function tap({ input }: ShooterClient) {
  input.set({ fire: true });
  input.set({ fire: false });
}

function steps(positions: number[]) {
  return positions.slice(1).map((x, i) => x - positions[i]);
}

test("the player moves on the first frame after a key, evenly, never backward, and stops where the sim does", async () => {
  for (const phaseMs of [1, 9, 17, 25, 33]) {
    const { client, clock, world, avatar } = await startShooter();
    await clock.advance(phaseMs);
    const drawn = [0];
    client.update();
    drawFrames(clock, client, () => drawn.push(xOf(client, client.entity)));
    client.input.set({ move: 1 });
    await clock.advance(1010);
    client.input.set({ move: 0 });
    await clock.advance(500);
    assert.ok(drawn[1] > 0);
    assert.ok(steps(drawn).every((step) => step >= 0 && step < 1.5 * FRAME_STEP));
    assert.ok(steps(drawn.slice(6, 60)).every((step) => Math.abs(step / FRAME_STEP - 1) < 0.101));
    assert.deepEqual([drawn.at(-1), client.stats.corrections], [world.get(avatar, Transform).position.x, 0]);
  }
});

test("a wrong prediction is reported by component and field, replayed, and smoothed away", async () => {
  const { client, clock, world, avatar, errors } = await startShooter();
  const drawn: number[] = [];
  client.input.set({ move: 1 });
  await clock.advance(500);
  drawFrames(clock, client, () => drawn.push(xOf(client, client.entity)));
  world.get(avatar, Transform).position.x += 3;
  world.get(avatar, Gun).ammo -= 7;
  const tick = world.tick + 1;
  await clock.advance(1000);
  assert.deepEqual(
    errors.map(({ errors, jumps, ...rest }) => [
      rest,
      Object.entries({ ...errors, ...jumps }).map(([name, error]) => `${name} ${error.toFixed(3)}`),
    ]),
    [
      [{ entity: client.entity, tick, lateInput: false }, [
        "Transform.position.x 3.000",
        "Gun.ammo 7.000",
        "Transform.position 3.000",
      ]],
    ],
  );
  assert.ok(steps(drawn).every((step) => step > 0 && step < FRAME_STEP + 0.6), "it took several frames");
  assert.ok(Math.abs(drawn.at(-1)! - drawn[0] - 3 - (drawn.length - 1) * FRAME_STEP) < 0.02);
  assert.equal(client.view.get(client.entity!, Gun).ammo, 193);
});

test("a teleport by the sim is not smoothed, however short", async () => {
  const { client, clock, world, avatar } = await startShooter();
  const drawn = new Set<number>();
  drawFrames(clock, client, () => drawn.add(xOf(client, client.entity)));
  world.get(avatar, Transform).position.x = 2;
  world.snap(avatar);
  await clock.advance(500);
  assert.deepEqual([...drawn], [0, 2]);
});

test("state for a tick that the client has not reached is still compared and corrected", async () => {
  const { client, wire, clock, world, avatar, errors, sim } = await startShooter({ network: {} });
  const resume = stall(wire, "down");
  world.get(avatar, Transform).position.x = 4;
  const tick = world.tick + 1;
  // The sim runs ahead of the client's clock.
  for (let i = 0; i < 6; i++) sim.worlds.get("main")!.tick();
  await clock.advance(34);
  assert.ok(client.input.frame < world.tick);
  resume();
  await clock.advance(300);
  assert.deepEqual([errors.map((error) => error.tick), xOf(client, client.entity)], [[tick], 4]);

  const ahead = client.input.frame - world.tick + 1;
  const later = stall(wire, "down");
  for (let i = 0; i < ahead + 2; i++) sim.worlds.get("main")!.tick();
  world.get(avatar, Transform).position.x = 5;
  const unreached = world.tick + 1;
  await clock.advance(34);
  assert.ok(client.input.frame < unreached);
  later();
  await clock.advance(300);
  assert.deepEqual([errors[1].tick, errors[1].errors, xOf(client, client.entity)], [unreached, {
    "Transform.position.x": 1,
  }, 5]);
});

test("a predicted spawn is shown at once, and becomes the sim's with the same handle and no correction", async () => {
  const { client, tick, world } = await startShooter();
  const news = watch(client);
  tap(client);
  await tick();
  const bullet = client.view.query(Bullet).first()!;
  assert.deepEqual([world.query(Bullet).size, client.view.has(bullet, NetworkId), client.owns(bullet)], [
    0,
    false,
    true,
  ]);
  await tick(12);
  assert.equal(client.view.get(bullet, NetworkId).id, world.get(world.query(Bullet).first()!, NetworkId).id);
  await tick(50);
  assert.deepEqual([news, client.stats.corrections], [["bullet", "bang", "died"], 0]);
});

test("a rollback undoes and redoes spawns, despawns and components added or removed, and each sound plays once", async () => {
  const { client, tick, world, avatar } = await startShooter({ network: { roundTripMs: 300 } });
  world.get(avatar, Gun).range = 3;
  await tick(20);
  const news = watch(client);
  client.onChange(Aiming, () => news.push("aims"));
  client.onRemove(Aiming, () => news.push("relaxes"));
  const before = client.stats.corrections;
  for (let i = 0; i < 30; i++) {
    // Every tick is wrong, so each replays all of this.
    world.get(avatar, Transform).position.x += 0.01;
    if (i === 6 || i === 12) client.input.set({ fire: true });
    if (i === 8 || i === 14) client.input.set({ fire: false });
    await tick();
  }
  await tick(20);
  assert.ok(client.stats.corrections - before >= 28);
  assert.deepEqual(news, [1, 2].flatMap(() => ["bullet", "aims", "bang", "relaxes", "died"]));
  assert.deepEqual(
    client.view.read(client.entity!, Gun),
    { ammo: 198, range: 3, fired: 2 },
    "what is not sent was rolled back too",
  );
});

test("a projectile that lives less than a round trip is neither doubled nor revived", async () => {
  for (const range of [0, 1, 4]) {
    const { client, tick, world, avatar } = await startShooter({ network: { roundTripMs: 300 } });
    world.get(avatar, Gun).range = range;
    await tick(20);
    const [news, before] = [watch(client), client.stats.corrections];
    tap(client);
    await tick(40);
    assert.deepEqual([news, client.stats.corrections], [range === 0 ? ["bang"] : ["bullet", "bang", "died"], before]);
  }
});

test("a projectile that the sim refuses goes once, and the next is its own", async () => {
  const { client, tick, world, avatar, errors } = await startShooter();
  const news = watch(client);
  world.get(avatar, Gun).ammo = 0;
  tap(client);
  await tick(20);
  assert.deepEqual(news.splice(0), ["bullet", "bang", "died"]);
  world.get(avatar, Gun).ammo = 1;
  await tick(10);
  errors.length = 0;
  tap(client);
  await tick(20);
  assert.deepEqual([news, client.view.query(Bullet).size, errors], [["bullet", "bang"], 1, []]);
});

test("a shot whose input is late is still one bullet and one bang", async () => {
  for (const directions of [["up"], ["up", "down"]] as const) {
    const { client, clock, tick, wire, errors } = await startShooter();
    drawFrames(clock, client);
    const news = watch(client);
    const resumes = directions.map((direction) => stall(wire, direction));
    tap(client);
    await tick(12);
    resumes.forEach((resume) => resume());
    await tick(70);
    assert.deepEqual(news, ["bullet", "bang", "died"]);
    assert.ok(errors.length > 0 && errors.every(({ lateInput }) => lateInput));
  }
});

test("what only the sim does to a predicted entity is heard too, and its despawn there is not undone", async () => {
  const { client, tick, world, avatar, errors } = await startShooter();
  const news = watch(client);
  tap(client);
  await tick(8);
  Audio.play(world, avatar, "ouch");
  world.despawn(world.query(Bullet).first()!);
  await tick(30);
  assert.deepEqual([news, errors.map((error) => error.errors)], [["bullet", "bang", "died", "ouch"], [{ alive: 1 }]]);
});

test("a coin that is not predicted is picked up once, and one that is vanishes at once", async () => {
  const { client, tick, world, replica } = await startShooter();
  const [plain, chosen] = [3, 8].map((x) => world.spawn(at(x), Coin()));
  await tick(10);
  const coins = [replica(plain)!, replica(chosen)!];
  client.predict(coins[1]);
  await tick(10);
  const lastSeen = [0, 0];
  client.input.set({ move: 1 });
  for (let i = 0; i < 60; i++) {
    await tick();
    coins.forEach((coin, index) => client.view.isAlive(coin) && (lastSeen[index] = xOf(client, client.entity)));
  }
  assert.ok(lastSeen[0] > 2.5 && lastSeen[1] < 7, `${lastSeen}`);
  assert.deepEqual([client.view.get(client.entity!, Gun).ammo, client.stats.corrections], [202, 0]);
});

test("prediction can be switched at run time, for another's entity and for all", async () => {
  const { client, tick, world, replica, avatar, wire } = await startShooter();
  const drifter = world.spawn(at(0), Drift({ speed: 3 }), Nameplate());
  await tick(10);
  const shown = replica(drifter)!;
  const lead = () => Math.sign(xOf(client, shown) - world.get(drifter, Transform).position.x);
  assert.deepEqual([client.predicts(shown), lead()], [false, -1]);
  client.predict(shown);
  await tick(12);
  assert.ok(client.predicts(shown));
  await tick(15);
  assert.equal(lead(), 1);
  client.predict(shown, false);
  await tick();
  assert.ok(!client.predicts(shown));
  await tick(15);
  assert.deepEqual([client.predicts(shown), lead(), client.stats.corrections], [false, -1, 0]);

  client.prediction = false;
  await tick(10);
  client.input.set({ move: 1 });
  await tick(3);
  assert.deepEqual([client.predicts(client.entity!), xOf(client, client.entity)], [false, 0]);
  await tick(20);
  const bytesWithout = wire.downstream.at(-1)!.length;
  client.prediction = true;
  await tick(30);
  assert.ok(
    xOf(client, client.entity) > world.get(avatar, Transform).position.x &&
      wire.downstream.at(-1)!.length > bytesWithout,
  );
});

test("a server can keep the exact values of what a player does not own off its socket", async () => {
  const { client, tick, world, replica } = await startShooter({ server: { predictOthers: false } });
  const other = world.spawn(at(1.001));
  await tick(10);
  client.predict(replica(other)!);
  await tick(20);
  assert.deepEqual([client.predicts(replica(other)!), client.confirmed.get(replica(other)!, Transform).position.x], [
    false,
    1,
  ]);
});

test("the game simulates the same whether it draws at 30, 60 or 144 frames a second, or not at all", async () => {
  const outcomes = [];
  for (const framesPerSecond of [30, 60, 144, 0]) {
    const { client, clock, world, avatar } = await startShooter({ network: { roundTripMs: 150, jitterMs: 15 } });
    if (framesPerSecond > 0) drawFrames(clock, client, () => {}, framesPerSecond);
    const [random, stamped] = [seededRandom(8), [] as unknown[]];
    client.input.onInput((controls, frame) => stamped.push([frame, controls]));
    for (let i = 0; i < 80; i++) {
      client.input.set({ move: Math.floor(random() * 3) - 1, fire: random() < 0.3 });
      await clock.advance(random() * 60);
    }
    client.input.set({ move: 0 });
    await clock.advance(500);
    outcomes.push([
      stamped,
      world.read(avatar, Gun),
      world.read(avatar, Transform),
      xOf(client, client.entity),
      client.stats.corrections,
    ]);
  }
  for (const outcome of outcomes) assert.deepEqual(outcome, outcomes[0]);
});

async function playRoughly(seed: number) {
  const random = seededRandom(seed);
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  const network = { roundTripMs: pick([0, 80, 300]), jitterMs: pick([0, 30]), loss: pick([0, 0.02]), seed };
  const { client, clock, world, player, bus } = await startShooter({ network });
  const inView = new Set<Entity>();
  client.onEnter((entity) => assert.ok(!inView.has(entity) && inView.add(entity)));
  client.onLeave((entity) => assert.ok(inView.delete(entity)));
  watch(client);
  if (random() < 0.7) {
    drawFrames(clock, client, () => assert.deepEqual(new Set(client.view.query()), inView), pick([20, 144]));
  }
  const any = () => pick([...world.query()]);
  const actions = [
    () => tap(client),
    () => tap(client),
    () => client.input.set({ move: pick([-1, 0, 1]), fire: random() < 0.5 }),
    () => world.spawn(at(random() * 6 - 3), pick([Coin(), Drift({ speed: 1 })])),
    () => client.predict(pick([...client.view.query()]), random() < 0.7),
    () => world.get(player.entity!, Gun).range = pick([0, 2, 20]),
    () => world.get(player.entity!, Gun).ammo = pick([0, 50]),
    () => world.add(any(), at(random())),
    (entity = any()) => entity === player.entity || world.despawn(entity),
    (entity = any()) => entity === player.entity || world.add(entity, Owner({ player: pick([0, 1]) })),
    (entity = any()) => entity === player.entity || player.viewer[pick(["hide", "show"] as const)](entity),
    () => random() < 0.3 && (client.prediction = random() < 0.7),
    () => random() < 0.3 && (client.interpolation = random() < 0.7),
    () => random() < 0.2 && player.viewer[pick(["clear", "despawnAll"] as const)](),
    () => random() < 0.2 && player.control(world.spawn(at(0), Gun())),
  ];
  bus.copies = () => random() < 0.01 ? 0 : 1;
  for (let i = 0; i < 200; i++) {
    pick(actions)();
    await clock.advance(random() * 50);
  }
  bus.copies = () => 1;
  client.input.set({ move: 0, fire: false });
  await clock.advance(1500);
  for (const entity of world.query(Drift)) world.remove(entity, Drift);
  await clock.advance(3000);

  const { view } = client;
  const replicas = new Map([...view.query()].map((entity) => [view.get(entity, NetworkId).id, entity]));
  assert.deepEqual(
    [...replicas.keys()].sort(),
    [...player.viewer.visible].map((entity) => world.get(entity, NetworkId).id).sort(),
  );
  for (const entity of player.viewer.visible) {
    const replica = replicas.get(world.get(entity, NetworkId).id)!;
    assert.ok(Math.abs(xOf(client, replica) - world.get(entity, Transform).position.x) <= 1 / 128);
    assert.equal(client.owns(replica), world.tryGet(entity, Owner)?.player === 1);
  }
  assert.deepEqual([new Set(view.query()), client.stats.mismatches], [inView, 0]);
}

test("after any mix of shots, switches, losses and interference, the view comes to rest on the sim's state", async () => {
  const numRuns = Number(Deno.env.get("PROPERTY_RUNS") ?? 30);
  await fc.assert(fc.asyncProperty(fc.noBias(fc.noShrink(fc.integer())), playRoughly), { seed: 6, numRuns });
});

test("late inputs leave no trace in what the sim does not send", async () => {
  const { client, clock, world, avatar } = await startShooter({
    network: { roundTripMs: 150, jitterMs: 30, loss: 0.03 },
  });
  drawFrames(clock, client);
  const news = watch(client);
  for (let shot = 0; shot < 100; shot++) {
    tap(client);
    await clock.advance(170);
  }
  await clock.advance(3000);
  assert.ok(client.stats.lateInputs > 5);
  assert.deepEqual([client.view.get(client.entity!, Gun).fired, world.get(avatar, Gun).fired], [100, 100]);
  assert.deepEqual(["bullet", "bang"].map((what) => news.filter((one) => one === what).length), [100, 100]);
});

test("an effect is not heard again when prediction is switched off, and no unconfirmed spawn outlasts the connection", async () => {
  const { client, tick, until } = await startShooter();
  const news = watch(client);
  tap(client);
  await tick(2);
  client.prediction = false;
  await tick(60);
  assert.equal(news.filter((one) => one === "bang").length, 1);
  client.prediction = true;
  await tick(15);
  tap(client);
  await until(client.close());
  assert.deepEqual([...client.view.query()], [client.entity]);
});

test("references that outlive their targets, a spawn that sheds a component, and a rounded list are not corrected", async () => {
  const Angler = component("Angler", {
    hook: t.entity(),
    aimed: t.uint16(),
    line: t.list(t.float32({ step: 0.1 }), { default: [0] }),
  });
  const [Hook, Fresh] = [component("Hook", { age: t.uint8() }), component("Fresh")];
  const fish = system("fish", (world: World): void => {
    for (const entity of world.query(Angler, game.input)) {
      const [angler, { cast, target }] = [world.get(entity, Angler), world.get(entity, game.input)];
      if (target !== null && world.isAlive(target)) angler.line = [angler.line[0] + 0.033];
      if (target !== null) angler.aimed++;
      if (cast.presses > 0) angler.hook = world.spawn(Transform(), Hook(), Fresh(), Owner(world.read(entity, Owner)));
    }
    for (const hook of world.query(Hook)) {
      world.get(hook, Hook).age++ === 8 ? world.despawn(hook) : world.remove(hook, Fresh);
    }
  });
  const game = defineGame({
    name: "fishing",
    components: [Transform, Angler, Hook, Fresh],
    input: { cast: t.press(), target: t.entity() },
    systems: [fish],
  });
  const { world, join, tick } = await startHarness(game, { onJoin: (world) => world.spawn(Transform(), Angler()) });
  const target = world.spawn(at(1));
  const { client, player, replica } = await join({ network: { roundTripMs: 150 } });
  await tick(60);
  client.input.set({ cast: true, target: replica(target) });
  await tick(30);
  assert.equal(client.stats.corrections, 0);
  world.get(player.entity!, Transform).position.x++;
  await tick(60);
  assert.equal(client.stats.corrections, 1);
  world.despawn(target);
  await tick(20);
  const { corrections } = client.stats;
  await tick(60);
  assert.equal(client.stats.corrections, corrections);
});
