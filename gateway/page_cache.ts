import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import type { Context, Next } from "hono";

/**
 * Has a browser ask before it uses its copy of a file, and answers 304 if that copy's `ETag` still holds. Left to
 * itself a browser keeps main.js over a reload, and with it a schema that the sims refuse.
 */
export async function revalidate(c: Context, next: Next): Promise<void> {
  await next();
  c.header("Cache-Control", "no-cache");
  const tag = c.res.headers.get("ETag");
  if (tag === null || !c.res.ok || !c.req.header("If-None-Match")?.includes(tag.replace(/^W\//, ""))) return;
  await c.res.body?.cancel();
  // Otherwise Hono would carry the file's headers over, its length among them.
  c.res = undefined;
  c.res = new Response(null, { status: 304, headers: { "Cache-Control": "no-cache", ETag: tag } });
}

export function tagOfText(text: string): string {
  return `"${createHash("sha256").update(text).digest("base64url")}"`;
}

/** Reads no content, since an asset may be large. `ctime` tells builds apart even if their tool fixes `mtime`. */
export function tagOfFile(path: string): string {
  const { size, mtimeMs, ctimeMs } = statSync(path);
  return `W/"${size}-${mtimeMs}-${ctimeMs}"`;
}
