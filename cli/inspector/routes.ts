import { readFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { join } from "node:path";
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { timingSafeEqual } from "hono/utils/buffer";
import { isLoopback } from "../../gateway/connection_filter.ts";
import type { Inspector } from "../../sim/inspector/inspector.ts";
import { PACKAGE_ROOT } from "../package.ts";

/** With no token, it must be reachable only from this machine. */
export function inspectorRoutes(inspector: Inspector, token: string | undefined): Hono {
  const read = (name: string): string => readFileSync(join(PACKAGE_ROOT, "cli/inspector/page", name), "utf8");
  const number = (text: string | undefined): number | undefined => text ? Number(text) : undefined;
  return new Hono().get("/inspector/", (c) => c.redirect("/inspector")).basePath("/inspector")
    .use(secureHeaders({ contentSecurityPolicy: { defaultSrc: ["'self'"], imgSrc: ["data:"] } }))
    .get("/", (c) => c.html(read("index.html")))
    .get("/style.css", (c) => c.body(read("style.css"), 200, { "Content-Type": "text/css" }))
    .get(
      "/:name{(?:main|api|map|tables|tree)\\.ts}",
      (c) => c.body(stripTypeScriptTypes(read(c.req.param("name"))), 200, { "Content-Type": "text/javascript" }),
    )
    .use("/api/*", async (c, next) => {
      // Another site's page can point a name of its own at loopback.
      const isAllowed = token === undefined
        ? isLoopback(new URL(c.req.url).hostname)
        : await timingSafeEqual(`Bearer ${token}`, c.req.header("Authorization") ?? "");
      return isAllowed ? await next() : c.text("this needs the INSPECTOR_TOKEN, as a bearer token\n", 401);
    })
    .get("/api/sims", async (c) => c.json(await inspector.sims()))
    .get("/api/worlds/:world", async (c) => {
      const { player, entity, search } = c.req.query();
      return c.json(
        await inspector.world({
          world: c.req.param("world"),
          player: number(player),
          entity: number(entity),
          search,
        }) ?? null,
      );
    })
    .get("/api/grids/:world", async (c) => c.json(await inspector.grid(c.req.param("world")) ?? null))
    .onError((error, c) => c.text(`${error.message}\n`, 503));
}
