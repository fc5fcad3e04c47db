import type { Fleet, GatewayProcess, SimProcess } from "../support/fleet.ts";

/** Everything that can go wrong with a fleet. Each fault heals by itself within 6 s. */
export function faultsOf(fleet: Omit<Fleet, "game" | "dial" | "join">, emptiesRegistry: boolean) {
  const { clock, random, sims, gateways } = fleet;
  const later = (action: () => unknown, mostSeconds = 5) => clock.after(random() * mostSeconds * 1000, action);
  const onSome =
    (list: readonly (SimProcess | GatewayProcess)[], fault: (process: (typeof list)[number]) => void) => () => {
      const process = list[Math.floor(random() * list.length)];
      if (process && !ending.has(process)) fault(process);
      return process?.id;
    };
  const ending = new Set<unknown>();
  // One that cannot reach the bus as it starts gives up, and is started again.
  const replace = (isSim: boolean): unknown =>
    later(() => (isSim ? fleet.addSim() : fleet.addGateway()).catch(() => replace(isSim)), 3);
  let lastCutMs = -Infinity;

  const ofProcesses = {
    kill: (process: SimProcess | GatewayProcess) => (process.kill(), replace("sim" in process)),
    drain: (
      process: SimProcess | GatewayProcess,
    ) => (ending.add(process), fleet.drain(process), replace("sim" in process)),
    freeze: (process: SimProcess | GatewayProcess) => (process.freeze(), later(() => process.wake(), 6)),
    "cut off": (process: SimProcess | GatewayProcess) => (lastCutMs = clock.now(), later(process.cutOff())),
  };
  const faults: Record<string, () => unknown> = {
    "an outage": () => void later(fleet.outage()),
    "a bad bus"() {
      const [loss, repeats, mostDelayMs] = [random() * 0.5, random() * 0.3, random() ** 3 * 1500];
      const delayMs = () => 1 + (random() < 0.2 ? random() * mostDelayMs : 0);
      fleet.delaysOf = () => random() < loss ? [] : random() < repeats ? [delayMs(), delayMs()] : [delayMs()];
      fleet.registryDelayMs = () => Math.min(delayMs(), 450);
      later(() => Object.assign(fleet, { delaysOf: () => [1], registryDelayMs: () => 1 }));
    },
  };
  for (const [name, fault] of Object.entries(ofProcesses)) {
    faults[`${name} sim`] = onSome(sims, fault);
    faults[`${name} gateway`] = onSome(gateways, fault);
  }
  if (emptiesRegistry) {
    // Not beside a sim that was cut off: nothing is then left to say which of two sims had a world last.
    faults["an empty restart"] = () => {
      if (clock.now() - lastCutMs < 12_000) return "skipped";
      const end = fleet.outage({ empties: true });
      clock.after(50 + random() * 900, end);
    };
  }
  return faults;
}
