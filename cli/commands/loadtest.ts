import { createHistogram, type RecordableHistogram } from "node:perf_hooks";
import { SetupError } from "../../shared/service/setup_error.ts";
import { GameFolder } from "../game_folder.ts";
import { loadBot } from "../load/bot.ts";
import type { Report, ShareResult, WorkerShare } from "../load/worker.ts";

const DEFAULT_URL = "ws://127.0.0.1:8080";
/** Fewer than this are not worth a thread. */
const CLIENTS_PER_WORKER = 50;
const THIN_CLIENTS_PER_WORKER = 1000;

interface LoadtestSettings {
  readonly url?: readonly string[];
  readonly clients: number;
  readonly thin: number;
  readonly seconds: number;
  readonly world: string;
  readonly ramp: number;
  readonly bot?: string;
  readonly latency: number;
  readonly jitter: number;
  readonly workers?: number;
  readonly webtransport?: boolean;
  readonly json?: boolean;
}

export async function loadtest(folder: string | undefined, settings: LoadtestSettings): Promise<void> {
  if (settings.thin >= settings.clients) {
    throw new SetupError(
      `Set --thin below --clients (${settings.clients}): only a real client can check what it is sent.`,
    );
  }
  if (settings.webtransport && typeof WebTransport === "undefined") {
    throw new SetupError(`--webtransport needs Deno's QUIC: add "unstable": ["net"] to deno.json.`);
  }
  // Here first, so that a mistake in the game is told once.
  await new GameFolder(folder).loadGame();
  if (settings.bot !== undefined) await loadBot(settings.bot);
  const {
    clients,
    thin,
    seconds,
    world,
    bot,
    ramp,
    latency: roundTripMs,
    jitter: jitterMs,
    url: urls = [DEFAULT_URL],
  } = settings;
  const needed = (clients - thin) / CLIENTS_PER_WORKER + thin / THIN_CLIENTS_PER_WORKER;
  const usual = Math.min(navigator.hardwareConcurrency, Math.ceil(needed));
  const count = Math.min(clients, settings.workers ?? usual);
  const echoMicros = createHistogram();
  const workers = Array.from({ length: count }, (_, worker) => {
    const numbers = Array.from({ length: clients }, (_, number) => number).filter((number) =>
      number % count === worker
    );
    return startWorker({
      folder,
      urls,
      webTransport: settings.webtransport ?? false,
      world,
      seconds,
      numbers,
      firstThin: clients - thin,
      bot,
      rampMs: ramp * 1000,
      network: { roundTripMs, jitterMs },
    }, echoMicros);
  });
  await Promise.all(workers.map(({ joined }) => joined));
  console.error(`${clients} clients are in. Playing for ${seconds} s…`);
  const results = await Promise.all(workers.map(({ play }) => play()));

  const lost = results.flatMap(({ lostBecause }) => lostBecause);
  if (lost.length > 0) console.error(`${lost.length} were disconnected: ${lost[0]}`);
  const all = (name: Exclude<keyof ShareResult, "lostBecause">): number[] => results.map((result) => result[name]);
  const total = (name: Parameters<typeof all>[0]): number => all(name).reduce((sum, figure) => sum + figure);
  const [p50, p99] = [50, 99].map((percentile) =>
    echoMicros.count && rounded(echoMicros.percentile(percentile) / 1000)
  );
  const figures = {
    clients,
    connectedAtEnd: clients - lost.length,
    ticksPerSecond: rounded(total("ticksPerSecond") / clients),
    bytesPerClientSecond: rounded(total("bytesPerSecond") / clients),
    inputToEchoMs: { p50, p99 },
    longestGapMs: rounded(Math.max(...all("longestGapMs"))),
    fewestInView: Math.min(...all("fewestInView")),
    checks: total("checks"),
    mismatches: total("mismatches"),
    resyncs: total("resyncs"),
    resumes: total("resumes"),
    rejoins: total("rejoins"),
    ...settings.webtransport && { onWebTransport: total("onWebTransport") },
  };
  for (const [name, value] of Object.entries({ ...figures, inputToEchoMs: `p50 ${p50}, p99 ${p99}` })) {
    console.log(`${name.padEnd(22)}${value}`);
  }
  if (settings.json) console.log(JSON.stringify(figures));
  if (figures.mismatches > 0 || lost.length > 0) Deno.exitCode = 1;
}

function startWorker(
  share: WorkerShare,
  echoMicros: RecordableHistogram,
): { joined: Promise<void>; play(): Promise<ShareResult> } {
  const worker = new Worker(new URL("../load/worker.ts", import.meta.url), { type: "module" });
  const [joined, done] = [Promise.withResolvers<void>(), Promise.withResolvers<ShareResult>()];
  worker.onmessage = ({ data: report }: MessageEvent<Report>) => {
    if (report.type === "joined") joined.resolve();
    else if (report.type === "done") done.resolve(report.result);
    else if (report.type === "echoes") {
      for (const ms of report.echoesMs) echoMicros.record(Math.max(1, Math.round(ms * 1000)));
    } else joined.reject(new SetupError(`${report.reason}. Check --url, --world and the game's folder.`));
  };
  worker.postMessage(share);
  return {
    joined: joined.promise,
    play() {
      worker.postMessage("play");
      return done.promise.finally(() => worker.terminate());
    },
  };
}

function rounded(value: number): number {
  return Math.round(value * 100) / 100;
}
