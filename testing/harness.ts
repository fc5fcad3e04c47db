import type { Client } from "../client/client.ts";
import { connect, type ConnectOptions } from "../client/connect.ts";
import { InMemoryAdapter } from "../client/network/in_memory_adapter.ts";
import type { NetworkAdapter } from "../client/network/network_adapter.ts";
import { NetworkConditioner, type NetworkConditions } from "../client/network/network_conditioner.ts";
import type { Fields } from "../proto/fields/field.ts";
import { InProcessBus } from "../shared/bus/in_process_bus.ts";
import type { Clock } from "../shared/clock.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import { NetworkId } from "../shared/ecs/network_id.ts";
import type { World } from "../shared/ecs/world.ts";
import type { Game } from "../shared/game.ts";
import { RequestError } from "../shared/messages/message.ts";
import { seededRandom } from "../shared/random.ts";
import { BeforeJoinTimeout } from "../sim/hosting/reception.ts";
import type { Player } from "../sim/player.ts";
import type { Server } from "../sim/server.ts";
import type { LocalServerOptions } from "./local_server.ts";
import { type Rig, startRig } from "./rig.ts";
import { VirtualClock } from "./virtual_clock.ts";
import { AwaitGuard, REAL_WAIT_HINT } from "./virtual_time_hints.ts";

/** What `startHarness` takes. */
export type HarnessOptions = Omit<LocalServerOptions, "clock">;

/** What `Harness.join` takes. `auth` is taken as the user's id, and `interpolation` is off unless asked for. */
export interface JoinOptions extends Omit<ConnectOptions, "clock" | "random"> {
  /** Default: no delay at all. */
  readonly network?: NetworkConditions;
}

/** One player of a `Harness`, from both ends. */
export interface TestPlayer<Input extends Fields = Fields> {
  readonly client: Client<Input>;
  /** As the sim has it now, in whichever world. */
  readonly player: Player;
  /** To change the conditions, or to break the connection. */
  readonly network: NetworkConditioner;
  /** What one of the sim's entities is in the client's view, if it is there. */
  replica(entity: Entity): Entity | undefined;
}

/** A real sim and real clients in one process. Time passes only when asked to, and a test runs the same each time. */
export interface Harness<Input extends Fields = Fields> {
  /** Give it to code that waits, such as a stand-in for a database. */
  readonly clock: Clock;
  /** A world by name. Default: the server's first. */
  world(name?: string): World;
  /** Ticks until the player is in. Rejects with a `ConnectError` if it is refused. */
  join(options?: JoinOptions): Promise<TestPlayer<Input>>;
  /** Rejects if the sim has logged a warning or an error, as for a system that threw. */
  tick(count?: number): Promise<void>;
  /** Ticks until a promise settles, or a condition holds, and rejects after `mostTicks` (default 2,000). */
  until<Result>(awaited: Promise<Result> | (() => Result), mostTicks?: number): Promise<Result>;
}

/** Starts a game's server on a virtual clock. It holds no socket or timer, so it needs no stopping. */
export async function startHarness<Input extends Fields>(
  game: Game<Input>,
  server: Server,
  options: HarnessOptions = {},
): Promise<Harness<Input>> {
  const [clock, faults] = [new VirtualClock(), [] as Error[]];
  const note = ({ err: cause, ...fields }: { err?: unknown }, message: string): void => {
    const hint = cause instanceof BeforeJoinTimeout ? `. ${REAL_WAIT_HINT}` : "";
    faults.push(
      new Error(`In the sim, ${message}${cause ? `: ${cause}` : ""} ${JSON.stringify(fields)}${hint}`, { cause }),
    );
  };
  const log = { info() {}, warn: note, error: note };
  const rig = await startRig(server, { clock, bus: new InProcessBus(clock), log }, options);
  const stepper = await startStepper(clock, game.tickRate, () => {
    if (faults.length > 0) throw faults.splice(0)[0];
  });
  const random = seededRandom(options.seed ?? 1);
  const awaits = new AwaitGuard();
  const isAnswering = (): boolean =>
    rig.sim.worlds.values().some(({ post }) =>
      post.mailboxes.values().some(({ requests }) => requests.answering.size > 0)
    );
  const until: Harness["until"] = (awaited, mostTicks) =>
    awaits.whileTicking(() => stepper.until(awaited, mostTicks)).catch((error) => {
      if (error instanceof RequestError && error.code === "timeout" && isAnswering()) {
        error.message += `. ${REAL_WAIT_HINT}`;
      }
      throw error;
    });
  return {
    tick: (count) => awaits.whileTicking(() => stepper.tick(count)),
    until,
    clock,
    world: (name) => rig.host(name).world,
    async join({ network: conditions, ...settings } = {}) {
      const inner: NetworkAdapter = new InMemoryAdapter(rig.gateways[0], clock);
      const network = new NetworkConditioner(inner, { ...conditions, clock, seed: Math.floor(random() * 2 ** 31) });
      const client = await until(connect(network, game, { interpolation: false, ...settings, clock, random }));
      awaits.guardClient(client as Client<Fields>);
      const ends = bothEnds(rig, client, (player) => {
        const request = player.request.bind(player);
        player.request = (...args) => awaits.guard(request(...args));
      });
      return Object.assign(ends, { network });
    },
  };
}

/** Leaves the clock halfway between two ticks, where a test acts. `check` runs after each step. */
export async function startStepper(
  clock: VirtualClock,
  tickRate: number,
  check: () => void,
): Promise<Pick<Harness, "tick" | "until">> {
  const periodMs = 1000 / tickRate;
  await clock.advance(periodMs / 2);
  const tick = (count = 1): Promise<void> => clock.advance(count * periodMs).then(check);
  return {
    tick,
    async until(awaited, mostTicks = 2000) {
      let isSettled = false;
      if (typeof awaited !== "function") awaited.then(() => isSettled = true, () => isSettled = true);
      for (let ticks = 0;; ticks++) {
        const result = typeof awaited === "function" && awaited();
        if (result) return result;
        if (isSettled) return await (awaited as Promise<never>);
        if (ticks === mostTicks) throw new Error(`Still waiting after ${mostTicks} ticks. ${REAL_WAIT_HINT}`);
        await tick();
      }
    },
  };
}

/** `onPlayer` is given each `Player` that the client comes to be, as it is first asked for. */
export function bothEnds<Input extends Fields>(
  rig: Rig,
  client: Client<Input>,
  onPlayer?: (player: Player) => void,
): Omit<TestPlayer<Input>, "network"> {
  let player = rig.host(client.world).roster.sessions.get(client.playerId)!;
  if (player) onPlayer?.(player);
  return {
    client,
    get player() {
      const latest = rig.sim.worlds.get(client.world)?.roster.sessions.get(client.playerId) ?? player;
      if (latest !== player) onPlayer?.(latest);
      return player = latest;
    },
    replica(entity) {
      const id = rig.host(client.world).world.tryGet(entity, NetworkId)?.id;
      return [...client.view.query(NetworkId)].find((other) => client.view.get(other, NetworkId).id === id);
    },
  };
}
