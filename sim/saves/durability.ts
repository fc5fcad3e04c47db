import { RequestError } from "../../shared/messages/message.ts";

/** Those who wait for one world's cuts to be committed. */
export class DurabilityWaits {
  /** All who wait for one cut share a promise. */
  readonly #byCut = new Map<number, PromiseWithResolvers<void>>();

  get isEmpty(): boolean {
    return this.#byCut.size === 0;
  }

  add(cut: number): Promise<void> {
    if (!this.#byCut.has(cut)) this.#byCut.set(cut, Promise.withResolvers());
    return this.#byCut.get(cut)!.promise;
  }

  resolveUpTo(committed: number): void {
    for (const [cut, { resolve }] of this.#byCut) if (cut <= committed && this.#byCut.delete(cut)) resolve();
  }

  rejectAll(reason: string): void {
    for (const { reject } of this.#byCut.values()) reject(new RequestError(reason, "failed"));
    this.#byCut.clear();
  }
}
