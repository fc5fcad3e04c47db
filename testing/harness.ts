import type { Client } from "../client/client.ts";
import { connect, type ConnectOptions } from "../client/connect.ts";
import { InMemoryAdapter } from "../client/network/in_memory_adapter.ts";
import type { NetworkAdapter } from "../client/network/network_adapter.ts";
import { NetworkConditioner, type NetworkConditions } from "../client/network/network_conditioner.ts";
import type { Fields } from "../proto/fields/field.ts";
import type { Clock } from "../shared/clock.ts";
import type { Entity } from "../shared/ecs/entity.ts";
import { NetworkId } from "../shared/ecs/network_id.ts";
import type { World } from "../shared/ecs/world.ts";
import type { Game } from "../shared/game.ts";
import { RequestError } from "../shared/messages/message.ts";
import { seededRandom } from "../shared/random.ts";
import { InProcessBus } from "../shared/service/bus/in_process_bus.ts";
import { LEASE_MS } from "../shared/service/bus/registry.ts";
import type { Backend } from "../sim/api/backend.ts";
import { wholeNumberFrom } from "../sim/api/option_checks.ts";
import type { Player } from "../sim/api/player.ts";
import type { Server } from "../sim/api/server.ts";
import type { StoreDriver } from "../sim/api/store.ts";
import { BeforeJoinTimeout } from "../sim/cluster/joins.ts";
import type { HostedWorld } from "../sim/world/hosted_world.ts";
import { MemoryDriver, realStores } from "../stores/memory_driver.ts";
import type { LocalServerOptions } from "./local_server.ts";
import { type Rig, startRig } from "./rig.ts";
import { VirtualClock } from "./virtual_clock.ts";
import { AwaitGuard, REAL_WAIT_HINT } from "./virtual_time_hints.ts";

/** For a gateway to find a world's new sim, and for the slowest likely client to be back in. */
const RETURN_SECONDS = 2;
const GREETING_SECONDS = 0.3;

/** What `startHarness` takes. */
export interface HarnessOptions extends Omit<LocalServerOptions, "clock"> {
  /** How many sims share the worlds. Default 1. */
  readonly sims?: number;
  /** In place of the store of the server's `saves`. By default, a new one in memory stands in for SQLite and Postgres. */
  readonly store?: StoreDriver;
}

/** What `Harness.join` takes. `auth` is taken as the user's id, and `interpolation` is off unless asked for. */
export interface JoinOptions extends Omit<ConnectOptions, "clock" | "random"> {
  /** Default: no delay at all. */
  readonly network?: NetworkConditions;
  /** Those of the user's token. `auth` must name the user. */
  readonly claims?: Readonly<Record<string, unknown>>;
}

/** One player of a `Harness`, from both ends. */
export interface TestPlayer<Input extends Fields = Fields> {
  readonly client: Client<Input>;
  /** As the sim has it now, in whichever world. */
  readonly player: Player;
  /** To change the conditions, or to break the connection. */
  readonly network: NetworkConditioner;
  /** What one of the sim's entities is in the client's view, if it is there. With regions, give its handle in the player's. */
  replica(entity: Entity): Entity | undefined;
}

