import assert from "node:assert/strict";
import { RequestError } from "sightline";
import { memoryStore } from "sightline/stores";
import { delay, every } from "../../shared/clock.ts";
import { CountChest, game, Gift } from "../support/economy/game.ts";
import { economyServer } from "../support/economy/server.ts";
import { Traders } from "../support/economy/traders.ts";
import { Fleet } from "../support/fleet.ts";
import { faultsOf } from "./faults.ts";
import { EXPECTED_LOG } from "./simulate.ts";

const FAULTY_SECONDS = 15;

const OF_OUTAGES =
  /the store is away|not reaching the store|the store lacks this world's last saves|a move was called off|a later version saved this user/;
const OF_LOST_DATA =
  /the store has other saves of some users|does not match the store|a user's last world will not start/;

/** Plays one seed of traders, with faults, and throws if a promise is broken. Returns their figures. */
export async function simulateEconomy(seed: number, say = (_line: string) => {}, hasRegions = false) {
  let version = 0;
  const secondLogin = seed % 4 === 0 ? "refuse" : "takeOver";
  const nextServer = () => economyServer({ store: memoryStore(), secondLogin }, { version: version++ }, hasRegions);
  const fleet = new Fleet(game, nextServer(), seed), { random, clock, store } = fleet;
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  for (let i = pick([1, 2, 3]); i > 0; i--) await fleet.until(fleet.addSim());
  for (let i = pick([1, 2]); i > 0; i--) await fleet.addGateway();
  // So that every backup of the store has the vault. A world that the store lacks altogether is kept as it is.
  await fleet.wait(hasRegions ? 2 : 0.5);
  const traders = new Traders({
    ...{ clock, random },
    connect: (auth, world) => fleet.dial({ auth, world, delayMs: 5 + random() * 60 }).connecting,
    give(user, item) {
      const process = pick(fleet.sims.filter(({ state }) => state === "running"));
      const granted = process?.sim.backend.grant(user, item, Gift, { item }).then(() => true, () => false);
      return Promise.race([granted ?? false, delay(clock, 8000).then(() => false)]);
    },
  }, pick([4, 6, 10]));

  const mode = pick(["keeps", "keeps", "empties", "goes back", "store goes back"] as const), breaches: string[] = [];
  // While the store is away, users cross on the strength of a checkpoint, and their regions then commit in any order.
  const storeFails = !hasRegions || (mode === "keeps" && seed % 2 === 0) || mode === "store goes back";
  if (!hasRegions || !storeFails) {
    store.onWrite = () => void traders.audit(store.driver).then(({ duplicated }) => breaches.push(...duplicated));
  }
  const stopCounting = every(clock, 50, () => {
    // A sim that has lost its lease may not know that yet, and runs nothing.
    const { records } = fleet.hub.registry;
    const users = fleet.sims.flatMap(({ id, sim }) =>
      [...sim.worlds].filter(([name]) => records.get(`${game.name}:${name}`)?.holder === id)
        .flatMap(([, { roster }]) => [...roster.sessions.values()].filter(({ connection }) => connection))
    ).map(({ user }) => user);
    if (mode === "keeps" && new Set(users).size < users.length) breaches.push(`a user plays twice: ${users.sort()}`);
  });

  const playing = traders.play();
  const faults = Object.entries({
    ...faultsOf(fleet, mode === "store goes back" ? "keeps" : mode, nextServer),
    ...storeFails && storeFaultsOf(fleet, mode === "store goes back" ? traders : undefined),
  });
  let faultCount = 0;
  for (let step = 0, faultChance = 0.02 + random() * 0.08; step < FAULTY_SECONDS * 10; step++) {
    if (random() < faultChance) {
      const [name, inject] = pick(faults);
      say(`${(clock.now() / 1000).toFixed(3)} ${name} ${inject() ?? ""}`);
      faultCount++;
    }
    await fleet.wait(0.1);
  }
  await fleet.wait(7);
  traders.isOver = true;
  await fleet.until(playing);
  stopCounting();

  // Everyone can still log in. After that the store alone must have it all, so Redis and every sim are done away with.
  const last = nextServer();
  await fleet.until(fleet.addSim(last));
  await fleet.until(Promise.all(fleet.sims.slice(0, -1).map((process) => fleet.drain(process))));
  await fleet.wait(3);
  await fleet.until(Promise.all(traders.users.map(async (auth) => (await fleet.dial({ auth }).connecting).close())));
  for (const process of [...fleet.sims]) process.kill();
  fleet.flush();
  const { sim } = await fleet.until(fleet.addSim(last));
  const chest = await fleet.until(sim.backend.call("vault", CountChest));
  const { duplicated, lost, undone } = await traders.audit(store.driver, chest);
  for (const line of fleet.log.lines) say(JSON.stringify(line));

  const isExpected = (message: string) =>
    EXPECTED_LOG.test(message) || OF_OUTAGES.test(message) || (mode !== "keeps" && OF_LOST_DATA.test(message));
  const unexpected = fleet.log.lines.filter(({ message, err }) =>
    !isExpected(`${message}`) && !(err instanceof RequestError)
  );
  assert.deepEqual(
    { mode, breaches, duplicated, lost, undone: undone + traders.figures.undone, unexpected },
    { mode, breaches: [], duplicated: [], lost: [], undone: 0, unexpected: [] },
  );
  const evictions = fleet.log.lines.filter(({ message }) => OF_LOST_DATA.test(`${message}`)).length;
  return { ...traders.figures, faults: faultCount, evictions };
}

/** Each heals within 6 s, but a call that was held up may come later still. With `traders`, it may go back too. */
function storeFaultsOf({ clock, random, store, sims }: Omit<Fleet, "game" | "dial" | "join">, traders?: Traders) {
  const { delayMs, fails } = store;
  const forAWhile = (fault: Partial<Pick<typeof store, "delayMs" | "fails">>) => {
    Object.assign(store, fault);
    clock.after(random() * 6000, () => Object.assign(store, { delayMs, fails }));
  };
  const faults: Record<string, () => unknown> = {
    "the store is down": () => forAWhile({ fails: () => true }),
    "the store's answers are lost": () => forAWhile({ fails: (way) => way === "back" && random() < 0.5 }),
    "the store is silent": () => forAWhile({ delayMs: () => random() < 0.5 ? Infinity : 2 }),
    "the store is slow": () => forAWhile({ delayMs: () => random() ** 3 * 8000 }),
    "a sim cannot reach the store"() {
      const cutOff = sims[Math.floor(random() * sims.length)];
      forAWhile({ fails: (_, process) => process === cutOff });
    },
  };
  if (traders === undefined) return faults;
  let backup = new Map(store.driver.rows);
  for (let ms = 3000; ms < 12_000; ms += 3000) clock.after(ms, () => backup = new Map(store.driver.rows));
  faults["the store goes back"] = faults["the store goes back again"] = () => {
    store.driver.rows = new Map(backup);
    // An answer from before may still be on its way.
    for (let ms = 0; ms <= 6000; ms += 100) clock.after(ms, () => traders.forgetPromises());
  };
  return faults;
}
