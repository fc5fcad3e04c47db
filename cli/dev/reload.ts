import { readFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { join } from "node:path";
import { Hono } from "hono";
import { html, raw } from "hono/html";
import { isLoopback } from "../../gateway/connection_filter.ts";
import { PACKAGE_ROOT } from "../package.ts";

const SCRIPT_PATH = "/__dev/reload.js";

/**
 * The routes and the tag with which a page shows `problems`, and reloads itself once something else answers at its
 * address. The script is a file, for a page with a content security policy, and runs before any module can throw.
 */
export function pageHelper(problems: Iterable<string> = []): { routes: Hono; tag: string } {
  const run = crypto.randomUUID(), noStore = { "Cache-Control": "no-store" };
  const script = (): string =>
    `{${stripTypeScriptTypes(readFileSync(join(PACKAGE_ROOT, "cli/dev/page_script.ts"), "utf8"))}}`;
  const routes = new Hono()
    // Another site's page can point a name of its own at loopback.
    .get(
      "/__dev/run",
      (c) => c.json({ run, problems: isLoopback(new URL(c.req.url).hostname) ? [...problems] : [] }, 200, noStore),
    )
    .get(SCRIPT_PATH, (c) => c.body(script(), 200, { "Content-Type": "text/javascript", ...noStore }));
  return { routes, tag: `<script src="${SCRIPT_PATH}?run=${run}"></script>` };
}

/** Stands in for a game that does not run. */
export function mistakeApp(complaint: string): Hono {
  const { routes, tag } = pageHelper();
  return routes.get("*", (c) =>
    c.html(html`
      <!DOCTYPE html>
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <title>The game has a mistake</title>
      <link rel="icon" href="data:,">
      ${raw(tag)}
      <body style="background: #1b1216; color: #fdd; font-family: system-ui; margin: 2em">
        <h1>The game has a mistake</h1>
        <pre style="white-space: pre-wrap; overflow-wrap: anywhere">${complaint}</pre>
        <p>This page reloads when you save.</p>
      </body>
    `));
}
