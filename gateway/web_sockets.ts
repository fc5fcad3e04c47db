import type { Server } from "node:http";
import type { Duplex } from "node:stream";
// @ts-types="@types/ws"
import { WebSocket, WebSocketServer } from "ws";
import { MAX_CLIENT_MESSAGE_BYTES } from "../proto/client_message.ts";
import { CloseCode } from "../proto/close_code.ts";
import type { ClientSocket, SocketEvents, SocketUpgrader } from "./connection.ts";
import type { ConnectionFilter } from "./connection_filter.ts";
import type { Gateway } from "./gateway.ts";
import { SocketWriter } from "./socket_writer.ts";

// `ws`, because Deno's own server socket can neither cap a message nor drop a client that has stopped reading.

/** How long a client gets to answer a close frame. */
const CLOSE_TIMEOUT_MS = 1000;
/** Set by a proxy that will try another gateway if this one answers 503. To a proxy, any opened socket is a success. */
const CAN_RETRY_HEADER = "sightline-can-retry";

/** `ws` closes for a bad frame with a code alone. This adds the words. */
class ExplainedSocket extends WebSocket {
  override close(code?: number, reason?: string): void {
    if (code === undefined || reason !== undefined) return super.close(code, reason);
    if (code === CloseCode.TooLarge) super.close(code, `a message may hold at most ${MAX_CLIENT_MESSAGE_BYTES} bytes`);
    else super.close(code, "a frame broke the WebSocket protocol");
  }
}

/** Hands the gateway every WebSocket that is opened at `path`. */
export function serveWebSockets(
  server: Server,
  path: string,
  gateway: Gateway,
  filter: ConnectionFilter,
  upgrader?: SocketUpgrader,
): void {
  const options = { maxPayload: MAX_CLIENT_MESSAGE_BYTES, closeTimeout: CLOSE_TIMEOUT_MS, clientTracking: false };
  const sockets = new WebSocketServer({ ...options, noServer: true, path, WebSocket: ExplainedSocket });
  server.on("upgrade", (request, stream, head) => {
    const problem = request.headers[CAN_RETRY_HEADER] === "true" ? gateway.unreadyBecause : undefined;
    if (problem !== undefined) return refuseUpgrade(stream, problem);
    sockets.handleUpgrade(request, stream, head, (socket) => {
      // A browser's script is told nothing of a refused upgrade, so the socket is opened, and then closed with the reason.
      const { origin, host, "x-forwarded-for": forwardedFor } = request.headers;
      const verdict = filter.enter({
        address: request.socket.remoteAddress,
        forwardedFor: forwardedFor?.toString(),
        origin,
        host,
      });
      if (!("leave" in verdict)) {
        return relay(socket, stream, (way) => gateway.accept(way)).refuse(verdict.code, verdict.reason);
      }
      const accept = (way: ClientSocket): SocketEvents => gateway.accept(way, verdict.address);
      // The address is counted until both the socket and any datagrams have ended.
      let inUse = upgrader ? 2 : 1;
      const release = (): void => void (--inUse === 0 && verdict.leave());
      relay(socket, stream, upgrader ? (way) => upgrader.wrap(way, host, accept, release) : accept);
      socket.once("close", release);
    });
  });
}

function refuseUpgrade(stream: Duplex, reason: string): void {
  // The HTTP server has let go of the stream, and an error that nothing hears would end the process.
  stream.on("error", () => stream.destroy());
  const head = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: text/plain";
  stream.end(`${head}\r\n\r\n${reason}\n`, () => stream.destroy());
}

function relay(socket: WebSocket, stream: Duplex, accept: (socket: ClientSocket) => SocketEvents): SocketEvents {
  const writer = new SocketWriter(socket, stream);
  const connection = accept({
    send: (bytes, wholeBytes) => writer.send(bytes, wholeBytes),
    close(code, reason) {
      writer.flush();
      socket.close(code, reason);
    },
  });
  socket.on("message", (data, isBinary) => {
    if (isBinary) connection.fromClient(data as Uint8Array);
    else connection.refuse(CloseCode.TextFrame, "text frames are not accepted: the protocol is binary");
  });
  socket.on("error", () => connection.socketClosed(CloseCode.Lost));
  socket.on("close", (code) => connection.socketClosed(code));
  return connection;
}
