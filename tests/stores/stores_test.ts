import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { memoryStore, postgresStore, sqliteStore, type StoreDriver } from "sightline/stores";
import { checkStore } from "sightline/testing";
import { freePort } from "../../cli/private_redis.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needOpenssl, needPostgres } from "../support/needs.ts";
import { startPostgres } from "../support/postgres.ts";
import { eventually, Program } from "../support/processes.ts";

const { path: programs, skip } = needPostgres();
const openssl = needOpenssl();
const key = { game: "g", kind: "user", id: "ada" }, row = { version: "1", data: "{}" };
const add = [{ key, expected: undefined, row }];

const opened = (resources: AsyncDisposableStack, store: StoreDriver) =>
  resources.adopt(store, (store) => store.close!());

/** Spreads calls over several drivers, as several sims would. */
function inTurn(...drivers: StoreDriver[]): StoreDriver {
  let turn = 0;
  const next = () => drivers[turn++ % drivers.length];
  return { read: (keys) => next().read(keys), write: (changes) => next().write(changes) };
}

test("the store in memory conforms", () => checkStore(memoryStore()));

test("the conformance test names what a faulty driver does wrong", async () => {
  const faults: [RegExp, (sound: StoreDriver) => Partial<StoreDriver>][] = [
    [/make none of a refused write's changes/, (sound) => ({
      write: async (changes) => (await Promise.all(changes.map((one) => sound.write([one])))).every(Boolean),
    })],
    [/let just one of several rival writes through/, (sound) => ({
      async write(changes) {
        const keys = changes.map(({ key }) => key), rows = await sound.read(keys);
        if (changes.some(({ expected }, i) => rows[i]?.version !== expected)) return false;
        for (;;) {
          const now = await sound.read(keys);
          if (await sound.write(changes.map((one, i) => ({ ...one, expected: now[i]?.version })))) return true;
        }
      },
    })],
    [/keep different keys apart/, (sound) => ({
      read: (keys) => sound.read(keys.map((key) => ({ ...key, id: key.id.toLowerCase() }))),
    })],
    [/keep bytes/, (sound) => ({
      read: async (keys) => (await sound.read(keys)).map((row) => row && { ...row, bytes: undefined }),
    })],
  ];
  for (const [complaint, fault] of faults) {
    const sound = memoryStore();
    await assert.rejects(checkStore({ ...sound, ...fault(sound) }), complaint);
  }
});

test("SQLite conforms, with two connections to one file, and keeps its rows when it is closed", async () => {
  await using resources = new AsyncDisposableStack();
  const path = `${await temporaryFolder(resources)}/my saves.db`;
  const [first, second] = [opened(resources, sqliteStore(path)), opened(resources, sqliteStore(path))];
  await checkStore(inTurn(first, second));
  await first.write(add);
  await first.close!();
  assert.deepEqual(await first.read([key]), [row]);
  const database = resources.use(new DatabaseSync(path));
  assert.equal(database.prepare("SELECT count(*) AS count FROM sightline_saves").get()!.count, 1);
});

test("SQLite fails while another program has the file locked, and works again after", async () => {
  await using resources = new AsyncDisposableStack();
  const path = `${await temporaryFolder(resources)}/saves.db`, store = opened(resources, sqliteStore(path));
  await store.read([key]);
  const other = resources.use(new DatabaseSync(path));
  other.exec("BEGIN IMMEDIATE");
  await assert.rejects(store.write(add), { name: "Error", message: /locked/ });
  other.exec("ROLLBACK");
  assert.equal(await store.write(add), true);
});

test("SQLite does not go on writing to a file that has been deleted", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = `${await temporaryFolder(resources)}/saves`,
    store = opened(resources, sqliteStore(`${folder}/saves.db`));
  Deno.mkdirSync(folder);
  await store.write(add);
  Deno.removeSync(`${folder}/saves.db`);
  assert.deepEqual(await store.read([key]), [undefined]);
  Deno.removeSync(folder, { recursive: true });
  await assert.rejects(store.write(add), /Cannot keep saves in/);
});

