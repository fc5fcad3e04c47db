import type { Metrics } from "../shared/service/metrics.ts";
import type { LeasedWorld } from "./cluster/leased_world.ts";
import type { LeasedWorlds } from "./cluster/leased_worlds.ts";
import type { WorldObserver } from "./world/hosted_world.ts";
import type { SimStats } from "./world/sim_stats.ts";

/** Gives a sim's figures to its metrics. As an observer of each world, it adds up the time in each system. */
export class SimMetrics implements WorldObserver {
  readonly noteTick: (ms: number) => void;
  readonly #systemSeconds = new Map<string, number>();

  constructor(metrics: Metrics, stats: SimStats, worlds: Pick<LeasedWorlds, "held" | "broken">) {
    const { held } = worlds;
    const total = (count: (leased: LeasedWorld) => number) => (): number =>
      held.values().reduce((sum, leased) => sum + count(leased), 0);
    this.noteTick = metrics.histogram("tick_seconds", "One tick of all the sim's worlds");
    metrics.counter(
      "system_seconds_total",
      "Time in each system",
      () => ({ label: "system", values: this.#systemSeconds }),
    );
    metrics.gauge("worlds", "Worlds that the sim holds", () => held.size);
    metrics.gauge(
      "broken_worlds",
      "Worlds that it could not start in the last 10 s",
      () => worlds.broken.length,
    );
    metrics.gauge(
      "checkpoint_age_seconds",
      "The most play that a crash would lose of one world",
      () => held.values().reduce((most, { checkpointer }) => Math.max(most, checkpointer.ageSeconds), 0),
    );
    metrics.gauge("entities", "Entities in them", total(({ host }) => host.world.storage.entities.size));
    metrics.gauge("viewers", "Players in them, connected or not", total(({ roster }) => roster.sessions.size));
    metrics.counter("late_inputs_total", "Inputs that came after their frames", () => stats.lateInputs);
    metrics.counter("resyncs_total", "Full syncs that clients asked for, or were paused for", () => stats.resyncs);
    metrics.counter("handoffs_total", "Entities that its regions have given to others", () => stats.handOffs);
    metrics.counter("checkpoint_bytes_total", "Bytes of the checkpoints that were saved", () => stats.checkpointBytes);
  }

  afterSystem(name: string, ms: number): void {
    this.#systemSeconds.set(name, (this.#systemSeconds.get(name) ?? 0) + ms / 1000);
  }
}
