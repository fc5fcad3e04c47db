import assert from "node:assert/strict";
import { test } from "node:test";
import RAPIER_2D from "@dimforge/rapier2d-deterministic-compat";
import RAPIER_3D from "@dimforge/rapier3d-deterministic-compat";
import { defineGame, system, Transform } from "sightline";
import { Body, Collider, Contact, createPhysics, Rotation } from "sightline/physics";
import { createWorld } from "sightline/snapshots";
import { at, FLOOR, KINDS, xyz } from "../support/yard.ts";

async function start(rapier = RAPIER_3D, options = { level: { colliders: [FLOOR] } }) {
  const physics = await createPhysics(rapier, options), contacts = [];
  const listen = system("listen", (world) => void contacts.push(...world.events(Contact)));
  const world = createWorld(
    defineGame({ name: "bodies", tickRate: 60, components: [], systems: [physics.step, listen] }),
  );
  const run = (seconds, each = () => {}) => {
    for (let tick = 0; tick < 60 * seconds; tick++) each(), world.step();
  };
  return { physics, world, contacts, run, where: (entity) => world.read(entity, Transform).position };
}

const near = (actual, expected, by = 0.03) =>
  assert.ok(Math.abs(actual - expected) <= by, `${actual} is not ${expected}`);

for (const kind of ["3D", "2D from the side"]) {
  test(`in ${kind}, each shape falls, lands on the level, and reports that`, async () => {
    const { world, run, where, contacts } = await start(...KINDS[kind]);
    const heights = { box: 2, ball: 1, capsule: 2, cylinder: 2 };
    const bodies = Object.keys(heights).map((shape, i) =>
      world.spawn(
        at(3 * i, 4),
        Body({ mass: 3, keepsSpin: true }),
        Collider({ shape, size: xyz(1, 2, 1), reportsContacts: i === 1 }),
      )
    );
    run(0.5);
    near(where(bodies[0]).y, 4 - 9.81 / 8, 0.05);
    assert.deepEqual(contacts, []);
    run(2);
    Object.values(heights).forEach((height, i) => near(where(bodies[i]).y, height / 2));
    const { entity, other, normal, impulse } = contacts.at(-1);
    assert.deepEqual([entity, other, Math.round(normal.y)], [bodies[1], null, 1]);
    near(impulse, 3 * 9.81 / 60, 0.15);
  });

  test(`in ${kind}, a character climbs a step, stops at a wall, jumps, and bumps its head`, async () => {
    const { world, run, where, contacts } = await start(...KINDS[kind]);
    world.spawn(at(12, 0.125), Collider({ size: xyz(20, 0.25, 4) }));
    const wall = world.spawn(at(8.5, 2), Collider({ size: xyz(1, 4, 4) }));
    const hero = world.spawn(
      at(0, 2),
      Body({ kind: "character" }),
      Collider({ shape: "capsule", size: xyz(1, 2, 1), reportsContacts: true }),
    );
    const body = world.get(hero, Body);
    run(4, () => body.velocity.x = 3);
    near(where(hero).x, 7.5, 0.05);
    near(where(hero).y, 1.25, 0.05);
    assert.deepEqual([
      body.isGrounded,
      body.velocity.y,
      contacts.some(({ other, normal }) => other === wall && normal.x < -0.9),
    ], [true, 0, true]);
    world.spawn(at(5, 3.25), Collider({ size: xyz(8, 1, 4) }));
    body.velocity = xyz(0, 10);
    run(0.1);
    assert.deepEqual([body.isGrounded, where(hero).y > 1.6, body.velocity.y <= 0], [false, true, true]);
    run(1);
    assert.equal(body.isGrounded, true);
  });

  test(`in ${kind}, a character of any shape takes low steps and gentle slopes at full speed, and no others`, async () => {
    const step = (height) => [at(42, height / 2), Collider({ size: xyz(80, height, 4) })];
    const grounds = [[step(0.1), true], [step(0.45), true], [step(0.7), false]];
    for (const radians of [Math.PI / 8, Math.PI / 3]) {
      const [along, up] = [Math.cos(radians), Math.sin(radians)];
      grounds.push([[
        at(2 + 10 * along + up / 2, 10 * up - along / 2, 0, { roll: radians }),
        Collider({ size: xyz(20, 1, 4) }),
      ], radians < 0.8]);
    }
    for (const shape of ["capsule", "box", "cylinder"]) {
      for (const [index, [ground, isPassable]] of grounds.entries()) {
        const { world, run, where } = await start(...KINDS[kind]);
        world.spawn(...ground);
        const hero = world.spawn(at(0, 1.1), Body({ kind: "character" }), Collider({ shape, size: xyz(1, 2, 1) })),
          body = world.get(hero, Body);
        run(2, () => body.velocity.x = 3);
        const reached = where(hero);
        assert.deepEqual([shape, index, reached.x > 5, reached.x > 2.2, body.isGrounded], [
          shape,
          index,
          isPassable,
          isPassable,
          true,
        ]);
        run(1, () => body.velocity.x = 0);
        near(where(hero).x, reached.x, 0.01);
        run(3, () => body.velocity.x = -3);
        near(where(hero).y, 1);
      }
    }
  });
}

