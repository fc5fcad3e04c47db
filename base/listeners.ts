/** Removes a callback. */
export type Unsubscribe = () => void;

/** A game's callbacks for one kind of news. */
export class Listeners<Args extends unknown[]> {
  /** Replaced and never changed, so that a callback may subscribe or unsubscribe. */
  #callbacks: readonly ((...args: Args) => void)[] = [];

  get any(): boolean {
    return this.#callbacks.length > 0;
  }

  add(callback: (...args: Args) => void): Unsubscribe {
    checkCallback(callback);
    const own = (...args: Args): void => callback(...args);
    this.#callbacks = [...this.#callbacks, own];
    return () => this.#callbacks = this.#callbacks.filter((other) => other !== own);
  }

  emit(...args: Args): void {
    for (const callback of this.#callbacks) {
      try {
        callback(...args);
      } catch (error) {
        throwLater(error);
      }
    }
  }
}

export function checkCallback<Callback>(callback: Callback): Callback {
  if (typeof callback === "function") return callback;
  throw new TypeError(`Expected a callback, not ${typeof callback}`);
}

/** The error surfaces as uncaught, as from any event handler, but only once the view is whole again. */
export function throwLater(error: unknown): void {
  queueMicrotask(() => {
    throw error;
  });
}
