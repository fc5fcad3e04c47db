import { CloseCode } from "../proto/close_code.ts";

/** What a socket tells its client. After `close`, nothing more. */
export interface SocketEvents {
  open(): void;
  message(bytes: Uint8Array): void;
  close(code: number, reason: string): void;
}

/** A reliable, ordered connection to a gateway. */
export interface Socket {
  send(bytes: Uint8Array<ArrayBuffer>): void;
  close(code: number): void;
}

export type OpenSocket = (events: SocketEvents) => Socket;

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

export function openWebSocket(url: URL, events: SocketEvents): Socket {
  if (typeof WebSocket === "undefined") {
    throw new Error("This runtime has no WebSocket: use Node 22 or later, or Node 20 with --experimental-websocket");
  }
  const socket = new WebSocket(url);
  let opened = false;
  const lost = (): string => opened ? "the connection was lost" : `no gateway answers at ${url.host}`;
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    opened = true;
    events.open();
  };
  socket.onmessage = ({ data }) => events.message(new Uint8Array(typeof data === "string" ? new ArrayBuffer(0) : data));
  // Runtimes differ in whether a close follows an error, and in the code that it has.
  socket.onerror = () => events.close(CloseCode.Lost, lost());
  socket.onclose = ({ code, reason }) => events.close(reason ? code : CloseCode.Lost, reason || lost());
  return {
    send: (bytes) => socket.readyState === WebSocket.OPEN && socket.send(bytes),
    close: (code) => socket.close(code),
  };
}
