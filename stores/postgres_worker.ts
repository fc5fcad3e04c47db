// @ts-types="@types/pg"
import pg from "pg";
import { SetupError } from "../shared/service/setup_error.ts";
import type { StoreChange, StoreDriver, StoreKey, StoreRow } from "../sim/api/store.ts";
import { serveDriver } from "./worker_driver.ts";

const POOL_SIZE = 8;
/** Postgres's codes for a wrong login, a missing database or schema, and a missing privilege. */
const SETUP_CODES = /^(28...|3D000|3F000|42501)$/;

// The lock is for sims that start together.
const SCHEMA = `
  SELECT pg_advisory_xact_lock(hashtext('sightline_saves'));
  CREATE TABLE IF NOT EXISTS sightline_saves (
    game text NOT NULL, kind text NOT NULL, id text NOT NULL, version text NOT NULL, data jsonb NOT NULL, bytes bytea,
    PRIMARY KEY (game, kind, id)
  )`;

const READ = `
  SELECT version, data::text, bytes
  FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS wanted (game, kind, id, place)
  LEFT JOIN sightline_saves USING (game, kind, id) ORDER BY place`;

// A sim that freezes in the middle of a write must not keep its rows locked. These are set for each transaction, and
// not for the connection, so that a pooler such as PgBouncer will do.
const BEGIN = `
  BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL idle_in_transaction_session_timeout = '5s';
  SET LOCAL statement_timeout = '40s'`;

// A row that another write has locked is waited for, and its version is then compared again.
const WRITE = `
  WITH change AS (
    SELECT *, ($2::bytea[])[place] AS bytes FROM jsonb_to_recordset($1)
    AS given (game text, kind text, id text, expected text, version text, data jsonb, place int)
  ), updated AS (
    UPDATE sightline_saves AS old SET version = change.version, data = change.data, bytes = change.bytes FROM change
    WHERE (old.game, old.kind, old.id, old.version) = (change.game, change.kind, change.id, change.expected)
    AND change.version IS NOT NULL RETURNING 1
  ), deleted AS (
    DELETE FROM sightline_saves AS old USING change
    WHERE (old.game, old.kind, old.id, old.version) = (change.game, change.kind, change.id, change.expected)
    AND change.version IS NULL RETURNING 1
  ), inserted AS (
    INSERT INTO sightline_saves SELECT game, kind, id, version, data, bytes FROM change WHERE expected IS NULL
    ON CONFLICT DO NOTHING RETURNING 1
  )
  SELECT count(*)::int AS count FROM (TABLE updated UNION ALL TABLE deleted UNION ALL TABLE inserted) AS done`;

class PostgresDriver implements StoreDriver {
  readonly #pool: pg.Pool;
  #prepared: Promise<void> | undefined;

  constructor(connectionString: string) {
    this.#pool = new pg.Pool({
      ...{ connectionString, max: POOL_SIZE, application_name: "sightline" },
      ...{ connectionTimeoutMillis: 5000, query_timeout: 45_000, keepAlive: true },
    });
    // A connection that breaks between two queries is dropped, and the next query's failure tells of it.
    this.#pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  }

  read(keys: readonly StoreKey[]): Promise<(StoreRow | undefined)[]> {
    return this.#withClient(async (client) => {
      const { rows } = await client.query(READ, columnsOf(keys));
      return rows.map(({ version, data, bytes }) =>
        version === null ? undefined : { version, data, ...bytes && { bytes: new Uint8Array(bytes) } }
      );
    });
  }

  write(changes: readonly StoreChange[]): Promise<boolean> {
    return this.#withClient(async (client) => {
      await client.query(BEGIN);
      const { rows: [{ count }] } = await client.query(WRITE, parametersOf(changes));
      await client.query(count === changes.length ? "COMMIT" : "ROLLBACK");
      return count === changes.length;
    });
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  async #withClient<Result>(work: (client: pg.PoolClient) => Promise<Result>): Promise<Result> {
    let client: pg.PoolClient | undefined;
    try {
      client = await this.#pool.connect();
      await (this.#prepared ??= prepare(client));
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      // It may be in the middle of a transaction, and the database may have been replaced.
      client?.release(true);
      this.#prepared = undefined;
      throw explained(error as Error);
    }
  }
}

/** A user who may not make tables will do, if the table is there. */
async function prepare(client: pg.PoolClient): Promise<void> {
  const { rows: [{ name }] } = await client.query("SELECT to_regclass('sightline_saves') AS name");
  if (name === null) await client.query(SCHEMA);
}

function explained(error: Error & { code?: string }): Error {
  const { code = "", message } = error;
  // Its own message quotes the URL, password and all.
  if (/Invalid URL|URI malformed/.test(message)) {
    return new SetupError("Postgres's URL cannot be read: write any of @ # % / : in its password as %40 and so on.");
  }
  if (!SETUP_CODES.test(code) && !/^SASL|certificate|support SSL/i.test(message)) return error;
  return new SetupError(`Cannot keep saves in Postgres (${message}): check its URL, and the user's rights.`);
}

/** Each row's JSON goes into the list as it is. To escape it, as an array of text needs, would be most of the cost. */
function parametersOf(changes: readonly StoreChange[]): [list: string, bytes: Uint8Array[]] {
  const bytes: Uint8Array[] = [];
  const items = changes.map(({ key: { game, kind, id }, expected, row }) => {
    const fields = JSON.stringify({
      game,
      kind,
      id,
      expected,
      version: row?.version,
      place: row?.bytes && bytes.push(row.bytes),
    });
    return row ? `${fields.slice(0, -1)},"data":${row.data}}` : fields;
  });
  return [`[${items.join()}]`, bytes];
}

function columnsOf(keys: readonly StoreKey[]): string[][] {
  return (["game", "kind", "id"] as const).map((column) => keys.map((key) => key[column]));
}

serveDriver((url) => new PostgresDriver(url));
