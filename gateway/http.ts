import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { Hono } from "hono";
import { SetupError } from "../shared/service/setup_error.ts";
import type { Gateway } from "./gateway.ts";
import { serveWebSockets } from "./web_sockets.ts";

export interface HttpOptions {
  readonly host: string;
  /** 0 takes any free port. */
  readonly port: number;
  /** A folder to serve at `/`. */
  readonly staticDir?: string;
}

export interface HttpListener {
  readonly port: number;
  /** Resolves once the sockets that the gateway closed are gone too. */
  close(): Promise<void>;
}

/** Serves a gateway's routes. Throws a `SetupError` if the address cannot be had. */
export async function listen(gateway: Gateway, { host, port, staticDir }: HttpOptions): Promise<HttpListener> {
  const app = new Hono();
  app.get("/healthz", (c) => c.text("ok\n"));
  app.get("/readyz", (c) => {
    const problem = gateway.unreadyBecause;
    return problem === undefined ? c.text("ready\n") : c.text(`${problem}\n`, 503);
  });
  app.get("/ws", (c) => c.text("open a WebSocket here\n", 426, { Upgrade: "websocket" }));
  if (staticDir !== undefined) app.use(serveStatic({ root: staticDir }));

  const server = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server;
  serveWebSockets(server, "/ws", gateway);
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error) => reject(explain(error, host, port)));
    server.listen(port, host, resolve);
  });
  return {
    port: (server.address() as AddressInfo).port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function explain(error: Error & { code?: string }, host: string, port: number): SetupError {
  const otherPort = "choose another with --port or PORT";
  if (error.code === "EADDRINUSE") return new SetupError(`Port ${port} is taken on ${host}: ${otherPort}.`);
  if (error.code === "EACCES") return new SetupError(`This user may not listen on port ${port}: ${otherPort}.`);
  return new SetupError(
    `Cannot listen on ${host} (${error.code ?? error.message}): set --host or HOST to an address of this machine.`,
  );
}
