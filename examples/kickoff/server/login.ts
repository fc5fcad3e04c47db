// Accounts with no sign-up: a page makes up a secret and keeps it, and the user is whoever knows that secret.
import { Hono } from "hono";
import type { Backend } from "sightline/server";

const LEAST_SECRET_BYTES = 32;

export function loginRoutes(backend: Backend): Hono {
  return new Hono().post("/login", async (c) => {
    const secret = await c.req.arrayBuffer();
    if (secret.byteLength < LEAST_SECRET_BYTES) return c.text(`A secret needs ${LEAST_SECRET_BYTES} bytes.`, 400);
    return c.text(await backend.issueToken(new Uint8Array(await crypto.subtle.digest("SHA-256", secret)).toHex()));
  });
}
