import { Hono } from "hono";
import { html } from "hono/html";

const SCRIPT_PATH = "/__dev/reload.js";
const POLL_MS = 400;

/** A file and not inline, for a page with a content security policy. */
export const RELOAD_TAG = `<script src="${SCRIPT_PATH}" defer></script>`;

/** The routes with which a page reloads itself once something else answers at its address. */
export function reloadRoutes(): Hono {
  const run = crypto.randomUUID();
  const script = `setInterval(async () => {
  const run = await fetch("/__dev/run").then((response) => response.text(), () => "${run}");
  if (run !== "${run}") location.reload();
}, ${POLL_MS});`;
  return new Hono()
    .get("/__dev/run", (c) => c.text(run, 200, { "Cache-Control": "no-store" }))
    .get(SCRIPT_PATH, (c) => c.body(script, 200, { "Content-Type": "text/javascript", "Cache-Control": "no-store" }));
}

/** Stands in for a game that does not start. */
export function mistakeApp(complaint: string): Hono {
  return reloadRoutes().get("*", (c) =>
    c.html(html`
      <!DOCTYPE html>
      <title>The game has a mistake</title>
      <link rel="icon" href="data:,">
      <script src="${SCRIPT_PATH}" defer></script>
      <body style="background: #1b1216; color: #fdd; font-family: system-ui; margin: 2em">
        <h1>The game has a mistake</h1>
        <pre style="white-space: pre-wrap">${complaint}</pre>
        <p>This page reloads when you save.</p>
      </body>
    `));
}
