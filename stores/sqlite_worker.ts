import { statSync } from "node:fs";
import { resolve } from "node:path";
import { DatabaseSync, type StatementSync } from "node:sqlite";
import { SetupError } from "../shared/service/setup_error.ts";
import type { StoreChange, StoreDriver, StoreKey, StoreRow } from "../sim/api/store.ts";
import { serveDriver } from "./worker_driver.ts";

/** How long it waits for another process that is writing. */
const BUSY_MS = 2000;
/** Deno gives SQLite's messages, and not its codes. */
const BAD_FILE = /readonly database|is malformed|unable to open|not a database/;

const SCHEMA = `
  PRAGMA busy_timeout = ${BUSY_MS};
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA secure_delete = FAST;
  PRAGMA temp_store = MEMORY;
  CREATE TABLE IF NOT EXISTS sightline_saves (
    game TEXT NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL, version TEXT NOT NULL, data TEXT NOT NULL, bytes BLOB,
    PRIMARY KEY (game, kind, id)
  )`;
const AT_KEY = "WHERE game = ? AND kind = ? AND id = ?";
const STATEMENTS = {
  read: `SELECT version, data, bytes FROM sightline_saves ${AT_KEY}`,
  insert: "INSERT INTO sightline_saves VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
  update: `UPDATE sightline_saves SET version = ?, data = ?, bytes = ? ${AT_KEY} AND version = ?`,
  delete: `DELETE FROM sightline_saves ${AT_KEY} AND version = ?`,
  save: "SAVEPOINT one_write",
  undo: "ROLLBACK TO one_write",
  release: "RELEASE one_write",
};

interface Connection {
  readonly database: DatabaseSync;
  readonly inode: number | undefined;
  readonly statements: Record<keyof typeof STATEMENTS, StatementSync>;
}

class SqliteDriver implements StoreDriver {
  readonly #path: string;
  #connection: Connection | undefined;
  /** The writes that have come since the last transaction. They share the next, and so one wait for the disk. */
  readonly #queue: (PromiseWithResolvers<boolean> & { readonly changes: readonly StoreChange[] })[] = [];

  constructor(path: string) {
    this.#path = path;
  }

  read(keys: readonly StoreKey[]): Promise<(StoreRow | undefined)[]> {
    return Promise.resolve(this.#transaction("BEGIN", ({ read }) =>
      keys.map(({ game, kind, id }) => {
        const found = read.get(game, kind, id) as (StoreRow & { bytes: Uint8Array | null }) | undefined;
        return found && { version: found.version, data: found.data, ...found.bytes && { bytes: found.bytes } };
      })));
  }

  write(changes: readonly StoreChange[]): Promise<boolean> {
    const write = { ...Promise.withResolvers<boolean>(), changes };
    if (this.#queue.push(write) === 1) setTimeout(() => this.#writeQueue());
    return write.promise;
  }

  close(): Promise<void> {
    this.#writeQueue();
    this.#disconnect();
    return Promise.resolve();
  }

  #writeQueue(): void {
    const writes = this.#queue.splice(0);
    if (writes.length === 0) return;
    try {
      const results = this.#transaction(
        "BEGIN IMMEDIATE",
        (statements) => writes.map(({ changes }) => apply(statements, changes)),
      );
      writes.forEach(({ resolve }, index) => resolve(results[index]));
    } catch (error) {
      for (const { reject } of writes) reject(error);
    }
  }

  #transaction<Result>(begin: string, work: (statements: Connection["statements"]) => Result): Result {
    // SQLite would go on writing to a file that has been deleted.
    if (this.#connection && this.#connection.inode !== inodeOf(this.#path)) this.#disconnect();
    const { database, statements } = this.#connection ??= connect(this.#path);
    try {
      database.exec(begin);
      const result = work(statements);
      database.exec("COMMIT");
      return result;
    } catch (error) {
      // That rolls back, and the next call starts clean.
      this.#disconnect();
      throw error;
    }
  }

  #disconnect(): void {
    const connection = this.#connection;
    this.#connection = undefined;
    connection?.database.close();
  }
}

function apply(statements: Connection["statements"], changes: readonly StoreChange[]): boolean {
  statements.save.run();
  const isMade = changes.every(({ key: { game, kind, id }, expected, row }) => {
    const { changes: count } = row === undefined
      ? statements.delete.run(game, kind, id, expected!)
      : expected === undefined
      ? statements.insert.run(game, kind, id, row.version, row.data, row.bytes ?? null)
      : statements.update.run(row.version, row.data, row.bytes ?? null, game, kind, id, expected);
    return count === 1;
  });
  if (!isMade) statements.undo.run();
  statements.release.run();
  return isMade;
}

function connect(path: string): Connection {
  let database: DatabaseSync | undefined;
  try {
    database = new DatabaseSync(resolve(path));
    database.exec(SCHEMA);
    const statements = Object.fromEntries(
      Object.entries(STATEMENTS).map(([name, text]) => [name, database!.prepare(text)]),
    ) as Connection["statements"];
    return { database, statements, inode: inodeOf(path) };
  } catch (error) {
    database?.close();
    throw explained(error as Error, path);
  }
}

function inodeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.ino;
}

function explained(error: Error, path: string): Error {
  if (error instanceof Deno.errors.NotCapable) {
    return new SetupError(
      `The sim may not write ${resolve(path)}: add "${path}" to its write permissions in deno.json.`,
    );
  }
  if (!BAD_FILE.test(error.message)) return error;
  return new SetupError(`Cannot keep saves in ${resolve(path)} (${error.message}): check the file, and its folder.`);
}

serveDriver((path) => new SqliteDriver(path));
