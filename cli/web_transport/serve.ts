import { isLoopback } from "../../gateway/connection_filter.ts";
import { DatagramHub } from "../../gateway/datagrams/datagram_hub.ts";
import { QuicListener } from "../../gateway/datagrams/quic_listener.ts";
import { every, systemClock } from "../../shared/clock.ts";
import type { Log } from "../../shared/service/log.ts";
import type { Metrics } from "../../shared/service/metrics.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { DEFAULT_HOST } from "../access.ts";
import type { Settings } from "../settings.ts";
import { type Certificate, certificateFiles, type CertificateSource, ownCertificates } from "./certificate.ts";

/** How often it looks for a renewed certificate. */
const RENEWAL_CHECK_MS = 5000;

interface WebTransportContext {
  readonly resources: AsyncDisposableStack;
  readonly settings: Settings;
  readonly log: Log;
  readonly admin?: Metrics;
}

/** Listens on WEBTRANSPORT_PORT until `resources` is disposed of. Throws a `SetupError`. */
export async function serveWebTransport(
  { resources, settings, log, admin }: WebTransportContext,
  makeSecret: () => string,
): Promise<DatagramHub> {
  const { WEBTRANSPORT_CERT_FILE: certFile, WEBTRANSPORT_KEY_FILE: keyFile, WEBTRANSPORT_ADDRESS: address } = settings;
  const host = settings.WEBTRANSPORT_HOST ?? settings.HOST ?? DEFAULT_HOST;
  const source = certFile && keyFile ? certificateFiles(certFile, keyFile) : ownCertificates();
  let certificate = await source(Date.now());
  const listener = resources.adopt(listen(host, settings.WEBTRANSPORT_PORT!), (listener) => listener.close());
  const use = (next: Certificate): void => {
    try {
      listener.useCertificate(next);
    } catch (error) {
      throw new SetupError(`QUIC cannot use the certificate in WEBTRANSPORT_CERT_FILE: ${(error as Error).message}.`);
    }
    certificate = next;
  };
  use(certificate);
  resources.defer(watch(source, certificate, use, log));

  const hub = new DatagramHub({
    ...{ clock: systemClock, makeSecret },
    offerFor: (ticket, hostHeader) => ({
      url: `https://${address?.name ?? nameFor(hostHeader, host)}:${address?.port ?? listener.port}/${ticket}`,
      hash: certificate.hash,
    }),
  });
  resources.defer(hub.stop);
  listener.serve(hub).catch((err) => log.error({ err }, "WebTransport has stopped: new players stay on WebSocket"));
  admin?.gauge("datagram_connections", "Clients whose packets go in datagrams", () => hub.userCount);
  admin?.counter("datagram_sent_bytes_total", "Bytes in datagrams to clients", () => listener.stats.sentBytes);
  admin?.counter(
    "datagram_received_bytes_total",
    "Bytes in datagrams from clients",
    () => listener.stats.receivedBytes,
  );
  log.info({ port: listener.port }, "serving WebTransport");
  return hub;
}

/** The name by which the client reached the gateway. A browser tries only one of `localhost`'s addresses for QUIC. */
function nameFor(hostHeader: string | undefined, listensOn: string): string {
  const name = URL.parse(`https://${hostHeader ?? ""}`)?.hostname ?? "localhost";
  if (!isLoopback(name)) return name;
  const own = listensOn === "0.0.0.0" || listensOn === "::" ? "127.0.0.1" : listensOn;
  return own.includes(":") ? `[${own}]` : own;
}

function listen(host: string, port: number): QuicListener {
  if (Deno.QuicEndpoint === undefined) {
    throw new SetupError(
      `WebTransport needs Deno's QUIC: add "unstable": ["net"] to deno.json, or run Deno with --unstable-net.`,
    );
  }
  try {
    return new QuicListener(host, port, systemClock);
  } catch (error) {
    const remedy = "correct WEBTRANSPORT_PORT or WEBTRANSPORT_HOST";
    throw new SetupError(`Cannot listen on UDP port ${port} of ${host} (${(error as Error).message}): ${remedy}.`);
  }
}

/** A renewal that is half written, or wrong, leaves the last certificate in use. Each problem is logged once. */
function watch(source: CertificateSource, first: Certificate, use: (next: Certificate) => void, log: Log): () => void {
  let inUse = first, lastProblem = "";
  return every(systemClock, RENEWAL_CHECK_MS, async () => {
    try {
      const next = await source(Date.now());
      if (next !== inUse) {
        use(next);
        log.info({}, "WebTransport has a new certificate");
      }
      [inUse, lastProblem] = [next, ""];
    } catch (error) {
      const problem = (error as Error).message;
      if (problem !== lastProblem) log.error({ problem }, "WebTransport keeps the certificate that it has");
      lastProblem = problem;
    }
  });
}
