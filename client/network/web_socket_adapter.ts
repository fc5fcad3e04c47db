import { CloseCode } from "../../proto/close_code.ts";
import { type Cancel, systemClock } from "../../shared/clock.ts";
import { BaseAdapter } from "./network_adapter.ts";

/** A gateway that hangs is given this long, if there is another to try. */
const OPEN_LIMIT_MS = 2500;

/** Turns a gateway's address into that of its WebSocket. One that has a path of its own is taken as it is. */
export function socketUrl(address: string | URL): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url === undefined || !/^(ws|http)s?:$/.test(url.protocol)) {
    throw new TypeError(`A gateway's address looks like ws://localhost:8080, not ${JSON.stringify(address)}`);
  }
  url.protocol = url.protocol.replace("http", "ws");
  if (url.pathname === "/") url.pathname = "/ws";
  url.hash = "";
  return url;
}

/** Carries everything on a WebSocket. Given several addresses, it takes each in turn. */
export class WebSocketAdapter extends BaseAdapter {
  readonly #urls: readonly URL[];
  #openCount = 0;
  #socket: WebSocket | undefined;
  #cancelLimit: Cancel | undefined;

  constructor(address: string | URL | readonly (string | URL)[]) {
    super();
    this.#urls = [address].flat().map(socketUrl);
    if (this.#urls.length === 0) throw new TypeError("Expected at least one gateway's address");
  }

  open(): void {
    if (typeof WebSocket === "undefined") {
      throw new Error("This runtime has no WebSocket: use Node 22 or later");
    }
    this.#openNext(this.#urls.length);
  }

  send(bytes: Uint8Array<ArrayBuffer>): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(bytes);
  }

  close(code: number): void {
    // A WebSocket may be closed only with these.
    this.#letGo()?.close(code === CloseCode.Goodbye || code >= 4000 ? code : undefined);
  }

  #openNext(triesLeft: number): void {
    const url = this.#urls[this.#openCount++ % this.#urls.length];
    const socket = this.#socket = new WebSocket(url);
    let hasOpened = false;
    const end = (code: number, reason: string): void => {
      this.#letGo()?.close();
      if (!hasOpened && triesLeft > 1) this.#openNext(triesLeft - 1);
      else this.closed(code, reason || (hasOpened ? "the connection was lost" : `no gateway answers at ${url.host}`));
    };
    if (triesLeft > 1) this.#cancelLimit = systemClock.after(OPEN_LIMIT_MS, () => hasOpened || end(CloseCode.Lost, ""));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      hasOpened = true;
      this.opened();
    };
    socket.onmessage = ({ data }) =>
      this.received(new Uint8Array(typeof data === "string" ? new ArrayBuffer(0) : data));
    // Runtimes differ in whether a close follows an error, and in the code that it has.
    socket.onerror = () => end(CloseCode.Lost, "");
    socket.onclose = ({ code, reason }) => end(reason ? code : CloseCode.Lost, reason);
  }

  #letGo(): WebSocket | undefined {
    const socket = this.#socket;
    if (socket) {
      socket.onopen =
        socket.onerror =
        socket.onclose =
        socket.onmessage =
          null;
    }
    this.#cancelLimit?.();
    this.#socket = undefined;
    return socket;
  }
}
