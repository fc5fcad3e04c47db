import { Meter } from "../../proto/chain/meter.ts";
import type { HostedWorld } from "../hosted_world.ts";
import type { WorldReport } from "./reports.ts";

/** It takes itself off once nobody has asked for this long. */
const LIFE_SECONDS = 3;
const REST = "(arrivals, masks, headers and messages)";

/** Times a world's systems and weighs its fields. A world has one only while it is being inspected. */
export class Probe {
  figures: Pick<WorldReport, "systemMs" | "bytesPerSecond"> = { systemMs: {}, bytesPerSecond: {} };
  /** For the world to add to. */
  readonly systemMs = new Map<string, number>();
  sentBytes = 0;
  readonly #host: HostedWorld;
  readonly #fieldBits = new Map<string, number>();
  #ticks = 0;
  #ticksLeft = 0;

  private constructor(host: HostedWorld) {
    this.#host = host;
    for (const channel of host.tracker.channels) {
      channel.encoder.meter = new Meter((chain, path, bits) =>
        this.#fieldBits.set(path, (this.#fieldBits.get(path) ?? 0) + bits * channel.followerCount(chain))
      );
    }
  }

  static keepOn(host: HostedWorld): Probe {
    const probe = host.probe ??= new Probe(host);
    probe.#ticksLeft = LIFE_SECONDS * host.server.game.tickRate;
    return probe;
  }

  afterTick(): void {
    const host = this.#host;
    if (++this.#ticks >= host.server.game.tickRate) this.#sumUp();
    if (--this.#ticksLeft > 0) return;
    host.probe = undefined;
    for (const { encoder } of host.tracker.channels) encoder.meter = undefined;
  }

  #sumUp(): void {
    const fields = Array.from(this.#fieldBits, ([path, bits]) => [path, bits / 8] as const);
    const rest = Math.max(0, fields.reduce((rest, [, bytes]) => rest - bytes, this.sentBytes));
    this.figures = {
      systemMs: Object.fromEntries(Array.from(this.systemMs, ([name, ms]) => [name, ms / this.#ticks])),
      bytesPerSecond: Object.fromEntries([...fields, [REST, rest]]),
    };
    this.#ticks = this.sentBytes = 0;
    this.systemMs.clear();
    this.#fieldBits.clear();
  }
}
