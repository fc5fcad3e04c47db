import { sameValue } from "../../base/values.ts";

/** Which entities one client has asked to predict, and so is sent the exact values of. */
export class PredictionChoice {
  #predictsOwned = false;
  /** The NetworkIds for which it has asked the opposite of the usual. */
  #exceptions: readonly number[] = [];
  readonly #mayPredictOthers: boolean;

  constructor(mayPredictOthers: boolean) {
    this.#mayPredictOthers = mayPredictOthers;
  }

  includes(networkId: number, isOwned: boolean, isRuled: boolean): boolean {
    const excepted = this.#exceptions.length > 0 && this.#exceptions.includes(networkId);
    return isOwned
      ? this.#predictsOwned !== excepted
      : (excepted && this.#mayPredictOthers) || (isRuled && this.#predictsOwned);
  }

  /** Returns whether that is a change. */
  choose(predictsOwned: boolean, exceptions: readonly number[]): boolean {
    const isSame = predictsOwned === this.#predictsOwned &&
      (exceptions === this.#exceptions || sameValue(exceptions, this.#exceptions));
    this.#predictsOwned = predictsOwned;
    this.#exceptions = exceptions;
    return !isSame;
  }
}
