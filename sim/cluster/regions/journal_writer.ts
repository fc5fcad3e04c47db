import { delay } from "../../../shared/clock.ts";
import type { LeaseId } from "../../../shared/service/bus/registry.ts";
import type { ServiceContext } from "../../../shared/service/context.ts";
import { type JournalRecord, packPlain } from "../../regions/saved_region.ts";

const RETRY_MS = 50;
/** Ticks whose messages wait for the journal. Past it, the messages are dropped, and made good like any loss. */
const MAX_WAITING_TICKS = 64;

/** What the writer needs of its region. */
export interface JournalOwner {
  /** Its epoch may change. */
  readonly leaseId: LeaseId;
  /** That of the latest checkpoint. */
  readonly savedTick: number;
}

/**
 * Puts each tick's batches in the registry, and only then lets its messages go. So whatever another region has been
 * given, the next sim of this one knows of. The write is fenced by the lease, so a sim that was replaced gives nothing.
 */
export class JournalWriter {
  readonly #context: Pick<ServiceContext, "bus" | "clock">;
  readonly #owner: JournalOwner;
  readonly #queue: { readonly record: JournalRecord | undefined; send: (() => void) | undefined }[] = [];
  #isStopped = false;

  constructor(context: Pick<ServiceContext, "bus" | "clock">, owner: JournalOwner) {
    [this.#context, this.#owner] = [context, owner];
  }

  write(record: JournalRecord | undefined, send: () => void): void {
    const queue = this.#queue, isBacklogged = queue.length >= MAX_WAITING_TICKS;
    if (record === undefined && queue.length === 0) return send();
    if (record === undefined && isBacklogged) return;
    if (queue.push({ record, send: isBacklogged ? undefined : send }) === 1) void this.#drain();
  }

  stop(): void {
    this.#isStopped = true;
  }

  async #drain(): Promise<void> {
    while (this.#queue.length > 0 && !this.#isStopped) {
      const { record, send } = this.#queue[0];
      if (record && !await this.#append(record)) await delay(this.#context.clock, RETRY_MS);
      else {
        this.#queue.shift();
        if (!this.#isStopped) send?.();
      }
    }
  }

  #append(record: JournalRecord): Promise<boolean> {
    const { leaseId, savedTick } = this.#owner, write = { tick: record.tick, savedTick, bytes: packPlain(record) };
    // The bus reports its own outages.
    return Promise.try(() => this.#context.bus.registry.appendJournal(leaseId, write)).catch(() => false);
  }
}
