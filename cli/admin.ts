import { Counter, Gauge, Histogram, Registry } from "@prometheus-io/client";
import type { Hono } from "hono";
import { appWithHealth, type HttpListener, listen, type ListenAddress } from "../shared/service/http.ts";
import type { Metrics, Reading } from "../shared/service/metrics.ts";
import { addProcessMetrics } from "./process_metrics.ts";

const PREFIX = "sightline_";
const BUCKET_SECONDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.033, 0.05, 0.1, 0.25, 1];

/** One service's metrics, for Prometheus, with the process's own. */
export class Admin implements Metrics {
  readonly #registry = new Registry();

  constructor() {
    addProcessMetrics(this.#registry);
  }

  counter(name: string, help: string, read: () => Reading): void {
    const first = read();
    new Counter({
      ...{ name: PREFIX + name, help, registers: [this.#registry] },
      labelNames: typeof first === "number" ? [] : [first.label],
      collect() {
        const reading = read();
        this.reset();
        if (typeof reading === "number") this.inc(reading);
        else for (const [value, count] of reading.values) this.inc({ [reading.label]: value }, count);
      },
    });
  }

  gauge(name: string, help: string, read: () => number): void {
    new Gauge({
      name: PREFIX + name,
      help,
      registers: [this.#registry],
      collect() {
        this.set(read());
      },
    });
  }

  histogram(name: string, help: string): (ms: number) => void {
    const histogram = new Histogram({
      name: PREFIX + name,
      help,
      registers: [this.#registry],
      buckets: BUCKET_SECONDS,
    });
    return (ms) => histogram.observe(ms / 1000);
  }

  serve(
    service: { readonly unreadyBecause: string | undefined },
    address: ListenAddress,
    routes?: Hono,
  ): Promise<HttpListener> {
    const registry = this.#registry;
    const app = appWithHealth(service)
      .get("/metrics", async (c) => c.body(await registry.metrics(), 200, { "Content-Type": registry.contentType }));
    if (routes) app.route("/", routes);
    return listen(app, address, "--admin-port or ADMIN_PORT");
  }
}
