import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import {
  type ComponentType,
  Detail,
  type Entity,
  Nameplate,
  NetworkId,
  Owner,
  ServerOnly,
  system,
  Transform,
} from "sightline";
import type { Client } from "sightline/client";
import { FindVisibleEntities, type Player, Players, QueueUpdate, Tracker } from "sightline/server";
import { angleBetween } from "../../../bench/verify.ts";
import { seededRandom } from "../../../shared/random.ts";
import type { Wire } from "../../support/harness.ts";
import { at, game, Health, Marked, type Phase, Secret, startSmallGame } from "../../support/small_game.ts";

const RUNS = Number(Deno.env.get("PROPERTY_RUNS") ?? 30);
const TICKS = 120;
/** For all that waits to be sent, and then the slowest chain. */
const STILL_TICKS = 240;
const REACH = 60;

/** What a viewer should see, worked out from the world alone. */
class Expectation {
  inRange = new Set<number>();
  visible = new Set<number>();
  centre = { x: NaN, y: NaN, z: NaN };
  hidden = new Set<number>();
  overrides = new Map<number, Map<ComponentType, Record<string, unknown> | null>>();
}

/** When `paced`, entities and values may come late, but nothing that is not to be seen. In the end all is still, and must be exact. */
async function play(seed: number, paced: boolean) {
  const random = seededRandom(seed);
  const below = (limit: number) => Math.floor(random() * limit);
  const pick = <T>(items: Iterable<T>): T | undefined => {
    const list = [...items];
    return list[below(list.length)];
  };
  const somewhere = () => at((random() * 2 - 1) * REACH, (random() * 2 - 1) * REACH, random() * 10);
  const someComponent = () =>
    pick([
      somewhere(),
      Health({ hp: below(256), ammo: below(256) }),
      Nameplate({ text: `n${below(9)}` }),
      Secret({ text: `s${below(9)}` }),
      Marked(),
    ])!;
  const pacing = {
    levelOfDetail: { slowerBeyond: [8, 16, 24].slice(below(4)), reachPerSize: pick([10, Infinity]) },
    bytesPerSecond: pick([500, 2000, Infinity]),
  };
  const everSized = new Set<number>();
  let isStill = false;

  const expectations = new Map<Player, Expectation>();
  const velocities = new Map<Entity, number[]>();
  // Last in its group, so it sees the world as the tracker's radius did, and the filters as the game left them.
  const bruteForce = system("bruteForce", (world) => {
    for (const player of world.resource(Players).values()) {
      const expected = expectations.get(player)!;
      // The sim decides when to resync. A viewer that starts afresh has no history at the edge.
      if ((player.viewer as unknown as { needsFullSync: boolean }).needsFullSync) expected.inRange.clear();
      const { id: ownId = 0 } = world.tryGet(player.entity!, NetworkId) ?? {};
      if (world.has(player.entity!, Transform)) expected.centre = world.read(player.entity!, Transform).position;
      const { centre, inRange } = expected;
      expected.inRange = new Set();
      for (const entity of world.query(Transform, NetworkId)) {
        const [{ x, y, z }, { id }] = [world.get(entity, Transform).position, world.get(entity, NetworkId)];
        const distance = Math.sqrt((x - centre.x) ** 2 + (y - centre.y) ** 2 + (z - centre.z) ** 2);
        if (distance <= player.viewer.viewRadius + (inRange.has(id) ? 2 : 0)) expected.inRange.add(id);
      }
      const visible = new Set(expected.inRange);
      for (const entity of paced ? world.query(Transform, NetworkId) : []) {
        const [{ x, y, z }, id] = [world.get(entity, Transform).position, idOf(entity)];
        const beyond = Math.hypot(x - centre.x, y - centre.y, z - centre.z) -
          (world.tryGet(entity, Detail)?.size || Infinity) * pacing.levelOfDetail.reachPerSize!;
        // Near the line, and until its next review, either answer is right.
        const isOpen = !isStill || (beyond > 0 && beyond <= 2);
        if (world.has(entity, Detail)) everSized.add(id);
        if (everSized.has(id) && isOpen ? !player.viewer.visible.has(entity) : beyond > 0) visible.delete(id);
      }
      for (let changes = isStill ? 0 : below(3); changes > 0; changes--) {
        const entity = pick(world.query(NetworkId));
        const change = random() < 0.5 ? "add" : "delete";
        if (entity === undefined) break;
        player.viewer.visible[change](entity);
        visible[change](world.get(entity, NetworkId).id);
      }
      expected.visible = visible.difference(expected.hidden).add(ownId);
    }
  }, { group: FindVisibleEntities });

  // Each runs last in its group, so `bruteForce` and the changes of a tick are whole even when it throws.
  let failingGroup: typeof QueueUpdate | undefined;
  const failers = [FindVisibleEntities, QueueUpdate].map((group) =>
    system(`fail in ${group.name}`, () => assert.notEqual(group, failingGroup), { group })
  );
  /** What each client was shown of all but its own entity, on the last tick. */
  const lastShown = new Map<Client<typeof game.input.fields>, { tick: number; shown: Map<number, string> }>();

  // A leave that arrives between a tick and its check changes the world that the client is compared with.
  let changedAfterTick = -1;
  const harness = await startSmallGame({
    systems: [bruteForce, ...failers],
    ...paced && pacing,
    maxViewRadius: 64,
    graceSeconds: 0.5,
    onLeave: (world) => changedAfterTick = world.tick,
    onJoin(world, player) {
      expectations.set(player, new Expectation());
      return world.spawn(random() < 0.5 ? at(0) : somewhere(), Health({ ammo: below(256) }));
    },
  }, 2);
  const { world, during, bus } = harness;
  const seats = new Map<Client<typeof game.input.fields>, Wire>();
  const idOf = (entity: Entity) => world.get(entity, NetworkId).id;
  let faulty = true;
  harness.expectsLog = true;

  const dial = () => {
    const { wire, connecting } = harness.dial({ gateway: below(2), reconnectSeconds: below(2) * 60, random });
    wire.down = (bytes) => faulty && bytes[0] !== 0 && random() < 0.01 ? undefined : bytes;
    connecting.then((client) => seats.set(client, wire));
  };
  const onEntity = (action: (entity: Entity) => unknown) => () => {
    const entity = pick(world.query());
    if (entity !== undefined) action(entity);
  };
  const onViewer = (action: (player: Player, expected: Expectation, entity: Entity) => unknown) => () => {
    const player = pick(world.resource(Players).values());
    const entity = player && pick(random() < 0.7 ? player.viewer.visible : world.query(NetworkId));
    if (player && entity) action(player, expectations.get(player)!, entity);
  };
  const override = onViewer(({ viewer }, { overrides }, entity) => {
    if (!viewer.visible.has(entity)) return;
    const update = someComponent();
    const removes = random() < 0.3;
    if (removes) viewer.queueRemove(entity, update.component);
    else viewer.queueUpdate(entity, update);
    overrides.set(
      idOf(entity),
      (overrides.get(idOf(entity)) ?? new Map()).set(update.component, removes ? null : update.values),
    );
  });
  /** These may happen in any phase. */
  const anyTime = [
    () => velocities.set(world.spawn(somewhere(), someComponent()), [random() - 0.5, random() - 0.5]),
    () => world.spawn(someComponent(), Owner({ player: 1 + below(4) })),
    onEntity((entity) => world.despawn(entity)),
    onEntity((entity) => world.has(entity, game.input) || world.clone(entity)),
    onEntity((entity) => world.add(entity, someComponent())),
    onEntity((entity) => world.add(entity, someComponent())),
    onEntity((entity) => world.remove(entity, pick(game.components)!)),
    onEntity((entity) => world.add(entity, Owner({ player: below(5) }))),
    onEntity((entity) => random() < 0.2 ? world.add(entity, ServerOnly()) : world.remove(entity, ServerOnly)),
    onEntity((entity) => world.has(entity, Health) && (world.get(entity, Health).ammo = below(256))),
    onEntity((entity) => velocities.set(entity, random() < 0.3 ? [0, 0] : [random() * 2 - 1, random() * 2 - 1])),
    override,
    onEntity((entity) => paced && world.add(entity, Detail({ size: below(4), importance: 2 ** (below(5) - 2) }))),
    onEntity((entity) => world.snap(entity)),
    onViewer(({ viewer }, { overrides }, entity) => {
      const type = random() < 0.5 ? pick(game.components) : undefined;
      viewer.lift(entity, type);
      if (type) overrides.get(idOf(entity))?.delete(type);
      else overrides.delete(idOf(entity));
    }),
    onViewer(({ viewer }, { hidden }, entity) =>
      entity !== viewer.entity && (viewer.hide(entity), hidden.add(idOf(entity)))
    ),
    onViewer(({ viewer }, { hidden }, entity) => (viewer.show(entity), hidden.delete(idOf(entity)))),
    onViewer(({ viewer }) => faulty && random() < 0.3 && viewer[random() < 0.5 ? "clear" : "despawnAll"]()),
  ];
  const betweenTicks = [
    dial,
    () => random() < 0.3 && pick(seats.keys())?.close(),
    () => random() < 0.3 && pick(seats.values())?.cut(),
    () => pick(seats.keys())?.requestViewRadius(1 + below(80)),
    onViewer((player, _, entity) => random() < 0.3 && !world.has(entity, game.input) && player.control(entity)),
  ];

  function check(client: Client<typeof game.input.fields>, player: Player) {
    const expected = expectations.get(player)!;
    const entities = [...world.query(NetworkId)].filter((entity) => expected.visible.has(idOf(entity)));
    const replicas = new Map([...client.view.query()].map((entity) => [client.view.get(entity, NetworkId).id, entity]));
    const before = lastShown.get(client);
    const shown = new Map(Array.from(replicas, ([id, replica]) => [
      id,
      JSON.stringify([client.owns(replica), game.components.map((type) => client.view.tryGet(replica, type))]),
    ]));
    lastShown.set(client, { tick: world.tick, shown });
    if (failingGroup) {
      // A slow entity glides on to what it was last sent.
      for (const [id, values] of before?.tick === world.tick - 1 ? shown : []) {
        if (id === world.tryGet(player.entity!, NetworkId)?.id) continue;
        assert.equal(paced && before!.shown.has(id) ? values : before!.shown.get(id), values, `${id} is not vetted`);
      }
      return;
    }
    if (paced && !isStill) {
      for (const id of client.synced ? replicas.keys() : []) {
        assert.ok(expected.visible.has(id), `${id} is not to be seen`);
      }
      return;
    }
    assert.deepEqual([...replicas.keys()].sort(), entities.map(idOf).sort(), `the view of player ${player.id}`);
    for (const entity of entities) {
      const replica = replicas.get(idOf(entity))!;
      const owns = world.tryGet(entity, Owner)?.player === player.id;
      assert.equal(client.owns(replica), owns);
      assert.ok(world.resource(Tracker).visibleOf(entity)!.visibleTo.includes(player.viewer));
      for (const type of game.components) {
        let truth = expected.overrides.get(idOf(entity))?.get(type);
        if (truth === undefined) truth = world.has(entity, type) ? world.read(entity, type) : null;
        if (truth && !owns) truth = type === Secret ? null : type === Health ? { ...truth, ammo: 0 } : truth;
        assert.equal(client.view.has(replica, type), truth !== null, `whether ${idOf(entity)} has ${type.name}`);
        if (truth && type !== Transform) assert.deepEqual(client.view.read(replica, type), truth);
        if (!truth || type !== Transform) continue;
        const [got, { position, yaw }] = [
          client.view.read(replica, Transform),
          truth as ReturnType<typeof world.read<typeof Transform.fields>>,
        ];
        for (const axis of ["x", "y", "z"] as const) {
          assert.ok(Math.abs(got.position[axis] - position[axis]) <= 1 / 128);
        }
        assert.ok(angleBetween(got.yaw, yaw) <= 0.0062);
      }
    }
  }

  bus.copies = () => !faulty || random() > 0.03 ? 1 : below(2) * 2;
  for (let i = 0; i < 60; i++) anyTime[0]();
  for (let i = 0; i < 4; i++) dial();
  let checks = 0;
  for (let tick = 0; tick < TICKS; tick++) {
    faulty = tick < TICKS - 30;
    if (!faulty || random() < 0.3) {
      failingGroup = faulty && random() < 0.15 ? pick([FindVisibleEntities, QueueUpdate]) : undefined;
    }
    for (let count = below(8); count > 0; count--) {
      during(pick<Phase>(["simulation", "simulation", "queue"])!, pick(anyTime)!);
    }
    if (faulty && random() < 0.3) pick(betweenTicks)!();
    during("simulation", () => {
      for (const [entity, [dx, dz]] of velocities) {
        const transform = world.tryGet(entity, Transform);
        if (!transform) continue;
        transform.position.x += dx;
        transform.position.z += dz;
        transform.yaw += dx;
      }
    });
    await harness.tick();
    for (const client of seats.keys()) {
      const player = world.resource(Players).get(client.playerId);
      assert.equal(client.stats.mismatches, 0);
      if (!player || client.status === "closed") continue;
      if (tick === TICKS - 1) assert.equal(client.view.tick, world.tick, "every client has caught up");
      if (client.view.tick !== world.tick || changedAfterTick === world.tick) continue;
      check(client, player);
      checks++;
    }
  }
  assert.deepEqual(harness.log.lines.filter(({ system }) => !`${system}`.startsWith("fail in")), []);
  if (!paced) return checks;

  isStill = true;
  await harness.tick(STILL_TICKS);
  for (const client of seats.keys()) {
    if (client.status === "closed") continue;
    assert.deepEqual([client.synced, client.stats.mismatches], [true, 0]);
    check(client, world.resource(Players).get(client.playerId)!);
  }
  return checks;
}

for (
  const [paced, name] of [
    [
      false,
      "after every delivered tick, each client equals a brute-force view, or has learnt nothing if a system threw",
    ],
    [
      true,
      "with level of detail and budgets, each client sees only what brute force allows, and equals it once all is still",
    ],
  ] as const
) {
  test(name, async () => {
    let checks = 0;
    await fc.assert(
      fc.asyncProperty(fc.noBias(fc.noShrink(fc.integer())), async (seed) => void (checks += await play(seed, paced))),
      { seed: 20261225, numRuns: RUNS },
    );
    assert.ok(checks > RUNS * TICKS, `only ${checks} views were checked`);
  });
}
