import { isOneShot } from "../../proto/fields/field.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import { MAX_PRESSES, type Press } from "../../proto/fields/types/press.ts";

/** A player's controls, by field name. */
export type Controls = Readonly<Record<string, unknown>>;

/** Tells a game's controls that are state, which holds, from those that are events, which happen once. */
export class InputRules {
  readonly pressKeys: readonly string[];
  readonly eventKeys: readonly string[];

  constructor(readonly layout: Layout) {
    const { keys } = layout.root;
    this.pressKeys = keys.filter((key) => layout.declared[key].type.name === "press");
    this.eventKeys = keys.filter((key) => isOneShot(layout.declared[key]));
  }

  /** The controls on the tick after these, if no input comes. */
  held(controls: Controls): Controls {
    if (!this.hasEvents(controls)) return controls;
    const held = { ...controls };
    for (const key of this.pressKeys) held[key] = { down: (controls[key] as Press).down, presses: 0, releases: 0 };
    for (const key of this.eventKeys) held[key] = this.layout.defaults[key];
    return held;
  }

  hasEvents(controls: Controls): boolean {
    for (const key of this.eventKeys) if ((controls[key] as unknown[]).length > 0) return true;
    for (const key of this.pressKeys) {
      if ((controls[key] as Press).presses + (controls[key] as Press).releases > 0) return true;
    }
    return false;
  }

  /** Presses, and the items of lists of events. */
  countEvents(controls: Controls): number {
    return this.pressKeys.reduce((count, key) => count + (controls[key] as Press).presses, 0) +
      this.eventKeys.reduce((count, key) => count + (controls[key] as unknown[]).length, 0);
  }

  /** Two inputs on one tick: the later one's state, and the events of both. Undefined if those are too many. */
  merged(earlier: Controls, later: Controls): Controls | undefined {
    if (!this.hasEvents(earlier)) return later;
    const merged = { ...later };
    for (const key of this.pressKeys) {
      const [a, b] = [earlier[key] as Press, later[key] as Press];
      const [presses, releases] = [a.presses + b.presses, a.releases + b.releases];
      if (Math.max(presses, releases) > MAX_PRESSES) return undefined;
      merged[key] = { down: b.down, presses, releases };
    }
    try {
      for (const key of this.eventKeys) {
        merged[key] = this.layout.root.part(key)!.accept([...earlier[key] as unknown[], ...later[key] as unknown[]]);
      }
      return merged;
    } catch {
      return undefined;
    }
  }
}
