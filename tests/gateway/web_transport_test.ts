import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { CloseCode, connect, WebSocketAdapter, WebTransportAdapter } from "sightline/client";
import { readSettings } from "../../cli/settings.ts";
import { certificateFiles, ownCertificates } from "../../cli/web_transport/certificate.ts";
import { offerIn } from "../../proto/datagrams/control.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { Cli, eventually, Program } from "../support/processes.ts";
import { startServices } from "../support/services.ts";
import { game } from "../support/small_game.ts";
import { TcpProxy } from "../support/tcp_proxy.ts";

const DAY_MS = 86_400_000;

async function join(resources, gateway) {
  const client = await connect(gateway, game, { interpolation: false });
  resources.defer(async () => void await client.close());
  return client;
}

const upgraded = (client) => eventually("it uses datagrams", () => client.stats.transport === "webtransport");

async function plays(client) {
  const { ticks } = client.stats;
  await eventually("it plays", () => client.stats.ticks > ticks + 30);
  assert.deepEqual([client.stats.resumes, client.stats.mismatches], [0, 0]);
}

/** Joins, and leaves the offer untaken. */
async function offerFrom(resources, url) {
  const socket = new WebSocketAdapter(url), listen = socket.onServerUpdate.bind(socket);
  let offer;
  socket.onServerUpdate = (callback) => listen((bytes) => (offer ??= offerIn(bytes), callback(bytes)));
  await join(resources, socket);
  return offer;
}

async function writeCertificate(folder, ...options) {
  const settings = { WEBTRANSPORT_CERT_FILE: `${folder}/cert.pem`, WEBTRANSPORT_KEY_FILE: `${folder}/key.pem` };
  const files = ["-out", settings.WEBTRANSPORT_CERT_FILE, "-keyout", settings.WEBTRANSPORT_KEY_FILE];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
  const args = ["req", "-x509", ...key, ...files, "-subj", "/CN=test", "-days", "10", ...options];
  assert.equal(await new Program("openssl", args).ended, 0);
  return settings;
}

test("a gateway offers nothing unless it is set up", async () => {
  await using resources = new AsyncDisposableStack();
  assert.equal(await offerFrom(resources, (await startServices(resources)).url), undefined);
});

test("a client whose WebSocket is cut plays on in datagrams, still counts against its address, and is told why it ends", async () => {
  await using resources = new AsyncDisposableStack();
  const services = new AsyncDisposableStack();
  const { url } = await startServices(resources.use(services), {
    WEBTRANSPORT_PORT: 0,
    MAX_CONNECTIONS_PER_ADDRESS: 1,
  });
  const proxy = await TcpProxy.start(Number(new URL(url).port)),
    first = await join(resources, `ws://127.0.0.1:${proxy.port}`);
  await upgraded(first);
  await plays(first);
  proxy[Symbol.dispose]();
  await plays(first);
  await assert.rejects(join(resources, url), /this address has 1 connections already/);
  assert.deepEqual(await first.close(), { code: CloseCode.Goodbye, reason: "goodbye" });
  const second = await eventually("there is room", () => join(resources, new WebTransportAdapter(url)).catch(() => {}));
  await upgraded(second);
  const dropped = new Promise((resolve) => second.onDrop(resolve));
  await services.disposeAsync();
  assert.deepEqual(await dropped, { code: CloseCode.ShuttingDown, reason: "the gateway is shutting down" });
});

test("a session with a wrong ticket is closed and sent nothing, and the port goes on working", async () => {
  await using resources = new AsyncDisposableStack();
  const { url } = await startServices(resources, { WEBTRANSPORT_PORT: 0 }), offer = await offerFrom(resources, url);
  const serverCertificateHashes = [{ algorithm: "sha-256", value: new Uint8Array(offer.hash) }];
  const stranger = new WebTransport(`${offer.url}0`, { serverCertificateHashes });
  await Promise.allSettled([stranger.ready, stranger.closed]);
  assert.equal((await stranger.datagrams.readable.getReader().read()).done, true);
  const distrustful = new WebTransport(offer.url);
  await assert.rejects(distrustful.ready);
  await upgraded(await join(resources, url));
});

test("a renewed certificate is taken up with no player dropped, and a broken one is logged and left", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources), files = await writeCertificate(folder);
  const { url, log } = await startServices(resources, { WEBTRANSPORT_PORT: 0, ...files });
  const [early, { hash }] = [await join(resources, url), await offerFrom(resources, url)];
  await upgraded(early);
  await Deno.writeTextFile(files.WEBTRANSPORT_KEY_FILE, "half written");
  await eventually("it complains", () => /keeps the certificate/.test(JSON.stringify(log.lines)));
  await upgraded(await join(resources, url));
  await writeCertificate(folder);
  await eventually("it is renewed", async () => {
    await using offers = new AsyncDisposableStack();
    return `${(await offerFrom(offers, url)).hash}` !== `${hash}`;
  });
  // Deno stops listening when the listener of an earlier certificate is collected.
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  await upgraded(await join(resources, url));
  await plays(early);
  await upgraded(early);
});

