import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { CloseCode, connect } from "sightline/client";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import { freePort } from "../../cli/private_redis.ts";
import type { Settings } from "../../cli/settings.ts";
import { parseAddressRange } from "../../gateway/connection_filter.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { eventually } from "../support/processes.ts";
import { startServices } from "../support/services.ts";
import { game } from "../support/small_game.ts";
import { skipNginx as skip, startNginx } from "./nginx.ts";

const [FIRST, SECOND] = ["127.0.0.1", "127.0.0.2"];

/** A gateway at each address, all on one port, and nginx in front. */
async function startSite(
  resources: AsyncDisposableStack,
  settings: Record<string, Settings>,
  options: { environment?: Record<string, string>; openFiles?: number } = {},
) {
  const gateways = { addresses: Object.keys(settings), port: freePort() };
  const services = await Promise.all(
    gateways.addresses.map((HOST) => startServices(resources, { ...settings[HOST], HOST, PORT: gateways.port })),
  );
  return { gateways, services, url: await startNginx(resources, { gateways, ...options }) };
}

async function join(resources: AsyncDisposableStack, url: string, count = 1) {
  const joinOne = async () => resources.adopt(await connect(url, game), async (client) => void await client.close());
  await Promise.all(Array.from({ length: count }, joinOne));
}

function open(resources: AsyncDisposableStack, url: string, headers: Record<string, string> = {}) {
  return resources.adopt(new WebSocket(`${url}ws`, { headers }), (socket) => socket.terminate());
}

test("new players go past a gateway that is not ready, or is gone", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { gateways, services: [full, ready], url } = await startSite(resources, {
    [FIRST]: { MAX_CONNECTIONS: 1 },
    [SECOND]: {},
  });
  gateways.addresses.push("127.0.0.3");
  await join(resources, full.url);
  await join(resources, url, 20);
  assert.deepEqual([full.guests.length, ready.guests.length], [1, 20]);
});

test("with no gateway ready a client is told why, through nginx as it is directly", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const settings = { MAX_CONNECTIONS: 1 };
  const { services, url } = await startSite(resources, { [FIRST]: settings, [SECOND]: settings });
  for (const service of services) await join(resources, service.url);
  for (const address of [url, services[0].url]) {
    await assert.rejects(connect(address, game), { code: CloseCode.Unavailable, reason: /the gateway is full/ });
  }
});

test("nginx follows a gateway that comes back at another address", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const { gateways, url } = await startSite(resources, { [FIRST]: {} });
  await join(resources, url);
  const moved = await startServices(resources, { HOST: SECOND, PORT: gateways.port });
  gateways.addresses = [SECOND];
  await eventually("a player reaches it", async () => {
    await (await connect(url, game)).close();
    return moved.guests.length > 0;
  });
});

test("players are spread over the gateways, and are not limited by the open files that nginx starts with", {
  skip,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const { services, url } = await startSite(resources, { [FIRST]: {}, [SECOND]: {} }, { openFiles: 64 });
  await join(resources, url, 50);
  // Those who waited for the same answer from the name server all went the same way.
  await eventually("each gateway has a player", async () => {
    await (await connect(url, game)).close();
    return services.every(({ guests }) => guests.length > 0);
  });
});

test("players behind a listed front proxy have their own addresses, and nobody else can claim one", {
  skip,
}, async () => {
  const settings = {
    ...{ MAX_CONNECTIONS_PER_ADDRESS: 1, ALLOW_ANONYMOUS: true },
    TRUSTED_PROXIES: [parseAddressRange("127.0.0.1")],
  };
  for (const FRONT_PROXIES of ["10.0.0.0/8, 127.0.0.1", "10.0.0.0/8", ""]) {
    await using resources = new AsyncDisposableStack();
    const { url } = await startSite(resources, { [FIRST]: settings }, { environment: { FRONT_PROXIES } });
    // A socket that was let in is closed for its text frame, and one that was not, for its address.
    const closeCodeFor = async (forwardedFor: string) => {
      const socket = open(resources, url, { "X-Forwarded-For": forwardedFor });
      socket.on("open", () => socket.send("text"));
      return (await once(socket, "close"))[0];
    };
    await once(open(resources, url, { "X-Forwarded-For": "192.0.2.1" }), "open");
    const isListed = FRONT_PROXIES.includes("127.0.0.1");
    assert.equal(await closeCodeFor("192.0.2.2, 10.1.1.1"), isListed ? CloseCode.TextFrame : CloseCode.Unavailable);
    assert.equal(await closeCodeFor("192.0.2.3, 192.0.2.1, 10.1.1.1"), CloseCode.Unavailable);
  }
});

test("a browser must ask nginx again for the page and its script", { skip }, async () => {
  await using resources = new AsyncDisposableStack();
  const page = await temporaryFolder(resources);
  await Deno.chmod(page, 0o755);
  for (const name of ["index.html", "main.js"]) Deno.writeTextFileSync(`${page}/${name}`, name, { mode: 0o644 });
  const url = await startNginx(resources, { page, gateways: { addresses: [], port: freePort() } });
  for (const path of ["", "main.js"]) {
    const first = await fetch(url + path, { method: "HEAD" });
    const again = await fetch(url + path, { method: "HEAD", headers: { "If-None-Match": first.headers.get("ETag")! } });
    assert.deepEqual([first, again].map(({ status, headers }) => [status, headers.get("Cache-Control")]), [
      [200, "no-cache"],
      [304, "no-cache"],
    ]);
  }
});
