import assert from "node:assert/strict";
import { freePort } from "../../cli/private_redis.ts";
import { temporaryFolder } from "./deno_tool.ts";
import { cpuMsOf, eventually, Program } from "./processes.ts";

const NOBODY = 65534;

/** Starts a Postgres of its own on loopback. `programs` is the folder that `needPostgres` gives. */
export async function startPostgres(
  resources: AsyncDisposableStack,
  programs: string,
  { port = freePort(), password = crypto.randomUUID() as string } = {},
) {
  const folder = await temporaryFolder(resources), data = `${folder}/data`;
  // It refuses to run as root.
  const user = Deno.uid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) Deno.chownSync(folder, NOBODY, NOBODY);
  Deno.writeTextFileSync(`${folder}/password`, password, { mode: 0o644 });
  const run = (name: string, ...args: string[]) =>
    new Program(`${programs}/${name}`, args, { LC_ALL: "C" }, folder, user);
  const flags = ["--username=sightline", "--auth=scram-sha-256", `--pwfile=${folder}/password`, "--encoding=UTF8"];
  const init = run("initdb", "--no-sync", ...flags, data);
  assert.equal(await init.ended, 0, init.stderr);

  const urlOf = (database: string) => `postgres://sightline:${password}@127.0.0.1:${port}/${database}`;
  let server: Program;
  const postgres = {
    ...{ url: urlOf("sightline"), folder, user },
    async start() {
      server = run("postgres", "-D", data, "-p", `${port}`, "-h", "127.0.0.1", "-k", "");
      await eventually(
        "Postgres has started",
        () => /ready to accept connections|FATAL: {2}(?!the database)/.test(server.stderr),
      );
      assert.match(server.stderr, /ready to accept connections/);
    },
    /** With no checkpoint, so that it recovers from its log as after a crash. SIGKILL would leave its children running. */
    crash: () => server.stop("SIGQUIT"),
    /** Of all its processes so far. */
    cpuMs() {
      const { pid } = server.process, children = Deno.readTextFileSync(`/proc/${pid}/task/${pid}/children`);
      return [pid, ...children.match(/\d+/g)!.map(Number)].reduce((sum, one) => sum + cpuMsOf(one, true), 0);
    },
    /** Resolves to what psql prints, with no headings. */
    async sql(text: string, database = "sightline") {
      const psql = run("psql", "-XAt", "-v", "ON_ERROR_STOP=1", "-c", text, urlOf(database));
      assert.equal(await psql.ended, 0, psql.stderr);
      return psql.stdout.trim();
    },
  };
  resources.defer(async () => void await postgres.crash());
  await postgres.start();
  await postgres.sql("CREATE DATABASE sightline", "postgres");
  return postgres;
}
