import type { IncomingMessage, Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { Hono } from "hono";
import { SetupError } from "./setup_error.ts";

/** A connection that has said nothing for this long, and is not a WebSocket, is dropped. */
const IDLE_LIMIT_MS = 10_000;

export interface Health {
  /** Undefined if all is well. */
  readonly unreadyBecause: string | undefined;
}

export interface ListenAddress {
  readonly host: string;
  /** 0 takes any free port. */
  readonly port: number;
}

export interface HttpListener {
  readonly server: Server;
  readonly url: string;
  /** Resolves once any WebSockets are gone too. */
  close(): Promise<void>;
}

/** An app with /healthz and /readyz. */
export function appWithHealth(service: Health): Hono {
  return new Hono().get("/healthz", (c) => c.text("ok\n")).get("/readyz", (c) => {
    const problem = service.unreadyBecause;
    return problem === undefined ? c.text("ready\n") : c.text(`${problem}\n`, 503);
  });
}

/** Throws a `SetupError` if the address cannot be had. `portSetting` is how a user would name another. */
export async function listen(app: Hono, { host, port }: ListenAddress, portSetting: string): Promise<HttpListener> {
  const server = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server;
  server.timeout = server.headersTimeout = server.requestTimeout = IDLE_LIMIT_MS;
  // Some clients offer h2c with every request. The offer is ignored, and the request answered as any other.
  Object.assign(server, {
    shouldUpgradeCallback: ({ headers }: IncomingMessage): boolean =>
      headers.upgrade?.toLowerCase() === "websocket" && server.listenerCount("upgrade") > 0,
  });
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error) => reject(explain(error, host, port, portSetting)));
    server.listen(port, host, resolve);
  });
  const name = ["0.0.0.0", "::"].includes(host) ? "localhost" : host.includes(":") ? `[${host}]` : host;
  return {
    server,
    url: `http://${name}:${(server.address() as AddressInfo).port}/`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function explain(error: Error & { code?: string }, host: string, port: number, portSetting: string): SetupError {
  const otherPort = `choose another with ${portSetting}`;
  if (error.code === "EADDRINUSE") return new SetupError(`Port ${port} is taken on ${host}: ${otherPort}.`);
  if (error.code === "EACCES") return new SetupError(`This user may not listen on port ${port}: ${otherPort}.`);
  return new SetupError(
    `Cannot listen on ${host} (${error.code ?? error.message}): set --host or HOST to an address of this machine.`,
  );
}
