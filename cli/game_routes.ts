import { Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { mount } from "hono/mount";
import type { Routes } from "../sim/api/server.ts";

const MAX_BODY_BYTES = 1024 * 1024;

/** A game's own routes, under `/api`. */
export function gameRoutes(routes: Routes): Hono {
  const onError = (): Response => new Response(`a request may hold at most ${MAX_BODY_BYTES} bytes\n`, { status: 413 });
  const limit = bodyLimit({ maxSize: MAX_BODY_BYTES, onError });
  // The HTTP server's stand-in for a request will not do for the limit, which copies one that states no length.
  const withRealRequest: MiddlewareHandler = (context, next) => {
    const { url, method, headers, body, signal } = context.req.raw;
    context.req.raw = new Request(url, { method, headers, body, signal });
    return next();
  };
  return new Hono().all("/api/*", withRealRequest, limit, mount((request) => routes.fetch(request)));
}
