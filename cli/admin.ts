import { Counter, Gauge, Histogram, Registry } from "@prometheus-io/client";
import type { Hono } from "hono";
import { appWithHealth, type Health, type HttpListener, listen, type ListenAddress } from "../shared/service/http.ts";
import type { Metrics, Reading } from "../shared/service/metrics.ts";
import { addProcessMetrics } from "./process_metrics.ts";

const PREFIX = "sightline_";
const BUCKET_SECONDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.033, 0.05, 0.1, 0.25, 1];

/** A process's metrics, for Prometheus. If two services in it name the same counter or histogram, they share it. */
export class Admin implements Metrics {
  readonly #registry = new Registry();
  readonly #counterReaders = new Map<string, (() => Reading)[]>();

  constructor() {
    addProcessMetrics(this.#registry);
  }

  counter(name: string, help: string, read: () => Reading): void {
    if (this.#counterReaders.get(name)?.push(read)) return;
    const first = read(), readers = [read];
    this.#counterReaders.set(name, readers);
    new Counter({
      ...{ name: PREFIX + name, help, registers: [this.#registry] },
      labelNames: typeof first === "number" ? [] : [first.label],
      collect() {
        this.reset();
        for (const reading of readers.map((read) => read())) {
          if (typeof reading === "number") this.inc(reading);
          else for (const [value, count] of reading.values) this.inc({ [reading.label]: value }, count);
        }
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
    const histogram = this.#registry.getSingleMetric(PREFIX + name) as Histogram | undefined ?? new Histogram({
      name: PREFIX + name,
      help,
      registers: [this.#registry],
      buckets: BUCKET_SECONDS,
    });
    return (ms) => histogram.observe(ms / 1000);
  }

  serve(
    service: Health,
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
