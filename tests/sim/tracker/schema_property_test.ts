import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import * as fc from "fast-check";
import {
  AlwaysVisible,
  component,
  defineGame,
  type Entity,
  NetworkId,
  Owner,
  type ReadonlyWorld,
  ServerOnly,
} from "sightline";
import { defineServer } from "sightline/server";
import { StateCompressionStrategy } from "sightline/sync";
import { BitReader, BitWriter } from "../../../proto/bit_stream.ts";
import { refuse } from "../../../proto/fields/fault.ts";
import { Layout } from "../../../proto/fields/layout.ts";
import { ValueCodec } from "../../../proto/fields/value_codec.ts";
import { seededRandom } from "../../../shared/random.ts";
import { DirectHost } from "../../support/direct_host.ts";
import { fieldsOf, type Specimen, specimenMaker } from "../../support/random_schema.ts";

const RUNS = Number(Deno.env.get("PROPERTY_RUNS") ?? 100);
const seeds = fc.noBias(fc.noShrink(fc.integer()));

function assertMatches({ field, matches }: Specimen, got: unknown, sent: unknown) {
  if (!matches(got, sent)) {
    assert.fail(`${field.type.name}: sent ${inspect(sent, { depth: 9 })}, got ${inspect(got, { depth: 9 })}`);
  }
}

function replicate(seed: number) {
  const random = seededRandom(seed);
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  const entities: Entity[] = [];
  let view: ReadonlyWorld;
  const replicaOf = (entity: Entity | null) => {
    const id = entity === null ? undefined : world.tryGet(entity, NetworkId)?.id;
    return [...view.query()].find((replica) => view.get(replica, NetworkId).id === id) ?? null;
  };
  const make = specimenMaker(random, {
    pick: () => pick([null, ...entities]),
    matches: (got, sent) => got === replicaOf(sent as Entity | null),
  });
  const kinds = Array.from({ length: 3 }, (_, index) => {
    const specimens = Object.fromEntries(Array.from({ length: 1 + Math.floor(random() * 5) }, (_, i) => {
      return [`field${i}`, make(3, { sendTo: pick(["all", "all", "all", "owner", "others", "none"]) })];
    }));
    return { specimens: Object.entries(specimens), type: component(`Kind${index}`, fieldsOf(specimens)) };
  });
  const game = defineGame({ name: "random", components: kinds.map(({ type }) => type) });
  const host = new DirectHost(defineServer(game, { onJoin: () => null }));
  const { world } = host;
  const seats = [host.join(), host.join(new StateCompressionStrategy())];

  const write = (entity: Entity) => {
    const { type, specimens } = pick(kinds);
    if (!world.has(entity, type)) world.add(entity, type());
    const [name, specimen] = pick(specimens);
    world.get(entity, type)[name] = specimen.next(world.read(entity, type)[name]);
  };
  const rare: ((entity: Entity) => unknown)[] = [
    (entity) => world.remove(entity, pick(kinds).type),
    (entity) => world.add(entity, Owner({ player: pick([1, 2, 3]) })),
    (entity) => world.has(entity, NetworkId) && pick(seats).player.viewer[pick(["hide", "show"] as const)](entity),
    (entity) => random() < 0.3 ? world.add(entity, ServerOnly()) : world.remove(entity, ServerOnly),
    (entity) => random() < 0.3 && world.despawn(entity),
    () => seats.length < 3 ? seats.push(host.join()) : pick(seats).player.viewer.clear(),
  ];

  for (let tick = 0; tick < 45; tick++) {
    while (world.query().size < 3) entities.push(world.spawn(AlwaysVisible()));
    for (let i = 0; i < 8; i++) write(pick([...world.query()]));
    if (random() < 0.6) pick(rare)(pick([...world.query()]));
    host.tick();
    for (const seat of seats) {
      view = seat.view;
      assert.deepEqual([view.tick, seat.receiver.stats.mismatches], [world.tick, 0]);
      assert.equal(view.query().size, [...seat.player.viewer.visible].length);
      for (const entity of seat.player.viewer.visible) {
        const mine = world.tryGet(entity, Owner)?.player === seat.player.id ? "owner" : "others";
        for (const { type, specimens } of kinds) {
          const audiences = specimens.map(([, { field }]) => field.options.sendTo!);
          const isSent = audiences.map((audience) => audience === "all" || audience === mine);
          const known = world.has(entity, type) && (isSent.includes(true) || audiences.every((to) => to === "none"));
          assert.equal(view.has(replicaOf(entity)!, type), known);
          if (!known) continue;
          const [got, sent] = [view.read(replicaOf(entity)!, type), world.read(entity, type)];
          specimens.forEach(([name, specimen], i) =>
            assertMatches(specimen, got[name], isSent[i] ? sent[name] : specimen.field.default)
          );
        }
      }
    }
  }
}

test("over random schemas, each client, by either strategy, holds what the world does, of just the fields that are for it", async () => {
  await fc.assert(fc.property(seeds, replicate), { seed: 3, numRuns: RUNS });
});

test("over random schemas, a command arrives the same whether it is sent plain or packed", async () => {
  const property = fc.property(seeds, (seed) => {
    const random = seededRandom(seed);
    const pick = () => random() < 0.2 ? null : 1 + Math.floor(random() ** 9 * 2 ** 52) as Entity;
    const specimen = specimenMaker(random, { pick, matches: Object.is })(3);
    const codec = new ValueCodec(new Layout("Command", { value: specimen.field }));
    let value = specimen.field.default;
    let baseline = codec.toSnapshot({ value }, refuse);
    for (let i = 0; i < 15; i++) {
      value = specimen.next(value);
      assertMatches(specimen, codec.decode(codec.encode({ value })).value, value);
      const writer = new BitWriter();
      codec.writeDelta(writer, codec.toSnapshot({ value }, refuse), baseline);
      const reader = new BitReader(writer.toBytes());
      baseline = codec.readDelta(reader, baseline);
      reader.expectEnd();
      assertMatches(specimen, codec.fromSnapshot(baseline).value, value);
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 8 * RUNS });
});
