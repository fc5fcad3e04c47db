import assert from "node:assert/strict";
import { test } from "node:test";
import { freePort, startPrivateRedis } from "../../cli/private_redis.ts";
import { readSettings } from "../../cli/settings.ts";
import { RedisBus, type RedisBusOptions } from "../../shared/service/bus/redis_bus.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { throwingLog } from "../support/log.ts";
import { needOpenssl, needRedis } from "../support/needs.ts";
import { Cli, Program } from "../support/processes.ts";

const [{ path: program, skip }, openssl] = [needRedis(), needOpenssl()];

function assertRefused(options: RedisBusOptions, reason: RegExp) {
  return assert.rejects(RedisBus.connect(options, throwingLog).then((bus) => bus.close()), (error: Error) => {
    assert.ok(error instanceof SetupError, error.stack);
    assert.match(error.message, reason);
    assert.doesNotMatch(error.message, /hunter/);
    return true;
  });
}

test("a password with a % works once that is escaped, and the error says so", { skip }, async () => {
  await using redis = await startPrivateRedis(program, { password: "hunter%41%" });
  const url = (password: string) => `redis://:${password}@127.0.0.1:${redis.port}`;
  await assertRefused({ url: url("hunter%41%") }, /not an escape.*%25/);
  await assertRefused({ url: url("hunter%41%25") }, /right password.*%25/);
  await (await RedisBus.connect({ url: url("hunter%2541%25") }, throwingLog)).close();
});

test("a password that cuts its URL short is refused, and no part of it is shown", () => {
  for (const mark of "#?/") {
    assert.throws(
      () => readSettings(["REDIS_URL"], { redisUrl: `redis://localhost:4321${mark}hunter@127.0.0.1` }),
      ({ message }: Error) => /%2F %3F %23/.test(message) && !/4321|hunter/.test(message),
    );
  }
});

test("a sim starts without INFO and prints no warning, and one that may not write is told why", { skip }, async () => {
  await using redis = await startPrivateRedis(program, {}, [
    "user game on >hunter2 ~sightline:* +@all -@dangerous",
    "user other on >hunter2 ~other:* +@all -@dangerous",
  ]);
  await assertRefused({ url: `redis://other:hunter2@127.0.0.1:${redis.port}` }, /NOPERM.*~sightline:\*/);
  await using sim = new Cli(["sim"], { REDIS_URL: `redis://game:hunter2@127.0.0.1:${redis.port}` });
  await sim.printed(/the sim has started/);
  assert.deepEqual([await sim.stop(), sim.stderr], [0, ""]);
});

test("a Redis from before streams is refused by its version", async () => {
  // No such server is to be had, so this gives its answers to what is asked at the start.
  const replies: Record<string, string> = { hello: "-ERR unknown command 'hello'", info: "$19\r\nredis_version:4.0.9" };
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const served = listener.accept().then(async (connection) => {
    for await (const bytes of connection.readable) {
      for (const [, name] of new TextDecoder().decode(bytes).matchAll(/\*\d+\r\n\$\d+\r\n(\w+)/g)) {
        await connection.write(new TextEncoder().encode(`${replies[name.toLowerCase()] ?? "+OK"}\r\n`));
      }
    }
  });
  await assertRefused({ url: `redis://127.0.0.1:${listener.addr.port}` }, /version 4\.0\.9.*Redis 5 or later/);
  await served;
});

test("a TLS server that wants a client certificate is named as such", { skip: skip || openssl.skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  const signed = " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  for (const [name, more] of [["ca", ""], ["redis", signed]]) {
    const args =
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem${more}`;
    assert.equal(await new Program(openssl.path, args.split(" "), {}, folder).ended, 0);
  }
  const ca = Deno.readTextFileSync(`${folder}/ca.pem`);
  for (const protocol of ["TLSv1.2", "TLSv1.3"]) {
    const port = freePort();
    resources.use(
      await startPrivateRedis(program, { password: "hunter2" }, [
        `tls-port ${port}`,
        `tls-protocols ${protocol}`,
        `tls-cert-file ${folder}/redis.pem`,
        `tls-key-file ${folder}/redis.key`,
        `tls-ca-cert-file ${folder}/ca.pem`,
      ]),
    );
    const url = `rediss://:hunter2@127.0.0.1:${port}`;
    await assertRefused({ url }, /set REDIS_CA_FILE.*Mozilla/);
    // The server's alert races with our first write, and each outcome is a different error.
    for (let i = 0; i < 20; i++) await assertRefused({ url, ca }, /client certificate.*tls-auth-clients/);
  }
});
