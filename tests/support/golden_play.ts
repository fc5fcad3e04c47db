import { type Entity, type Fields, Nameplate, NetworkId, RequestError, system, Transform, type World } from "sightline";
import { broadcast, onMessage, onRequest, Players, type ServerOptions } from "sightline/server";
import { definitionOf } from "../../shared/ecs/component.ts";
import { schemaOf } from "../../shared/game.ts";
import { Buy, game, Hand, Holdings, Marked, Numbers, Say, Shapes } from "./golden_game.ts";
import { startHarness } from "./harness.ts";
import { at } from "./small_game.ts";

const TICKS = 62;

function script(world: World, cast: Entity[]) {
  const { tick } = world;
  if (cast.length === 0) {
    cast.push(world.spawn(at(3), Numbers(), Shapes(), Holdings(), Hand({ card: 1, tell: 2, plan: 3 })));
    for (let i = 1; i < 12; i++) cast.push(world.spawn(at(-i, i), Nameplate({ text: `é${i}` })));
  }
  const [star, walker, leaver, victim] = cast;
  const [numbers, shapes, holdings] = [world.get(star, Numbers), world.get(star, Shapes), world.get(star, Holdings)];
  if (tick < 45) {
    world.get(walker, Transform).position.x += tick < 20 ? 0.137 : -0.41;
    world.get(walker, Transform).yaw += 0.4;
  }
  if (tick < 14) {
    Object.assign(numbers, { count: 2 ** 32 - 50 * tick, when: 2 ** 40 + tick, height: 900 - 5 * tick ** 2 });
    Object.assign(numbers, { single: -tick / 3, double: 1 / tick, far: -1e12 + tick, big: -(3n ** BigInt(3 * tick)) });
    shapes.turn = { x: tick / 10, y: 0.3, z: -0.2, w: -0.95 };
  }
  const beats: Record<number, () => unknown> = {
    3: () => Object.assign(numbers, { on: true, small: 127, mood: "angry", flags: { wet: false, lit: true } }),
    4: () => Object.assign(shapes, { cell: { x: -(2 ** 31), y: 0, z: 7 }, flat: { x: 1.5, y: 9, z: -99 } }),
    5: () => Object.assign(shapes, { exact: { x: 0.1, y: -1e300 }, heading: { x: 0, y: 0.6, z: 0, w: 0.8 } }),
    6: () => Object.assign(holdings, { data: Uint8Array.of(0, 255), friend: leaver, goal: { x: 4, y: -4 } }),
    7: () => holdings.items = ["rope", "lamp", "flint", "bread"].map((name, count) => ({ name, count })),
    8: () => holdings.items = [...holdings.items.slice(1), { name: "key", count: 1 }],
    9: () => holdings.items = holdings.items.map((item) => item.name === "flint" ? { ...item, count: 500 } : item),
    14: () => holdings.items = [{ ...holdings.items[1], count: 501 }, { name: "new", count: 2 }, holdings.items[0]],
    28: () => holdings.items = [],
    10: () => Object.assign(holdings, { scores: { red: 10, blue: -20 }, pings: [1, 1] }),
    11: () => Object.assign(holdings, { scores: { red: 11, blue: -20 }, goal: null }),
    12: () => world.add(walker, Marked(), Hand({ tell: 9 })),
    13: () => world.remove(walker, Nameplate),
    19: () => world.snap(walker),
    15: () => world.add(leaver, at(900)),
    16: () => world.despawn(victim),
    26: () => world.add(leaver, at(1)),
    27: () => world.get(star, Hand).tell = 40,
    50: () => shapes.cell.y = 3,
  };
  beats[tick]?.();
}

/** The golden game's server, which plays a fixed script. */
export function goldenServer(): ServerOptions {
  const cast: Entity[] = [];
  return {
    systems: [system("script", (world) => script(world, cast))],
    onJoin: (world) => world.spawn(Transform(), Hand({ card: 52, tell: 1 })),
    handlers: [
      onMessage(Say, (world, _, said) => broadcast(world, Say, said)),
      onRequest(Buy, (_, __, { item }) => {
        if (item === "crown") throw new RequestError("not for sale");
        return { price: 300 };
      }),
    ],
  };
}

/** A line of the transcript. Bytes are in hex, and references are NetworkIds. */
export type GoldenLine = { client?: string; server?: string } & Record<string, unknown>;

/**
 * Plays the script to one real client, and returns all that crossed its socket, with its view now and then. Given
 * `recorded` messages, the client gets those in place of the server's.
 */
export async function playGolden(
  { isFirstRelease = false, recorded = undefined as Uint8Array[] | undefined } = {},
): Promise<GoldenLine[]> {
  const harness = await startHarness(game, goldenServer());
  const { hash, declarations } = schemaOf(game);
  const lines: GoldenLine[] = [{ schemaHash: hash, declarations }];
  const { wire, connecting } = harness.dial({ name: "Ada", delayMs: 20, isFirstRelease });
  // The recordings' timing rests on a gateway that held what it was sent for 3 ms.
  const held: Uint8Array[] = [];
  wire.up = (bytes) => {
    lines.push({ client: bytes.toHex() });
    if (held.push(bytes) === 1) harness.clock.after(3, () => held.splice(0).forEach(wire.inject));
    return undefined;
  };
  wire.down = (ours) => {
    const bytes = recorded?.shift() ?? ours;
    lines.push({ server: bytes.toHex() });
    return bytes;
  };
  const client = await harness.until(connecting);
  const { confirmed: view } = client;
  const idOf = (entity: Entity) => view.get(entity, NetworkId).id as Entity;
  const describe = (entity: Entity) =>
    Object.fromEntries(
      game.components.filter((type) => view.has(entity, type)).map((type) => {
        const values = view.read<Fields>(entity, type);
        for (const { type: fieldType, place } of definitionOf(type).layout.fields) {
          const key = place.path.split(".")[1];
          if ("mapEntities" in fieldType && fieldType.mapEntities) {
            values[key] = fieldType.mapEntities(values[key], idOf);
          }
        }
        return [type.name, values];
      }),
    );
  client.onMessage(Say, ({ text, about }) => lines.push({ heard: { text, about: about && idOf(about) } }));

  while (view.tick < TICKS) {
    if (view.tick === 5) client.input.set({ move: -1, fire: true, aim: client.entity });
    if (view.tick === 6) client.input.emit("orders", 7);
    if (view.tick === 20) client.input.set({ move: 0, fire: false });
    if (view.tick === 22) client.predict([...view.query(Numbers)][0]);
    if (view.tick === 8) client.send(Say, { text: "hello", about: client.entity });
    for (const item of view.tick === 18 ? ["rope", "crown"] as const : []) {
      client.request(Buy, { item }).then(
        (reply) => lines.push({ reply }),
        ({ code, message }) => lines.push({ code, message }),
      );
    }
    if (view.tick === 34) harness.world.resource(Players).get(1)!.viewer.despawnAll();
    await harness.tick();
    if (![1, 2, 5, 9, 10, 13, 17, 27, 35, TICKS].includes(view.tick)) continue;
    lines.push({
      tick: view.tick,
      view: Object.fromEntries([...view.query()].map((entity) => [idOf(entity), describe(entity)])),
    });
  }
  await harness.until(client.close());
  const { checks, mismatches, resyncs } = client.stats;
  lines.push({ checks, mismatches, resyncs });
  return lines;
}
