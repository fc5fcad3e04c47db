import { delay } from "../../shared/clock.ts";
import type { StoreChange, StoreKey, StoreRow } from "../api/store.ts";
import type { TakenGrant } from "../cluster/checkpoints/format.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import type { Comparison, Holding, Ledger } from "./ledger.ts";
import { encodeRow, type Head, headOf, holderOf, keyOf } from "./rows.ts";
import type { StoreLink } from "./store_link.ts";
import { changeParts, type CheckpointPart } from "./stored_worlds.ts";

const RETRY_MS = 250;

/** What a committer tells its world. */
export interface CommitListener {
  /** So that the ledger knows of every change so far. */
  beforeCompare(): void;
  /** Returns false if it is to be compared again later. */
  compared(comparison: Comparison, head: Head): boolean;
  committed(records: number): void;
}

/** Takes one world's cuts to the store, one write at a time. A cut that a later one overtakes goes with that. */
export class Committer {
  /** The checkpoint as Redis has it, if the store is to keep the world. */
  parts: readonly CheckpointPart[] | undefined;
  /** What went wrong with the latest try, if anything did. */
  failure: unknown;
  isStopped = false;
  readonly #host: Pick<HostedWorld, "name" | "server" | "epoch" | "clock">;
  readonly #link: StoreLink;
  readonly #ledger: Ledger;
  readonly #listener: CommitListener;
  /** Whether the store may not be as the ledger has it. */
  #isInDoubt: boolean;
  #storedParts: readonly string[] = [];
  #working: Promise<void> | undefined;

  constructor(host: HostedWorld, link: StoreLink, ledger: Ledger, isInDoubt: boolean, listener: CommitListener) {
    [this.#host, this.#link, this.#ledger, this.#listener] = [host, link, ledger, listener];
    this.#isInDoubt = isInDoubt;
  }

  /** Resolves once it has nothing left to do. It tries until then, and never rejects. */
  work(): Promise<void> {
    if (this.#working === undefined && this.#hasWork) this.#working = this.#loop();
    return this.#working ?? Promise.resolve();
  }

  /** For a world that has ended for good. A row that is left behind does no harm. */
  async deleteHead(): Promise<void> {
    const { headVersion: expected } = this.#ledger;
    if (expected === undefined || this.#storedParts.length > 0) return;
    await this.#link.write([{ key: this.#headKey, expected, row: undefined }]).catch(() => {});
  }

  get #hasWork(): boolean {
    return !this.isStopped && (this.#isInDoubt || this.#ledger.checkpointed > this.#ledger.committed);
  }

  get #headKey(): StoreKey {
    return keyOf(this.#host.server.game.name, "world", this.#host.name);
  }

  #keyOfGrant({ id }: TakenGrant): StoreKey {
    return { game: this.#host.server.game.name, kind: "grant", id };
  }

  #keysOf(holdings: readonly Holding[]): StoreKey[] {
    return holdings.map(({ user }) => keyOf(this.#host.server.game.name, "user", user));
  }

  #followVisits(holdings: readonly Holding[], rows: readonly (StoreRow | undefined)[]): void {
    holdings.forEach((holding, i) => {
      if (holding.visit) this.#ledger.followVisit(holding, rows[i]?.version, holderOf(rows[i]).visit);
    });
  }

  async #loop(): Promise<void> {
    for (let misses = 0; this.#hasWork;) {
      try {
        if (this.#isInDoubt) await this.#compare();
        else if (await this.#commit()) [misses, this.failure] = [0, undefined];
        else if (++misses > 1) throw new Error("The store keeps finding rows that are not as it said they were");
      } catch (error) {
        this.failure = error;
        await delay(this.#host.clock, RETRY_MS);
      }
    }
    this.#working = undefined;
  }

  async #commit(): Promise<boolean> {
    const crossed = [...this.#ledger.holdings.values()].filter(({ hasCrossed, pending }) => hasCrossed && pending);
    // The other region has most likely written their rows, and a write that fails costs a comparison of all.
    if (crossed.length > 0) this.#followVisits(crossed, await this.#link.read(this.#keysOf(crossed)));
    if (this.isStopped) return true;
    const { name, epoch, server: { game, version: gameVersion } } = this.#host,
      ledger = this.#ledger,
      { parts } = this;
    const cut = ledger.checkpointed, version = ledger.versionOf(cut);
    const changed = [...ledger.holdings.values()].filter(({ pending }) => pending);
    if (changed.length > 0 || parts) {
      const versions = parts?.map(({ version }) => version);
      const head = encodeRow({ parts: versions, gameVersion, epoch });
      const changes: StoreChange[] = [
        { key: this.#headKey, expected: ledger.headVersion, row: { version, data: head } },
        ...changeParts(game.name, name, this.#storedParts, parts ?? []),
        ...ledger.grants.filter((grant) => grant.cut <= cut).map((grant) => ({
          key: this.#keyOfGrant(grant),
          expected: grant.version,
          row: { version: grant.version, data: encodeRow({}) },
        })),
        ...changed.map(({ user, version: expected, pending }) => ({
          key: keyOf(game.name, "user", user),
          expected,
          row: { version, data: pending!.data },
        })),
      ];
      this.#isInDoubt = true;
      if (!await this.#link.write(changes)) return false;
      [this.#isInDoubt, this.#storedParts, ledger.headVersion] = [false, versions ?? [], version];
      ledger.ownsHead = true;
      for (const holding of changed) {
        holding.version = version;
        holding.hasCrossed &&= holding.changedIn > cut && holding.left !== undefined;
      }
    }
    ledger.noteCommitted(cut);
    this.#listener.committed(changed.length);
    return true;
  }

  async #compare(): Promise<void> {
    const ledger = this.#ledger, held = [...ledger.holdings.values()], keys = this.#keysOf(held);
    const grants = [...ledger.grants], grantKeys = grants.map((grant) => this.#keyOfGrant(grant));
    const [headRow, ...rows] = await this.#link.read([this.#headKey, ...keys, ...grantKeys]);
    if (this.isStopped) return;
    const head = headOf(headRow);
    this.#listener.beforeCompare();
    this.#followVisits(held, rows);
    const comparison = ledger.compare(
      headRow?.version,
      new Map(held.map((holding, i) => [holding, rows[i]?.version])),
      grants.filter(({ version }, i) => rows[held.length + i]?.version !== version),
    );
    this.#storedParts = head.parts ?? [];
    this.#isInDoubt = !this.#listener.compared(comparison, head);
    if (this.#isInDoubt) await delay(this.#host.clock, RETRY_MS);
  }
}
