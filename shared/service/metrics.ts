/** A number, or one for each value of a label. */
export type Reading = number | { readonly label: string; readonly values: ReadonlyMap<string, number> };

/** Where a service shows its figures. Counters and gauges are read when they are asked for, and cost nothing between. */
export interface Metrics {
  counter(name: string, help: string, read: () => Reading): void;
  gauge(name: string, help: string, read: () => number): void;
  /** Returns what takes each duration. */
  histogram(name: string, help: string): (ms: number) => void;
}
