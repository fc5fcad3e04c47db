import type { Server } from "sightline/server";
import { openEntry } from "../../proto/bus_entry.ts";
import type { Fleet, GatewayProcess, SimProcess } from "../support/fleet.ts";

/** Everything that can go wrong with a fleet. Each fault heals by itself within 6 s. `mode` is what the registry may do. */
export function faultsOf(
  fleet: Omit<Fleet, "game" | "dial" | "join">,
  mode: "keeps" | "empties" | "goes back",
  nextServer: () => Server,
) {
  let server = fleet.server;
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
    later(() => (isSim ? fleet.addSim(server) : fleet.addGateway()).catch(() => replace(isSim)), 3);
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
  faults["a release"] = () => (server = nextServer(), faults["drain sim"]());
  faults["a sim whose entries lag"] = onSome(sims, (process) => {
    // Ever more slowly and with no gap, so that they go on arriving after it has been replaced.
    const startMs = clock.now();
    const delaysOf = (
      _stream: string,
      entry: Uint8Array,
    ) => [openEntry(entry).writerId === process.id ? 1 + clock.now() - startMs : 1];
    fleet.delaysOf = delaysOf;
    ending.add(process);
    clock.after(2800, () => {
      if (fleet.delaysOf === delaysOf) fleet.delaysOf = () => [1];
      ofProcesses.kill(process);
    });
  });
  if (mode === "empties") {
    fleet.shareBus();
    // Not beside a sim that was cut off: nothing is then left to say which of two sims had a world last.
    faults["an empty restart"] = () => {
      if (clock.now() - lastCutMs < 12_000) return "skipped";
      const end = fleet.outage({ empties: true });
      clock.after(50 + random() * 900, end);
    };
    faults["a flush"] = () => {
      if (clock.now() - lastCutMs < 12_000) return "skipped";
      fleet.flush();
    };
  }
  if (mode === "goes back") {
    // Someone must be left to remember the moves, and be heard when asked.
    ending.add(sims[0]);
    delete faults["a bad bus"];
    delete faults["a sim whose entries lag"];
    const snapshots: (typeof fleet.hub.registry.records)[] = [];
    for (let ms = 0; ms < 15_000; ms += 5000) {
      clock.after(ms, () => snapshots.push(structuredClone(fleet.hub.registry.records)));
    }
    faults["a restart from a snapshot"] = () => {
      if (clock.now() - lastCutMs < 12_000 || snapshots.length === 0) return "skipped";
      clock.after(50 + random() * 900, fleet.outage({ restores: structuredClone(snapshots.at(-1)) }));
    };
  }
  return faults;
}
