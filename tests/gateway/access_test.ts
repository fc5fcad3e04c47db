import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { sign } from "hono/jwt";
import { SignJWT } from "jose";
import { CloseCode, connect } from "sightline/client";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import { accessFrom } from "../../cli/access.ts";
import { createAuthenticator } from "../../gateway/auth.ts";
import { ConnectionFilter, parseAddressRange } from "../../gateway/connection_filter.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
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
  const claims = { sub: kid, aud: "arena" };
  return {
    publicKey: await jwk(pair.publicKey),
    token: await sign(claims, await jwk(pair.privateKey), "ES256"),
    tokenWith: (header: object, changes = {}) =>
      new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg: "ES256", kid, ...header }).sign(pair.privateKey),
  };
}

/** An issuer on loopback, and an authenticator that believes it. */
function startIssuer(resources: AsyncDisposableStack, keys: object[]) {
  const issuer = { keys, fetches: 0, isUp: true };
  const server = resources.use(Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => {
    issuer.fetches++;
    return Response.json({ keys: issuer.keys }, { status: issuer.isUp ? 200 : 500 });
  }));
  const [clock, log, jwksUrl] = [new VirtualClock(), new RecordingLog(), `http://127.0.0.1:${server.addr.port}/`];
  const check = createAuthenticator({ jwksUrl, audience: "arena", allowAnonymous: false }, clock, log);
  return { issuer, clock, log, jwksUrl, check };
}

const inSeconds = (seconds: number) => Math.floor(Date.now() / 1000) + seconds;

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
    [await token({ exp: inSeconds(-1) }), "the token has expired"],
    [await token({ nbf: inSeconds(3600) }), "the token is not valid yet"],
    [await token({ aud: undefined }), "the token is for another audience"],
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
  await using resources = new AsyncDisposableStack();
  const { issuer, clock, log, check } = startIssuer(resources, [first.publicKey]);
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

test("a withdrawn key lets nobody in once the keys are old, also after the issuer was away", async () => {
  const [first, second, third] = await Promise.all(["first", "second", "third"].map(keyPair));
  await using resources = new AsyncDisposableStack();
  const { issuer, clock, check } = startIssuer(resources, [first.publicKey, second.publicKey]);
  await check(first.token);
  issuer.keys = [second.publicKey];
  await clock.advance(601_000);
  await Promise.all([1, 2].map(() => assert.rejects(check(first.token), /the token is not valid/)));
  assert.equal(issuer.fetches, 2);

  issuer.isUp = false;
  await clock.advance(601_000);
  for (const _ of [1, 2]) assert.equal((await check(second.token))?.user, "second");
  assert.equal(issuer.fetches, 3);
  Object.assign(issuer, { isUp: true, keys: [third.publicKey] });
  await clock.advance(6000);
  await assert.rejects(check(second.token), /the token is not valid/);
});

test("a client is told to come back later if the keys have never been fetched", async () => {
  await using resources = new AsyncDisposableStack();
  const { issuer, check } = startIssuer(resources, []);
  issuer.isUp = false;
  await assert.rejects(check((await keyPair("first")).token), { code: CloseCode.Unavailable });
});

test("an access token, an early one and one that names no key pass; a notice of logout does not", async () => {
  const [first, second, stranger] = await Promise.all(["first", "second", "stranger"].map(keyPair));
  await using resources = new AsyncDisposableStack();
  const { check } = startIssuer(resources, [first.publicKey, second.publicKey]);
  for (const header of [{}, { typ: "at+jwt" }, { typ: "application/at+JWT" }, { kid: undefined }]) {
    for (const claims of [{}, { nbf: inSeconds(2) }, { iat: inSeconds(2) }, { aud: ["chess", "arena"] }]) {
      assert.equal((await check(await second.tokenWith(header, claims)))?.user, "second");
    }
    await assert.rejects(check(await second.tokenWith(header, { exp: 1 })), /the token has expired/);
    await assert.rejects(check(await stranger.tokenWith(header)), /the token is not valid/);
  }
  await assert.rejects(check(await first.tokenWith({ typ: "logout+jwt" })), /the token is not valid/);
});

test("a secret may hold any words, but may not be a public key", async () => {
  for (const secret of [`PRIVATE ${SECRET}`, `PUBLIC ${SECRET}`]) {
    const access = accessFrom({ JWT_SECRET: secret, JWT_ISSUER: "us" });
    const check = createAuthenticator(access, new VirtualClock(), new RecordingLog());
    const token = (iss: string) =>
      new SignJWT({ sub: "ada", iss }).setProtectedHeader({ alg: "HS256" }).sign(new TextEncoder().encode(secret));
    assert.equal((await check(await token("us")))?.user, "ada");
    await assert.rejects(check(await token("them")), /the token is from another issuer/);
  }
  assert.throws(() => accessFrom({ JWT_SECRET: "-----BEGIN PUBLIC KEY-----\nMFkw" }), /is a public key/);
});

