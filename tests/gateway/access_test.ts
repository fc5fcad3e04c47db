import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { sign } from "hono/jwt";
import { CloseCode, connect } from "sightline/client";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import { accessFrom } from "../../cli/access.ts";
import { createAuthenticator } from "../../gateway/auth.ts";
import { Door, parseAddressRange } from "../../gateway/door.ts";
import { VirtualClock } from "../../testing/virtual_clock.ts";
import { RecordingLog } from "../support/log.ts";
import { eventually } from "../support/processes.ts";
import { startServices } from "../support/services.ts";
import { game } from "../support/small_game.ts";

const SECRET = "a secret of thirty-two characters";
const NOBODY = { address: undefined, forwardedFor: undefined, origin: undefined, host: undefined };

async function keyPair(kid: string) {
  const pair = await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, true, ["sign", "verify"]);
  const jwk = async (key: CryptoKey) => ({ ...await crypto.subtle.exportKey("jwk", key), kid, alg: "ES256" });
  return { publicKey: await jwk(pair.publicKey), token: await sign({ sub: kid }, await jwk(pair.privateKey), "ES256") };
}

test("a token names the user; one that is missing, forged, expired or for others is refused, and never shown", async () => {
  await using resources = new AsyncDisposableStack();
  const { url, guests, log } = await startServices(resources, { JWT_SECRET: SECRET, JWT_AUDIENCE: "arena" });
  const claims = { sub: "ada", aud: "arena", rank: 3 };
  const token = (changes: object, secret = SECRET) => sign({ ...claims, ...changes }, secret, "HS256");
  const good = await token({});
  await (await connect(url, game, { auth: good, name: "eve" })).close();
  assert.deepEqual(guests, [{ name: "eve", user: "ada", claims }]);

  const unsigned = `${btoa('{"alg":"none","typ":"JWT"}').replace(/=/g, "")}.${good.split(".")[1]}.`;
  const refusals = [
    [undefined, "a token is needed"],
    ["garbage", "the token is not valid"],
    [unsigned, "the token is not valid"],
    [await token({}, `not ${SECRET}`), "the token is not valid"],
    [await token({ exp: 1 }), "the token has expired"],
    [await token({ aud: "chess" }), "the token is for another audience"],
    [await token({ sub: 7 }), /the token needs a sub/],
    ["x".repeat(4000), /at most 3400 characters/],
  ] as const;
  for (const [auth, reason] of refusals) {
    await assert.rejects(connect(url, game, { auth }), { code: CloseCode.Unauthorized, reason });
  }
  assert.deepEqual([guests.length, log.lines], [1, []]);
});

test("public keys are fetched once, again when the issuer has a new one, and serve while it is away", async () => {
  const [first, second, stranger] = await Promise.all(["first", "second", "stranger"].map(keyPair));
  const issuer = { keys: [first.publicKey], fetches: 0, isUp: true };
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => {
    issuer.fetches++;
    return Response.json({ keys: issuer.keys }, { status: issuer.isUp ? 200 : 500 });
  });
  const [clock, log] = [new VirtualClock(), new RecordingLog()];
  const check = createAuthenticator(
    { jwksUrl: `http://127.0.0.1:${server.addr.port}/`, allowAnonymous: false },
    clock,
    log,
  );
  assert.deepEqual((await Promise.all([check(first.token), check(first.token)])).map((one) => one?.user), [
    "first",
    "first",
  ]);
  const { x } = first.publicKey;
  for (const token of [stranger.token, await sign({ sub: "first" }, x!, "HS256")]) {
    await assert.rejects(check(token), /the token is not valid/);
  }
  assert.equal(issuer.fetches, 1);

  issuer.keys.push(second.publicKey);
  await clock.advance(6000);
  assert.equal((await check(second.token))?.user, "second");
  issuer.isUp = false;
  await clock.advance(3_600_000);
  assert.equal((await check(first.token))?.user, "first");
  await eventually("the failure is logged", () => log.lines[0]?.message === "cannot fetch the JWKS");
});

