import type { DatagramOffer } from "../../proto/datagrams/control.ts";
import { systemClock } from "../../shared/clock.ts";
import { DatagramAdapter, type DatagramSession } from "./datagram_adapter.ts";
import { WebSocketAdapter } from "./web_socket_adapter.ts";

/** Datagrams that the runtime has not yet taken. More are dropped, as they would be on the way. */
const MAX_WAITING = 64;

/**
 * The usual adapter: `connect` makes one when it is given an address. It joins as a `WebSocketAdapter` does, and then
 * carries play in WebTransport's datagrams, if the gateway offers them and they get through.
 */
export class WebTransportAdapter extends DatagramAdapter {
  constructor(address: string | URL | readonly (string | URL)[]) {
    super(new WebSocketAdapter(address), openSession, systemClock);
  }
}

/** No failure is an error: the runtime may have no WebTransport, and a page's policy or its network may forbid it. */
function openSession({ url, hash }: DatagramOffer, received: (bytes: Uint8Array) => void): DatagramSession {
  const ignore = (): void => {};
  let writer: WritableStreamDefaultWriter | undefined, isClosed = false, waiting = 0;
  const opened = (async () => {
    const session = new WebTransport(
      url,
      hash && { serverCertificateHashes: [{ algorithm: "sha-256", value: new Uint8Array(hash) }] },
    );
    session.closed.catch(ignore);
    await session.ready;
    // The standard has replaced `writable`, and some browsers have only one of the two.
    const datagrams: WebTransportDatagramDuplexStream & { createWritable?(): WritableStream } = session.datagrams;
    writer = (datagrams.writable ?? datagrams.createWritable!()).getWriter();
    return session;
  })();
  opened.then(async ({ datagrams }) => {
    for (const reader = datagrams.readable.getReader();;) {
      const datagram = (await reader.read().catch(ignore))?.value;
      if (isClosed || datagram === undefined) return;
      // A game's listener may throw, which must not end the reading.
      queueMicrotask(() => received(datagram));
    }
  }, ignore);
  return {
    send(bytes) {
      if (writer === undefined || waiting === MAX_WAITING) return;
      waiting++;
      writer.write(bytes).then(() => waiting--, ignore);
    },
    close() {
      isClosed = true;
      opened.then((session) => session.close()).catch(ignore);
    },
  };
}