for (const [kind, setup] of Object.entries(KINDS)) {
  const options = { ...setup[1], gravity: xyz(), level: {} };

  test(`in ${kind}, a collision keeps momentum, damping brings rest, and a bullet does not pass a thin wall`, async () => {
    const { world, run, where } = await start(setup[0], options);
    const ball = (x, body) => world.spawn(at(x), Body(body), Collider({ shape: "ball", bounce: 1 }));
    const [light, heavy, damped] = [
      ball(0, { velocity: xyz(4) }),
      ball(3, { mass: 3 }),
      ball(-20, { velocity: xyz(-1), damping: 2 }),
    ];
    world.spawn(at(120), Collider({ size: xyz(0.1, 9, 9) }));
    const bullet = world.spawn(
      at(100),
      Body({ velocity: xyz(200) }),
      Collider({ shape: "ball", size: xyz(0.1, 0.1, 0.1) }),
    );
    run(5);
    near(world.get(light, Body).velocity.x + 3 * world.get(heavy, Body).velocity.x, 4);
    assert.deepEqual(
      [world.get(light, Body).velocity.x < 0, world.read(damped, Body).velocity, where(bullet).x < 120],
      [true, xyz(), true],
    );
  });

  test(`in ${kind}, a sensor reports without stopping, layers keep things apart, and nothing pushes a kinematic body`, async () => {
    const { world, run, where, contacts } = await start(setup[0], options);
    const goal = world.spawn(at(2), Collider({ isSensor: true }));
    world.spawn(at(4), Collider({ layers: 2 }));
    const ghost = world.spawn(at(), Body({ velocity: xyz(3) }), Collider({ collidesWith: 1 }));
    const [ram, crate] = [
      world.spawn(at(-10), Body({ kind: "kinematic", velocity: xyz(-1) }), Collider()),
      world.spawn(at(-11.5), Body(), Collider()),
    ];
    run(2);
    near(where(ghost).x, 6);
    near(where(ram).x, -12);
    assert.ok(where(crate).x < -12.9);
    assert.deepEqual(new Set(contacts.map(({ entity, other }) => `${entity} ${other}`)), new Set([`${goal} ${ghost}`]));
  });

  test(`in ${kind}, a character slides along a slanted wall, and a ray finds the first thing on its way`, async () => {
    const { physics, world, run, where } = await start(setup[0], options), across = kind.endsWith("side") ? "y" : "z";
    const wall = world.spawn(
      at(5, 0, 0, across === "y" ? { roll: -Math.PI * 3 / 8 } : { yaw: Math.PI / 4 }),
      Collider({ size: xyz(1, 40, 40) }),
    );
    const hero = world.spawn(at(), Body({ kind: "character" }), Collider({ shape: "ball" }));
    const ray = { from: xyz(-5), direction: xyz(2), maxDistance: 50 };
    assert.deepEqual(physics.castRay(world, ray), { entity: hero, distance: 4.5, point: xyz(-0.5), normal: xyz(-1) });
    assert.deepEqual([
      physics.castRay(world, { ...ray, except: hero }).entity,
      physics.castRay(world, { ...ray, maxDistance: 4 }),
      physics.castRay(world, { ...ray, collidesWith: 2 }),
    ], [wall, undefined, undefined]);
    run(3, () => world.get(hero, Body).velocity = xyz(3));
    assert.ok(where(hero)[across] > 1 && where(hero).x > 5, JSON.stringify(where(hero)));
  });
}

