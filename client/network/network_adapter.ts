/** What carries a client's packets. */
export type Transport = "websocket" | "webtransport";

/** What an adapter knows of its link. */
export interface LinkStats {
  /** It is `"webtransport"` only while datagrams are in use. It may change at any time. */
  readonly transport: Transport;
  /** The share of the gateway's recent datagrams that were lost or overtaken. A WebSocket hides its losses, so has 0. */
  readonly loss: number;
}

/** Those of an adapter that has no datagrams. */
export const STREAM_STATS: LinkStats = { transport: "websocket", loss: 0 };

/**
 * A reliable, ordered way to a gateway. Each `on…` replaces the callback before it. After a close, none is called
 * until it is opened again.
 */
export interface NetworkAdapter {
  /** Starts to connect, or to connect again. Nothing is sent until `onOpen`'s callback. */
  open(): void;
  /** Sends an input message, whose newest controls are for `frame`. */
  sendInput(frame: number, bytes: Uint8Array<ArrayBuffer>): void;
  /** Sends any other message. */
  send(bytes: Uint8Array<ArrayBuffer>): void;
  /** `code` is one of `CloseCode`. */
  close(code: number): void;
  onOpen(callback: () => void): void;
  /** For every message from the server. */
  onServerUpdate(callback: (bytes: Uint8Array) => void): void;
  onClose(callback: (code: number, reason: string) => void): void;
  /** For `client.stats`. Default: a WebSocket's. */
  linkStats?(): LinkStats;
}

/** Keeps an adapter's callbacks, and sends input as it does anything else. */
export abstract class BaseAdapter implements NetworkAdapter {
  protected opened: () => void = () => {};
  protected received: (bytes: Uint8Array) => void = () => {};
  protected closed: (code: number, reason: string) => void = () => {};

  abstract open(): void;
  abstract send(bytes: Uint8Array<ArrayBuffer>): void;
  abstract close(code: number): void;

  sendInput(_frame: number, bytes: Uint8Array<ArrayBuffer>): void {
    this.send(bytes);
  }

  onOpen(callback: () => void): void {
    this.opened = callback;
  }

  onServerUpdate(callback: (bytes: Uint8Array) => void): void {
    this.received = callback;
  }

  onClose(callback: (code: number, reason: string) => void): void {
    this.closed = callback;
  }
}

const METHODS = ["open", "sendInput", "send", "close", "onOpen", "onServerUpdate", "onClose"] as const;

export function checkAdapter(adapter: NetworkAdapter): NetworkAdapter {
  const missing = METHODS.find((method) => typeof adapter?.[method] !== "function");
  if (missing) throw new TypeError(`Expected a gateway's address or a NetworkAdapter, but this has no ${missing}()`);
  return adapter;
}
