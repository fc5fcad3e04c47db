import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { mount } from "hono/mount";
import type { Routes } from "../sim/api/server.ts";

const MAX_BODY_BYTES = 1024 * 1024;

/** A game's own routes, under `/api`. */
export function gameRoutes(routes: Routes): Hono {
  const onError = (): Response => new Response(`a request may hold at most ${MAX_BODY_BYTES} bytes\n`, { status: 413 });
  const limit = bodyLimit({ maxSize: MAX_BODY_BYTES, onError });
  return new Hono().all("/api/*", limit, mount((request) => routes.fetch(request)));
}
