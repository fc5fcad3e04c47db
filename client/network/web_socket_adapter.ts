import { CloseCode } from "../../proto/close_code.ts";
import { BaseAdapter } from "./network_adapter.ts";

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

/** The usual adapter: `connect` makes one when it is given an address. */
export class WebSocketAdapter extends BaseAdapter {
  readonly #url: URL;
  #socket: WebSocket | undefined;

  constructor(address: string | URL) {
    super();
    this.#url = socketUrl(address);
  }

  open(): void {
    if (typeof WebSocket === "undefined") {
      throw new Error("This runtime has no WebSocket: use Node 22 or later, or Node 20 with --experimental-websocket");
    }
    const socket = this.#socket = new WebSocket(this.#url);
    let lost = `no gateway answers at ${this.#url.host}`;
    const end = (code: number, reason: string): void => {
      socket.onerror = socket.onclose = socket.onmessage = null;
      this.closed(code, reason);
    };
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      lost = "the connection was lost";
      this.opened();
    };
    socket.onmessage = ({ data }) =>
      this.received(new Uint8Array(typeof data === "string" ? new ArrayBuffer(0) : data));
    // Runtimes differ in whether a close follows an error, and in the code that it has.
    socket.onerror = () => end(CloseCode.Lost, lost);
    socket.onclose = ({ code, reason }) => end(reason ? code : CloseCode.Lost, reason || lost);
  }

  send(bytes: Uint8Array<ArrayBuffer>): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(bytes);
  }

  close(code: number): void {
    // A WebSocket may be closed only with these.
    this.#socket?.close(code === CloseCode.Goodbye || code >= 4000 ? code : undefined);
  }
}
