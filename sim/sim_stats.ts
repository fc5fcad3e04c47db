/** What a sim counts, over all of its worlds. */
export class SimStats {
  lateInputs = 0;
  resyncs = 0;
  checkpointBytes = 0;
  /** By system. They are timed only if there is somewhere to show it. */
  readonly systemSeconds = new Map<string, number>();
}
