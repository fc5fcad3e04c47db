import {
  Audio,
  component,
  defineGame,
  type Entity,
  Nameplate,
  Owner,
  system,
  t,
  Transform,
  type World,
} from "sightline";
import type { Client } from "sightline/client";
import type { ServerOptions } from "sightline/server";
import type { Clock } from "../../shared/clock.ts";
import { type DialOptions, startHarness } from "./harness.ts";

export const SPEED = 5.3;
export const Gun = component("Gun", {
  ammo: t.uint8({ default: 200, sendTo: "owner" }),
  range: t.uint8({ default: 40 }),
  fired: t.uint16({ sendTo: "none" }),
});
export const Bullet = component("Bullet", { ticksLeft: t.uint8() });
export const Aiming = component("Aiming");
export const Coin = component("Coin");
export const Drift = component("Drift", { speed: t.float32() });
export const Heat = component("Heat", { level: t.float32({ step: 0.01, smoothing: "extrapolate" }) });

/** Walks along x, picks up ammunition, and fires a bullet, with a bang, for each press. */
export function shooterGame(tickRate = 30, sendRate = tickRate) {
  const act = system("act", (world: World): void => {
    for (const player of world.query(Transform, Gun, game.input)) {
      const [{ move, fire }, { position }, gun] = [
        world.get(player, game.input),
        world.get(player, Transform),
        world.get(player, Gun),
      ];
      position.x += move * SPEED * world.deltaSeconds;
      if (fire.down) world.add(player, Aiming());
      else world.remove(player, Aiming);
      for (let shots = fire.presses; shots > 0 && gun.ammo > 0; shots--) {
        gun.ammo--, gun.fired++;
        world.spawn(Transform({ position }), Bullet({ ticksLeft: gun.range }), Owner(world.read(player, Owner)));
        Audio.play(world, player, "bang");
      }
      for (const coin of world.query(Coin, Transform)) {
        if (Math.abs(world.get(coin, Transform).position.x - position.x) < 1 && world.despawn(coin)) gun.ammo++;
      }
    }
  });
  const fly = system("fly", (world) => {
    for (const bullet of world.query(Bullet, Transform)) {
      world.get(bullet, Transform).position.z += 0.31;
      if (world.get(bullet, Bullet).ticksLeft-- === 0) world.despawn(bullet);
    }
    for (const drifter of world.query(Drift, Transform)) {
      world.get(drifter, Transform).position.x += world.get(drifter, Drift).speed * world.deltaSeconds;
    }
  });
  const game = defineGame({
    name: "shooter",
    tickRate,
    sendRate,
    components: [Transform, Nameplate, Gun, Bullet, Aiming, Coin, Drift, Heat, Audio],
    input: {
      move: t.int8(),
      fire: t.press(),
      aim: t.vec2({ step: 1 / 64 }),
      orders: t.oneShots(t.uint8(), { maxLength: 4 }),
    },
    systems: [act, fly],
  });
  return game;
}

export type ShooterClient = Client<ReturnType<typeof shooterGame>["input"]["fields"]>;

/** Calls `client.update`, then `draw`, at a frame rate, until the result is called. */
export function drawFrames(clock: Clock, client: Pick<Client, "update">, draw = () => {}, framesPerSecond = 60) {
  const frame = () => {
    cancel = clock.after(1000 / framesPerSecond, frame);
    client.update();
    draw();
  };
  let cancel = clock.after(1000 / framesPerSecond, frame);
  return () => cancel();
}

export function xOf({ view }: Pick<Client, "view">, entity: Entity | undefined) {
  return view.get(entity!, Transform).position.x;
}

/** One player, by default 150 ms away, whose clocks have settled. */
export async function startShooter(
  { tickRate = 30, sendRate = tickRate, server = {} as Partial<ServerOptions>, ...dial }: DialOptions & {
    tickRate?: number;
    sendRate?: number;
    server?: Partial<ServerOptions>;
  } = {},
) {
  const harness = await startHarness(shooterGame(tickRate, sendRate), {
    viewRadius: 1000,
    onJoin: (world) => world.spawn(Transform(), Gun()),
    ...server,
  });
  const seat = await harness.join({ interpolation: true, network: { roundTripMs: 150 }, ...dial });
  const errors: Parameters<Parameters<Client["onPredictionError"]>[0]>[0][] = [];
  seat.client.onPredictionError((error) => errors.push(error));
  await harness.clock.advance(3000);
  return { ...harness, ...seat, errors, avatar: seat.player.entity! };
}

/** Holds up one direction of a wire, as TCP does, until the result is called. */
export function stall(wire: Awaited<ReturnType<typeof startShooter>>["wire"], direction: "up" | "down") {
  const held: Uint8Array[] = [];
  wire[direction] = (bytes) => void held.push(bytes);
  return () => {
    wire[direction] = (bytes) => bytes;
    held.forEach(direction === "up" ? wire.inject : wire.deliver);
  };
}