/** A real sim and real clients in one process. Time passes only when asked to, and a test runs the same each time. */
export interface Harness<Input extends Fields = Fields> {
  /** Give it to code that waits, such as a stand-in for a database. */
  readonly clock: Clock;
  /** As `onBoot` is given it. What it returns needs time to pass: give that to `until`. */
  readonly backend: Backend;
  /** Ticks until the game's routes have answered a request, at a path such as `/api/login`. */
  fetch(path: string, init?: RequestInit): Promise<Response>;
  /** A world by name. Default: the server's first. Of one that has regions, it is the first of those. */
  world(name?: string): World;
  /** All the regions of a world, row by row. One whose sim is down is left out. */
  regions(name?: string): World[];
  /** Ticks until the player is in. Rejects with a `ConnectError` if it is refused. */
  join(options?: JoinOptions): Promise<TestPlayer<Input>>;
  /** Rejects if the sim has logged a warning or an error, as for a system that threw. */
  tick(count?: number): Promise<void>;
  /** Ticks until a promise settles, or a condition holds, and rejects after `mostTicks` (default 2,000). */
  until<Result>(awaited: Promise<Result> | (() => Result), mostTicks?: number): Promise<Result>;
  /**
   * Kills the sim that has a world (default: the server's first), and starts another. Ticks until its worlds are back
   * at their last checkpoints, and their players have had time to return.
   */
  crash(world?: string): Promise<void>;
  /** Replaces every sim with one of this server, as a release or a rollback does, and ticks likewise. Later joins use its game. */
  upgrade(server: Server): Promise<void>;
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
  const standIn = new MemoryDriver();
  const storeFor = ({ saves }: Server): StoreDriver | undefined =>
    options.store ?? (saves && realStores.has(saves.store) ? standIn : undefined);
  const rig = await startRig(
    server,
    { clock, bus: new InProcessBus(clock), log, storeFor },
    options,
    1,
    wholeNumberFrom(1, "sims", options.sims ?? 1),
  );
  const stepper = await startStepper(clock, game.tickRate, () => {
    if (faults.length > 0) throw faults.splice(0)[0];
  });
  const random = seededRandom(options.seed ?? 1);
  const awaits = new AwaitGuard();
  const isAnswering = (): boolean => rig.worlds.values().some(({ messages }) => messages.isAnswering);
  const until: Harness["until"] = (awaited, mostTicks) =>
    awaits.whileTicking(() => stepper.until(awaited, mostTicks)).catch((error) => {
      if (error instanceof RequestError && error.code === "timeout" && isAnswering()) {
        error.message += `. ${REAL_WAIT_HINT}`;
      }
      throw error;
    });
  const tick: Harness["tick"] = (count) => awaits.whileTicking(() => stepper.tick(count));
  const pass = (seconds: number): Promise<void> => tick(Math.ceil(seconds * game.tickRate));
  // A region waits for the first one's first checkpoint, and then greets the others.
  if (server.worlds.all.some(({ grid }) => grid)) {
    await until(() => server.worlds.fixed.every((name) => rig.worlds.has(name)));
    await pass(GREETING_SECONDS);
  }
  return {
    tick,
    until,
    async crash(name) {
      const host = rig.host(name);
      rig.killSim(rig.sims.find(({ worlds }) => worlds.has(host.name))!);
      await rig.addSim();
      await pass(LEASE_MS / 1000 + RETURN_SECONDS);
    },
    async upgrade(next) {
      const [old, { version }] = [rig.sims, rig.server];
      [rig.server, game] = [next, next.game as Game<Input>];
      for (const _ of old) await rig.addSim(version);
      await until(Promise.all(old.map((sim) => sim.stop())), Infinity);
      for (const sim of old) rig.killSim(sim);
      await pass(RETURN_SECONDS);
    },
    clock,
    get backend() {
      return rig.sims.at(-1)!.backend;
    },
    fetch: (path, init) => until(rig.fetch(path, init)),
    world: (name) => rig.host(name).world,
    regions: (name) => rig.partsOf(name).map(({ world }) => world),
    async join({ network: conditions, claims, ...settings } = {}) {
      if (claims !== undefined) {
        if (typeof settings.auth !== "string") throw new TypeError("With claims, give join the user's id as auth");
        settings.auth = rig.tokenFor(settings.auth, claims);
      }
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
  const findHost = (): HostedWorld | undefined =>
    rig.partsOf(client.world).find(({ roster }) => roster.sessions.has(client.playerId));
  let player = findHost()?.roster.sessions.get(client.playerId)!;
  if (player) onPlayer?.(player);
  return {
    client,
    get player() {
      const latest = findHost()?.roster.sessions.get(client.playerId) ?? player;
      if (latest !== player) onPlayer?.(latest);
      return player = latest;
    },
    replica(entity) {
      const id = (findHost() ?? rig.host(client.world)).world.tryGet(entity, NetworkId)?.id;
      return [...client.view.query(NetworkId)].find((other) => client.view.get(other, NetworkId).id === id);
    },
  };
}