test("anonymous play is on only on loopback with no proxy and no secret, unless it is asked for", () => {
  const allows = (settings: Parameters<typeof accessFrom>[0]) => accessFrom(settings).allowAnonymous;
  const open = [{}, { HOST: "::1" }, { HOST: "localhost" }, { HOST: "0.0.0.0", ALLOW_ANONYMOUS: true }];
  assert.deepEqual([...open, { JWT_SECRET: SECRET }].map(allows), [true, true, true, true, false]);
  for (const settings of [{ HOST: "0.0.0.0" }, { HOST: "::" }, { TRUSTED_PROXIES: [parseAddressRange("127.0.0.1")] }]) {
    assert.throws(() => allows(settings), /set JWT_SECRET or JWKS_URL; or to let anyone in, --allow-anonymous/);
  }
  assert.throws(() => allows({ JWKS_URL: "http://keys.example/" }), /to an https address/);
});

test("a page may connect from the gateway's own origin, or from those that are listed", () => {
  const admits = (policy: ConstructorParameters<typeof Door>[0]) =>
    [undefined, "https://game.example", "https://game.example.evil.example", "http://localhost:5173", "null"]
      .map((origin) =>
        Number(typeof new Door(policy).enter({ ...NOBODY, origin, host: "game.example" }) === "function")
      );
  assert.deepEqual(admits({}), [1, 1, 0, 0, 0]);
  assert.deepEqual(admits({ isLocal: true }), [1, 0, 0, 1, 0]);
  assert.deepEqual(admits({ allowedOrigins: ["http://localhost:5173"] }), [1, 0, 0, 1, 0]);
  assert.deepEqual(admits({ allowedOrigins: ["*"] }), [1, 1, 1, 1, 1]);
});

test("an address is counted as the nearest hop that is not a trusted proxy, and IPv6 by its /64", () => {
  const door = new Door({ maxPerAddress: 1, trustedProxies: [parseAddressRange("10.0.0.0/8")] });
  const enter = (address: string, forwardedFor?: string) => door.enter({ ...NOBODY, address, forwardedFor });
  const leave = enter("10.0.0.1", "192.0.2.1") as () => void;
  const entries = [
    enter("::ffff:10.0.0.2", "198.51.100.9, 192.0.2.1:4711, 10.1.1.1"),
    enter("192.0.2.1", "198.51.100.1"),
    enter("10.0.0.1", "192.0.2.2"),
    enter("2001:db8::1"),
    enter("2001:db8::2"),
  ];
  assert.deepEqual(entries.map((entry) => typeof entry === "function"), [false, false, true, true, false]);
  leave();
  assert.equal(typeof enter("192.0.2.1"), "function");
});

test("on real sockets, a foreign page, an address over its limit and a full gateway are each told why", async () => {
  await using resources = new AsyncDisposableStack();
  const { url } = await startServices(resources, {
    ...{ MAX_CONNECTIONS: 2, MAX_CONNECTIONS_PER_ADDRESS: 1, ALLOW_ANONYMOUS: true },
    TRUSTED_PROXIES: [parseAddressRange("127.0.0.1")],
  });
  const open = (headers: Record<string, string>) =>
    resources.adopt(new WebSocket(`${url}ws`, { headers }), (socket) => socket.terminate());
  const refusal = async (headers: Record<string, string>) => String(await once(open(headers), "close"));
  assert.match(await refusal({ Origin: "https://evil.example" }), /^4010,.*ALLOWED_ORIGINS/);
  await once(open({ "X-Forwarded-For": "192.0.2.1" }), "open");
  assert.equal(await refusal({ "X-Forwarded-For": "192.0.2.1" }), "1013,this address has 1 connections already");
  await once(open({ "X-Forwarded-For": "192.0.2.2" }), "open");
  assert.equal(await refusal({ "X-Forwarded-For": "192.0.2.3" }), "1013,the gateway is full: 2 connections");
});