test("a gateway's own certificate is one that a browser trusts by its hash, and is made anew each day", async () => {
  const source = ownCertificates(), nowMs = Date.now(), first = await source(nowMs);
  const { validFromDate, validToDate } = new X509Certificate(first.cert);
  assert.ok(first.hash.length === 32 && validFromDate < nowMs - 6 * DAY_MS && validToDate > nowMs + 6 * DAY_MS);
  assert.equal(await source(nowMs + 0.9 * DAY_MS), first);
  assert.notDeepEqual((await source(nowMs + 1.1 * DAY_MS)).hash, first.hash);
});

test("certificate files read the same however they were saved, and what is wrong with one is named", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  const [cert, key] = Object.values(await writeCertificate(folder, "-days", "90")), nowMs = Date.now();
  const [certText, keyText] = [cert, key].map((path) => Deno.readTextFileSync(path));
  const both = `${folder}/both.pem`;
  await Deno.writeTextFile(both, `\ufeffBag Attributes\n${keyText}\n${certText}`.replaceAll("\n", "\r\n"));
  await startServices(resources, { WEBTRANSPORT_PORT: 0, WEBTRANSPORT_CERT_FILE: both, WEBTRANSPORT_KEY_FILE: both });
  assert.equal((await certificateFiles(cert, key)(nowMs)).hash, undefined, "an authority vouches for a long-lived one");

  for (const makeKey of [["genrsa", "-traditional"], ["ecparam", "-genkey", "-name", "secp384r1"]]) {
    const files = { WEBTRANSPORT_CERT_FILE: `${folder}/old.crt`, WEBTRANSPORT_KEY_FILE: `${folder}/old.key` };
    const sign = ["req", "-x509", "-key", "old.key", "-out", "old.crt", "-subj", "/CN=test"];
    for (const args of [[...makeKey, "-out", "old.key"], sign]) await new Program("openssl", args, {}, folder).ended;
    await startServices(resources, { WEBTRANSPORT_PORT: 0, ...files });
  }

  const otherKey = (await writeCertificate(await temporaryFolder(resources))).WEBTRANSPORT_KEY_FILE;
  await assert.rejects(certificateFiles(cert, key)(nowMs + 91 * DAY_MS), /expired on/);
  await assert.rejects(certificateFiles(cert, otherKey)(nowMs), /is not the key of/);
  await assert.rejects(certificateFiles(key, cert)(nowMs), /CERT_FILE holds no certificate/);
  await assert.rejects(certificateFiles(cert, cert)(nowMs), /KEY_FILE holds no private key/);
  await assert.rejects(certificateFiles(`${cert}x`, key)(nowMs), /Cannot read .* correct WEBTRANSPORT_CERT_FILE/);
});

test("settings that cannot work are named", async () => {
  await using resources = new AsyncDisposableStack();
  await assert.rejects(
    startServices(resources, { WEBTRANSPORT_HOST: "::1" }),
    /WEBTRANSPORT_HOST does nothing by itself/,
  );
  await assert.rejects(startServices(resources, { WEBTRANSPORT_PORT: 0, WEBTRANSPORT_KEY_FILE: "k" }), /Set both/);
  const { url } = await offerFrom(resources, (await startServices(resources, { WEBTRANSPORT_PORT: 0 })).url);
  const taken = Number(new URL(url).port);
  await assert.rejects(startServices(resources, { WEBTRANSPORT_PORT: taken }), /Cannot listen on UDP port .* in use/);

  const read = (text) => readSettings(["WEBTRANSPORT_ADDRESS"], { webtransportAddress: text }).WEBTRANSPORT_ADDRESS;
  assert.deepEqual(["EU.game.example", "https://a.example:443/", ":4433", "[::1]:9"].map(read), [
    { name: "eu.game.example", port: undefined },
    { name: "a.example", port: 443 },
    { name: undefined, port: 4433 },
    { name: "[::1]", port: 9 },
  ]);
  for (const text of ["4433", "a.example:0", "a.example/wt", "wss://a.example", "a b"]) {
    assert.throws(() => read(text), /a name, a port or both/, text);
  }
});

test("dev offers it with nothing set up, and a load test takes it up when asked", async () => {
  await using resources = new AsyncDisposableStack();
  const url = await resources.use(new Cli(["dev"], { PATH: "" })).url();
  const flags = ["--url", url, "--clients", "3", "--thin", "1", "--seconds", "3", "--webtransport"];
  const load = new Cli(["loadtest", ...flags]);
  assert.equal(await load.ended, 0, load.stderr);
  assert.match(load.stdout, /onWebTransport +[1-3]/);
});