// `accessFrom` reads these addresses as text. Nothing is fetched.
test("keys that a provider shares among its customers need an audience", () => {
  const shared = [
    ["Firebase", "www.googleapis.com/service_accounts/v1/jwk/securetoken@system.gserviceaccount.com"],
    ["Firebase", "www.googleapis.com/robot/v1/metadata/jwk/securetoken%40system.gserviceaccount.com"],
    ["Firebase", "firebaseappcheck.googleapis.com/v1/jwks"],
    ["Google", "WWW.googleapis.com.:443/oauth2/v3/certs"],
    ["Google", "www.gstatic.com/iap/verify/public_key-jwk"],
    ["Apple", "appleid.apple.com/auth/keys"],
    ["Microsoft", "login.microsoftonline.com/a-tenant/discovery/v2.0/keys"],
    ["Microsoft", "login.windows.net/common/discovery/keys"],
    ["Microsoft", "a-tenant.ciamlogin.com/a-tenant/discovery/v2.0/keys"],
  ];
  for (const [provider, address] of shared) {
    const settings = { JWKS_URL: `https://${address}`, JWT_ISSUER: "them" };
    assert.throws(() => accessFrom(settings), SetupError);
    assert.throws(() => accessFrom(settings), { message: new RegExp(`^${provider} .* set JWT_AUDIENCE`) });
    assert.equal(accessFrom({ ...settings, JWT_AUDIENCE: "arena" }).audience, "arena");
  }
  const own = [
    "keys.example/appleid.apple.com/",
    "appleid.apple.com.example/keys",
    "storage.googleapis.com/a-bucket/keys.json",
    "www.googleapis.com/service_accounts/v1/jwk/login@a-project.iam.gserviceaccount.com",
  ];
  for (const address of own) accessFrom({ JWKS_URL: `https://${address}` });
});

test("a gateway warns at the start of any other keys with no audience", async () => {
  await using resources = new AsyncDisposableStack();
  const { issuer, jwksUrl, log: withAudience } = startIssuer(resources, []);
  const { log } = await startServices(resources, { JWKS_URL: jwksUrl });
  assert.match(String(log.lines[0].message), /JWT_AUDIENCE is not set/);
  assert.deepEqual([withAudience.lines, issuer.fetches], [[], 0]);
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
  const admits = (policy: ConstructorParameters<typeof ConnectionFilter>[0]) =>
    [undefined, "https://game.example", "https://game.example.evil.example", "http://localhost:5173", "null"]
      .map((origin) =>
        Number("leave" in new ConnectionFilter(policy).enter({ ...NOBODY, origin, host: "game.example" }))
      );
  assert.deepEqual(admits({}), [1, 1, 0, 0, 0]);
  assert.deepEqual(admits({ isLocal: true }), [1, 0, 0, 1, 0]);
  assert.deepEqual(admits({ allowedOrigins: ["http://localhost:5173"] }), [1, 0, 0, 1, 0]);
  assert.deepEqual(admits({ allowedOrigins: ["*"] }), [1, 1, 1, 1, 1]);
});

test("an address is counted as the nearest hop that is not a trusted proxy, and IPv6 by its /64", () => {
  const filter = new ConnectionFilter({ maxPerAddress: 1, trustedProxies: [parseAddressRange("10.0.0.0/8")] });
  const enter = (address: string, forwardedFor?: string) => filter.enter({ ...NOBODY, address, forwardedFor });
  const { leave, address } = enter("10.0.0.1", "192.0.2.1") as { leave(): void; address: object };
  assert.deepEqual(address, { key: "192,0,2,1", maxConnections: 1 });
  const entries = [
    enter("::ffff:10.0.0.2", "198.51.100.9, 192.0.2.1:4711, 10.1.1.1"),
    enter("192.0.2.1", "198.51.100.1"),
    enter("10.0.0.1", "192.0.2.2"),
    enter("2001:db8::1"),
    enter("2001:db8::2"),
  ];
  assert.deepEqual(entries.map((entry) => "leave" in entry), [false, false, true, true, false]);
  leave();
  assert.ok("leave" in enter("192.0.2.1"));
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

test("on real sockets, a sim knows each client's address, and limits its joins", async () => {
  await using resources = new AsyncDisposableStack();
  const { url } = await startServices(resources, { MAX_CONNECTIONS_PER_ADDRESS: 7 });
  await assert.rejects(async () => {
    for (let i = 0; i < 500; i++) await (await connect(url, game)).close();
  }, /this address has reached its limit of 60 joins a minute/);
});
