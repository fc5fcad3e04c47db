import { describeValue } from "../base/values.ts";
import type { Store } from "../sim/api/store.ts";
import { defineStore } from "../sim/saves/engine.ts";
import { MemoryDriver, realStores } from "./memory_driver.ts";
import { WorkerDriver } from "./worker_driver.ts";

/** Keeps saves in a SQLite file, which is made if it is not there. Sims on one machine may share it. */
export function sqliteStore(path: string): Store {
  if (typeof path === "string" && path.includes("://")) {
    throw new TypeError("sqliteStore takes the path of a file, and not a URL: for Postgres, use postgresStore");
  }
  if (typeof path !== "string" || path.trim() === "" || path === ":memory:") {
    throw new TypeError(`sqliteStore takes the path of a file, such as "saves.db", not ${describeValue(path)}`);
  }
  return inWorker(() => new Worker(new URL("./sqlite_worker.ts", import.meta.url), { type: "module" }), path);
}

/** Keeps saves in a Postgres database, at a URL such as `postgres://user:password@host/database`. */
export function postgresStore(url: string): Store {
  // The message leaves the URL out, since it may have a password.
  if (typeof url !== "string" || !/^postgres(ql)?:\/\//i.test(url.trim())) {
    const given = typeof url === "string" && url !== "" ? "and was given other text" : `not ${describeValue(url)}`;
    throw new TypeError(`postgresStore takes a URL that starts with postgres://, ${given}`);
  }
  return inWorker(() => new Worker(new URL("./postgres_worker.ts", import.meta.url), { type: "module" }), url.trim());
}

/** Keeps saves for as long as the process lasts. It is for tests. */
export function memoryStore(): Store {
  return defineStore(new MemoryDriver());
}

function inWorker(startWorker: () => Worker, address: string): Store {
  const store = defineStore(new WorkerDriver(startWorker, address));
  realStores.add(store);
  return store;
}
