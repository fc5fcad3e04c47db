/** Stops a timer or a subscription. Calling it again does nothing. */
export type Cancel = () => void;

/** Time, as everything here gets it, so that a whole system can also run on a virtual clock. */
export interface Clock {
  /** Milliseconds since some fixed moment. It never goes back. */
  now(): number;
  after(delayMs: number, callback: () => void): Cancel;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
};

/** For jitter. Like the time, it is handed in. */
export const systemRandom: () => number = Math.random;

/** Calls `callback` with at least `intervalMs` between calls. */
export function every(clock: Clock, intervalMs: number, callback: () => void): Cancel {
  const fire = (): void => {
    cancel = clock.after(intervalMs, fire);
    callback();
  };
  let cancel = clock.after(intervalMs, fire);
  return () => cancel();
}

export function delay(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}
