import type { StoreChange, StoreDriver } from "sightline/stores";
import type { Clock } from "../../shared/clock.ts";
import { MemoryDriver } from "../../stores/memory_driver.ts";
import type { VirtualProcess } from "./virtual_process.ts";

/** A database across a network, on virtual time. */
export class VirtualStore {
  readonly driver = new MemoryDriver();
  /** How long a call takes to get there, and its answer to get back. `Infinity` loses it in silence. */
  delayMs = (_way: "there" | "back", _process: VirtualProcess) => 2;
  /** Whether the connection breaks at that end of a call. */
  fails = (_way: "there" | "back", _process: VirtualProcess) => false;
  /** Told of each write that is made. */
  onWrite = (_changes: readonly StoreChange[]) => {};
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Returns what ends it. */
  outage() {
    const { fails } = this;
    this.fails = () => true;
    return () => void (this.fails = fails);
  }

  /** What a process has sent is applied even if it dies. */
  driverFor(process: VirtualProcess): StoreDriver {
    const call = <Reply>(apply: () => Promise<Reply>) =>
      new Promise<Reply>((resolve, reject) => {
        const travel = (way: "there" | "back", arrive: () => void) => {
          const delayMs = this.delayMs(way, process);
          if (delayMs === Infinity) return;
          this.#clock.after(delayMs, () => {
            if (this.fails(way, process)) process.run(() => reject(new Error("the store cannot be reached")));
            else arrive();
          });
        };
        if (process.state === "dead") return;
        travel("there", () => {
          const answer = apply();
          answer.finally(() => travel("back", () => process.run(() => resolve(answer)))).catch(() => {});
        });
      });
    return {
      read: (keys) => call(() => this.driver.read(keys)),
      write: (changes) =>
        call(() => this.driver.write(changes).then((isMade) => (isMade && this.onWrite(changes), isMade))),
    };
  }
}
