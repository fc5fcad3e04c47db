import type { ServerOptions } from "sightline/server";
import { checksumOf } from "sightline/snapshots";
import { concatenate } from "../../base/arrays.ts";
import { seededRandom } from "../../shared/random.ts";
import { startHarness } from "./harness.ts";
import { game, options, Pray, Rename, Weather } from "./village_server.ts";

/** Has players do everything, over a bad network. Returns the replay, and the world's checksum at each tick. */
export async function recordVillage(seed: number, ticks: number, changes: Partial<ServerOptions> = {}) {
  const random = seededRandom(seed);
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  const [records, checksums] = [[] as Uint8Array[], [] as number[]];
  let started = false;
  const harness = await startHarness(game, { ...options, graceSeconds: 1, ...changes }, 1, (bytes) => {
    records.push(bytes);
    if (started) checksums[harness.world.tick] = checksumOf(harness.world);
  });
  started = true;
  const seats: Pick<Awaited<ReturnType<typeof harness.join>>, "client" | "wire">[] = [];
  const dial = () => {
    const { wire, connecting } = harness.dial({
      name: `p${harness.world.tick}`,
      interpolation: true,
      reconnectSeconds: harness.world.tick % 2 * 60,
      random,
      network: { roundTripMs: 90, jitterMs: 25, loss: 0.01 },
    });
    connecting.then((client) => {
      const seat = { client, wire };
      if (random() < 0.5) client.onRequest(Pray, () => ({ heard: true }));
      seats.push(seat);
      client.closed.then(() => seats.splice(seats.indexOf(seat), 1));
    }, () => {});
  };
  const actions: ((seat: (typeof seats)[number]) => unknown)[] = [
    ({ client }) => client.input.set({ move: pick([-1, 0, 1]), look: random() < 0.5 }),
    ({ client }) =>
      client.input.emit("calls", pick(["hello", "hello", "ask me", "ask me", random() < 0.2 ? "kick me" : "hi"])),
    ({ client }) => client.send(Rename, { who: pick([...client.view.query()]), name: `n${client.view.tick}` }),
    ({ client }) => client.request(Pray, { gold: 2n ** 60n }).catch(() => {}),
    ({ client }) => random() < 0.2 && client.requestViewRadius(pick([1, 64])),
    () => harness.world.emit(Weather, { rain: random() }),
    () => seats.length < 4 && dial(),
    ({ wire }) => random() < 0.1 && wire.cut(),
    ({ wire }) => random() < 0.05 && (wire.down = () => undefined),
  ];
  harness.bus.copies = () => random() < 0.02 ? 0 : 1;
  for (let tick = 0; tick < ticks; tick++) {
    if (seats.length > 0) pick(actions)(pick(seats));
    else if (tick % 10 === 0) dial();
    await harness.tick();
  }
  return { records, bytes: concatenate(...records), checksums, world: harness.world };
}
