import { connect } from "sightline/client";
import { game } from "../../examples/arena/game.ts";
import { seededRandom } from "../../shared/random.ts";

/** Plays the arena without drawing it, and notes when each tick is confirmed. */
async function play(gateway: string) {
  const client = await connect(gateway, game, { interpolation: false });
  const arrivals: [tick: number, ms: number, transport: string][] = [];
  client.onTick((tick) => arrivals.push([tick, performance.timeOrigin + performance.now(), client.stats.transport]));
  const random = seededRandom(1), axis = () => Math.round(2 * random() - 1);
  setInterval(() => client.input.set({ move: { x: axis(), y: axis() }, aim: 6 * random() - 3 }), 200);
  client.requestViewRadius(96);
  return { client, arrivals };
}

Object.assign(globalThis, { play });