test("a yaw turns the same way in 2D as in 3D, and only a body with a Rotation tumbles", async () => {
  for (const rapier of [RAPIER_2D, RAPIER_3D]) {
    const { world, run } = await start(rapier, { gravity: xyz() });
    const [upright, free] = [[], [Rotation()]].map((more, i) =>
      world.spawn(at(9 * i), Body({ spin: xyz(i, 1 - i) }), Collider(), ...more)
    );
    run(1);
    near(world.get(upright, Transform).yaw, 1);
    near(world.get(free, Rotation).value.x, rapier === RAPIER_3D ? Math.sin(0.5) : 0);
  }
});

test("a tick gives Rapier only what is near a body, of a large mesh and of many fixed colliders", async () => {
  const side = 100, vertices = [], indices = [];
  for (let i = 0; i <= side; i++) for (let j = 0; j <= side; j++) vertices.push(i, 0, j);
  for (let i = 0; i < side; i++) {
    for (let j = 0, a = i * (side + 1); j < side; j++, a++) {
      indices.push(a, a + 1, a + side + 1, a + 1, a + side + 2, a + side + 1);
    }
  }
  let most = 0;
  class World extends RAPIER_3D.World {
    createCollider(desc, body) {
      most = Math.max(most, this.colliders.len(), (desc.shape.indices?.length ?? 0) / 3);
      return super.createCollider(desc, body);
    }
  }
  const { physics, world, run, where } = await start({ ...RAPIER_3D, World }, {
    level: { mesh: { vertices, indices } },
  });
  for (let i = 0; i < 2000; i++) world.spawn(at(i % 50 * 2, 5, Math.floor(i / 50) * 2), Collider());
  const puck = world.spawn(at(10, 0.5, 10.3), Body({ velocity: xyz(10) }), Rotation(), Collider({ friction: -0.5 }));
  const gate = world.spawn(at(20, 0.5, 10), Collider());
  run(0.2);
  world.get(gate, Transform).position.x = 40;
  run(1.8);
  near(where(puck).x, 30, 0.5);
  near(where(puck).y, 0.5);
  run(2);
  assert.ok(where(puck).x < 40 && most > 0 && most < 100, `${where(puck).x} ${most}`);
  const { entity, distance } = physics.castRay(world, { from: xyz(91, 3, 91), direction: xyz(0, -1), maxDistance: 9 });
  assert.deepEqual([entity, distance], [null, 3]);
});

test("a collider that Rapier could not take is named and left out, and the rest go on", async () => {
  const mistakes = [
    [[at(NaN), Body(), Collider()], /its position/],
    [[at(), Collider({ size: xyz(0, 1, 1) })], /its size/],
    [[at(), Body({ velocity: xyz(Infinity) }), Collider()], /a number of its Body/],
    [[at(), Body({ mass: 0 }), Collider()], /a mass above 0/],
    [[at(), Body(), Collider(), Rotation({ value: { x: 0, y: 0, z: 0, w: 0 } })], /its rotation/],
  ];
  const { world, where } = await start(), sound = world.spawn(at(9, 50), Body(), Collider());
  for (const [values, complaint] of mistakes) {
    const [entity, before] = [world.spawn(...values), where(sound).y];
    assert.throws(() => world.step(), (error) => complaint.test(`${error.message} ${error.cause?.message}`));
    assert.ok(where(sound).y < before);
    world.despawn(entity);
  }
  world.step();
  await assert.rejects(createPhysics(undefined), /takes a "compat" build of Rapier/);
  await assert.rejects(createPhysics(RAPIER_3D, { plane: "xz" }), /plane is for Rapier's 2D build/);
  await assert.rejects(
    createPhysics(RAPIER_3D, { level: { mesh: { vertices: [0, 0, 0], indices: [0, 0, 1] } } }),
    /Triangle 0/,
  );
});
