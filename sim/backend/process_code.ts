import { describeValue } from "../../base/values.ts";
import type { ServiceContext } from "../../shared/service/context.ts";
import type { Backend } from "../api/backend.ts";
import type { ProcessHooks, Routes } from "../api/server.ts";
import { LateHooks } from "../world/late_hooks.ts";

/** With the 8 s of a handover and the 4 s of late hooks, it fits the 15 s that compose allows. */
const SHUTDOWN_LIMIT_MS = 3000;

/** Runs the game's code that belongs to no world: `onBoot`, `onShutdown` and the routes. */
export class ProcessCode implements Routes {
  /** If so, it takes no more requests. */
  isStopping = false;
  readonly #context: Pick<ServiceContext, "clock" | "log">;
  readonly #hooks: ProcessHooks;
  readonly #backend: Backend;
  #routes: Routes | undefined;
  #hasBooted = false;

  constructor(context: Pick<ServiceContext, "clock" | "log">, hooks: ProcessHooks, backend: Backend) {
    [this.#context, this.#hooks, this.#backend] = [context, hooks, backend];
  }

  /** Throws what the game's code does. */
  async boot(): Promise<void> {
    await this.#hooks.onBoot?.(this.#backend);
    this.#hasBooted = true;
    if (this.#hooks.routes === undefined) return;
    const routes = this.#routes = this.#hooks.routes(this.#backend);
    if (typeof routes?.fetch === "function") return;
    throw new TypeError(`routes must return a Hono app, or anything else with a fetch, not ${describeValue(routes)}`);
  }

  /** The request's path is without `/api`. It never rejects. */
  async fetch(request: Request): Promise<Response> {
    if (this.#routes === undefined) return new Response("the server has no routes\n", { status: 404 });
    if (this.isStopping) return new Response("the sim is shutting down\n", { status: 503 });
    try {
      return await this.#routes.fetch(request);
    } catch (err) {
      this.#context.log.error({ err }, "a route failed");
      return new Response("the route failed: see the sim's log\n", { status: 500 });
    }
  }

  /** Resolves to whether `onShutdown` went well, and was done in time. */
  async shutDown(): Promise<boolean> {
    const { clock, log } = this.#context, { onShutdown } = this.#hooks, pending = new LateHooks();
    if (onShutdown === undefined || !this.#hasBooted) return true;
    let isDone = false;
    pending.add(
      Promise.try(onShutdown, this.#backend).then(
        () => isDone = true,
        (err) => log.error({ err }, "onShutdown failed"),
      ),
    );
    if (await pending.finish(clock, SHUTDOWN_LIMIT_MS) > 0) {
      log.error({ limitMs: SHUTDOWN_LIMIT_MS }, "stopped waiting for onShutdown");
    }
    return isDone;
  }
}
