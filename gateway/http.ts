import { serveStatic } from "@hono/node-server/serve-static";
import type { Hono } from "hono";
import { appWithHealth, type Health, type HttpListener, listen, type ListenAddress } from "../shared/service/http.ts";
import type { SocketUpgrader } from "./connection.ts";
import { ConnectionFilter, type ConnectionPolicy } from "./connection_filter.ts";
import type { Gateway } from "./gateway.ts";
import { revalidate, tagOfFile, tagOfText } from "./page_cache.ts";
import { serveWebSockets } from "./web_sockets.ts";

/** Beside its WebSockets: those that are fetching the page, or are yet to be let in or refused. */
const SPARE_CONNECTIONS = 2000;

/** What is served at `/`. */
export interface Page {
  readonly folder?: string;
  readonly html?: string;
  /** As main.js. */
  readonly script?: string;
  readonly routes?: Hono;
}

export interface HttpOptions extends ListenAddress, ConnectionPolicy {
  readonly page?: Page;
  /** What `/readyz` tells of. Default: the gateway. */
  readonly health?: Health;
  readonly upgrader?: SocketUpgrader;
}

/** Serves a gateway's routes. Throws a `SetupError` if the address cannot be had. */
export async function serveGateway(gateway: Gateway, options: HttpOptions): Promise<HttpListener> {
  const { folder, html, script, routes } = options.page ?? {};
  const app = appWithHealth(options.health ?? gateway);
  app.get("/ws", (c) => c.text("open a WebSocket here\n", 426, { Upgrade: "websocket" }));
  if (routes !== undefined) app.route("/", routes);
  app.use(revalidate);
  if (html !== undefined) serveText(app, ["/", "/index.html"], html, "text/html; charset=UTF-8");
  if (script !== undefined) serveText(app, ["/main.js"], script, "text/javascript; charset=utf-8");
  if (folder !== undefined) {
    app.use(serveStatic({ root: folder, onFound: (path, c) => c.header("ETag", tagOfFile(path)) }));
  }
  const listener = await listen(app, options, "--port or PORT");
  listener.server.maxConnections = gateway.maxConnections + SPARE_CONNECTIONS;
  serveWebSockets(listener.server, "/ws", gateway, new ConnectionFilter(options), options.upgrader);
  return listener;
}

function serveText(app: Hono, paths: string[], text: string, type: string): void {
  const headers = { "Content-Type": type, ETag: tagOfText(text) };
  app.on("GET", paths, (c) => c.body(text, 200, headers));
}
