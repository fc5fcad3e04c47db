import { existsSync, readdirSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { findProgram, findRedisProgram } from "../../cli/private_redis.ts";

/** A program that a suite needs. If it is missing the suite is skipped, with a line on how to get it; in CI it fails. */
function need(path: string | undefined, howToGet: string) {
  if (path !== undefined) return { path, skip: false };
  if (/^(true|1)$/i.test(Deno.env.get("CI") ?? "")) throw new Error(`CI may skip no suite: ${howToGet}`);
  console.warn(`Skipping a suite: ${howToGet}`);
  return { path: "", skip: true };
}

export function needRedis() {
  return need(
    findRedisProgram(),
    "it needs redis-server or valkey-server on PATH (apt install redis-server, or brew install redis).",
  );
}

/** Debian keeps the server's programs off PATH. The path is that of their folder. */
export function needPostgres() {
  const debian = "/usr/lib/postgresql";
  const folders = existsSync(debian) ? readdirSync(debian).map((version) => `${debian}/${version}/bin`) : [];
  const onPath = findProgram("initdb");
  return need(
    onPath ? dirname(realpathSync(onPath)) : folders.findLast((folder) => existsSync(`${folder}/initdb`)),
    "it needs a Postgres server (apt install postgresql, or brew install postgresql).",
  );
}

export function needChromium() {
  return need(
    Deno.env.get("CHROMIUM") || findProgram("chromium", "chromium-browser", "google-chrome"),
    "it needs chromium on PATH (apt install chromium), or CHROMIUM set to a browser's path.",
  );
}

export function needFirefox() {
  return need(findProgram("firefox-esr", "firefox"), "it needs firefox on PATH (apt install firefox-esr).");
}

export function needBun() {
  return need(findProgram("bun"), "it needs bun on PATH (npm install --global bun).");
}

export function needNginx() {
  return need(findProgram("nginx"), "it needs nginx on PATH (apt install nginx-light).");
}

export function needCompose() {
  return need(findProgram("docker-compose"), "it needs docker-compose on PATH (micromamba install docker-compose).");
}

export function needOpenssl() {
  return need(findProgram("openssl"), "it needs openssl on PATH (apt install openssl).");
}

export function needNpm() {
  return need(findProgram("git") && findProgram("npm"), "it needs git and npm on PATH, and a registry.");
}