test("a file that SQLite cannot use is named, and left as it is", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources), text = "These are my notes, and no database.\n".repeat(20);
  Deno.writeTextFileSync(`${folder}/notes.txt`, text);
  for (const name of ["notes.txt", "missing/saves.db", "."]) {
    const store = opened(resources, sqliteStore(`${folder}/${name}`));
    await assert.rejects(store.read([key]), { name: "SetupError", message: /^Cannot keep saves in \// });
  }
  assert.equal(Deno.readTextFileSync(`${folder}/notes.txt`), text);
});

test("an address that cannot be right is refused at once, and no password is shown", () => {
  for (const path of ["", " ", ":memory:", undefined]) {
    assert.throws(() => sqliteStore(path), /takes the path of a file/);
  }
  assert.throws(() => sqliteStore("postgres://ada:secret@db/game"), /^TypeError: [^@]*use postgresStore$/);
  assert.throws(() => postgresStore(undefined), /starts with postgres:\/\/, not undefined/);
  assert.throws(() => postgresStore("mysql://ada:secret@db/game"), (error) => !error.message.includes("secret"));
});

test("Postgres conforms, outlives a crash, and names a mistake in its URL", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const postgres = await startPostgres(resources, programs),
    open = (url: string) => opened(resources, postgresStore(url));
  const stores = [open(postgres.url), open(` ${postgres.url}\n`)];
  await Promise.all(stores.map((store) => store.read([key])));
  await checkStore(inTurn(...stores));

  const [store] = stores;
  await store.write(add);
  await postgres.crash();
  await assert.rejects(store.read([key]), { name: "Error" });
  await postgres.start();
  assert.deepEqual(await eventually("it is back", () => store.read([key]).catch(() => {})), [row]);

  await postgres.sql(
    "CREATE USER guest PASSWORD 'guest'; GRANT SELECT, INSERT, UPDATE, DELETE ON sightline_saves TO guest",
  );
  const withLogin = (login: string) => postgres.url.replace(/\/\/.*@/, `//${login}@`);
  assert.deepEqual(await open(withLogin("guest:guest")).read([key]), [row]);
  for (
    const url of [withLogin("sightline:secret"), withLogin("sightline"), `${postgres.url}2`, "postgres://a:secret#@[/"]
  ) {
    await assert.rejects(
      open(url).read([key]),
      ({ name, message }) => name === "SetupError" && !message.includes("secret"),
    );
  }
  await assert.rejects(open(`postgres://ada@127.0.0.1:${freePort()}/game`).read([key]), {
    name: "Error",
    message: /ECONNREFUSED/,
  });
});

test(
  "Postgres is spoken to over TLS, and only if its certificate is trusted",
  { skip: skip || openssl.skip },
  async () => {
    await using resources = new AsyncDisposableStack();
    const postgres = await startPostgres(resources, programs), { folder, user } = postgres;
    const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout data/server.key";
    const commands = [
      "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout ca.key -out ca.crt -subj /CN=ca",
      `${request} -out data/server.crt -subj /CN=db -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE`,
    ];
    for (const command of commands) {
      assert.equal(
        await new Program(openssl.path, command.split(" "), {}, folder, user).ended,
        0,
      );
    }
    await assert.rejects(opened(resources, postgresStore(`${postgres.url}?sslmode=verify-full`)).read([key]), {
      name: "SetupError",
    });
    await postgres.sql("ALTER SYSTEM SET ssl = on");
    Deno.writeTextFileSync(`${folder}/data/pg_hba.conf`, "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    await postgres.crash();
    await postgres.start();
    const url = `${postgres.url.replace("127.0.0.1", "localhost")}?sslmode=verify-full`;
    assert.equal(await opened(resources, postgresStore(`${url}&sslrootcert=${folder}/ca.crt`)).write(add), true);
    await assert.rejects(opened(resources, postgresStore(url)).read([key]), {
      name: "SetupError",
      message: /certificate/i,
    });
    await assert.rejects(opened(resources, postgresStore(postgres.url)).read([key]), { name: "SetupError" });
  },
);
