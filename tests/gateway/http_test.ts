import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { temporaryFolder } from "../support/deno_tool.ts";
import { startServices } from "../support/services.ts";

async function ask(url: string, headers: Record<string, string> = {}) {
  const [response] = await once(get(url, { headers, agent: false }), "response");
  const { etag, "cache-control": caching } = response.headers;
  return { status: response.statusCode, body: await text(response), caching, etag };
}

/** Returns the tag that a browser would keep. */
async function assertRevalidated(url: string, body: string, oldTag = '"none"') {
  const { etag, ...first } = await ask(url, { "If-None-Match": oldTag });
  assert.deepEqual(first, { status: 200, body, caching: "no-cache" });
  assert.deepEqual(await ask(url, { "If-None-Match": etag }), { status: 304, body: "", caching: "no-cache", etag });
  return etag;
}

test("a browser must ask again for a built page, and is sent it only if it has changed", async () => {
  await using resources = new AsyncDisposableStack();
  const tags = new Map<string, string>();
  for (const release of ["one", "two"]) {
    const { url } = await startServices(resources, {}, { html: release, script: release });
    for (const path of ["", "index.html", "main.js"]) {
      tags.set(path, await assertRevalidated(url + path, release, tags.get(path)));
    }
  }
});

test("so it must for a static folder, also when a release goes back to older files", async () => {
  await using resources = new AsyncDisposableStack();
  const folder = await temporaryFolder(resources);
  const { url } = await startServices(resources, {}, { folder });
  const tags = new Map<string, string>();
  for (const [release, modifiedAt] of [["two", 2000], ["one", 1000]] as const) {
    for (const path of ["", "main.js", "level.json"]) {
      const file = `${folder}/${path || "index.html"}`;
      Deno.writeTextFileSync(file, release);
      Deno.utimeSync(file, modifiedAt, modifiedAt);
      tags.set(path, await assertRevalidated(url + path, release, tags.get(path)));
    }
  }
  assert.equal((await ask(`${url}missing.js`)).status, 404);
});

test("a request that offers an upgrade to h2c is answered as any other", async () => {
  await using resources = new AsyncDisposableStack();
  const { url } = await startServices(resources, {}, { html: "page" });
  const offer = { Connection: "Upgrade, HTTP2-Settings", Upgrade: "h2c", "HTTP2-Settings": "AAMAAABk" };
  for (const path of ["readyz", "healthz", "", "ws"]) {
    assert.deepEqual(await ask(url + path, offer), await ask(url + path));
  }
});
