import { Meter } from "../../proto/chain/meter.ts";
import type { HostedWorld, WorldObserver } from "../world/hosted_world.ts";
import type { WorldReport } from "./reports.ts";

/** It takes itself off once nobody has asked for this long. */
const LIFE_SECONDS = 3;
const REST = "(arrivals, masks, headers and messages)";

/** Times a world's systems and weighs its fields. A world has one only while it is being inspected. */
export class Profiler implements WorldObserver {
  figures: Pick<WorldReport, "systemMs" | "bytesPerSecond"> = { systemMs: {}, bytesPerSecond: {} };
  readonly #host: HostedWorld;
  readonly #systemMs = new Map<string, number>();
  readonly #fieldBits = new Map<string, number>();
  /** What the world had sent when this second began. */
  #earlierBytes: number;
  #ticks = 0;
  #ticksLeft = 0;

  private constructor(host: HostedWorld) {
    this.#host = host;
    this.#earlierBytes = host.traffic.sentBytes;
    host.observers.add(this);
    for (const channel of host.tracker.channels) {
      channel.encoder.meter = new Meter((chain, path, bits) =>
        this.#fieldBits.set(path, (this.#fieldBits.get(path) ?? 0) + bits * channel.followerCount(chain))
      );
    }
  }

  static keepOn(host: HostedWorld): Profiler {
    const profiler = [...host.observers].find((observer) => observer instanceof Profiler) ?? new Profiler(host);
    profiler.#ticksLeft = LIFE_SECONDS * host.server.game.tickRate;
    return profiler;
  }

  afterSystem(name: string, ms: number): void {
    this.#systemMs.set(name, (this.#systemMs.get(name) ?? 0) + ms);
  }

  afterTick(): void {
    const host = this.#host;
    if (++this.#ticks >= host.server.game.tickRate) this.#sumUp();
    if (--this.#ticksLeft > 0) return;
    host.observers.delete(this);
    for (const { encoder } of host.tracker.channels) encoder.meter = undefined;
  }

  #sumUp(): void {
    const { sentBytes } = this.#host.traffic;
    const fields = Array.from(this.#fieldBits, ([path, bits]) => [path, bits / 8] as const);
    const rest = Math.max(0, fields.reduce((rest, [, bytes]) => rest - bytes, sentBytes - this.#earlierBytes));
    this.figures = {
      systemMs: Object.fromEntries(Array.from(this.#systemMs, ([name, ms]) => [name, ms / this.#ticks])),
      bytesPerSecond: Object.fromEntries([...fields, [REST, rest]]),
    };
    [this.#ticks, this.#earlierBytes] = [0, sentBytes];
    this.#systemMs.clear();
    this.#fieldBits.clear();
  }
}
