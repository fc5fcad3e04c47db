import { connect } from "sightline/client";
import { playAtRandom } from "../../cli/load/bot.ts";
import { game } from "../../examples/arena/game.ts";
import { systemClock } from "../../shared/clock.ts";
import { seededRandom } from "../../shared/random.ts";

/** Plays the arena without drawing it, and notes when each tick is confirmed. */
async function play(gateway: string) {
  const client = await connect(gateway, game, { interpolation: false });
  const arrivals: [tick: number, ms: number, transport: string][] = [];
  client.onTick((tick) => arrivals.push([tick, performance.timeOrigin + performance.now(), client.stats.transport]));
  playAtRandom(game, systemClock, client, seededRandom(1));
  return { client, arrivals };
}

Object.assign(globalThis, { play });
