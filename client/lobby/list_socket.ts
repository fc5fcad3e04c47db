import { Listeners } from "../../base/listeners.ts";
import { CloseCode, type Closure } from "../../proto/close_code.ts";
import { encodeControl, parseControl } from "../../proto/control.ts";
import { encodeLobbyControl, type ListRequest, type PageControl } from "../../proto/lobby_control.ts";
import { MalformedError } from "../../proto/malformed.ts";
import type { WorldPage } from "../../proto/search.ts";
import type { Cancel } from "../../shared/clock.ts";
import { Backoff } from "../network/backoff.ts";
import { checkAdapter, type NetworkAdapter } from "../network/network_adapter.ts";
import type { SocketSettings } from "../network/reconnecting_socket.ts";

/** A gateway says something each second, once it has taken up to 5 s to check the token. */
const SILENCE_LIMIT_MS = 7000;

/** Asks a gateway for a list. If that is live, and a page has come, it outlasts the socket. */
export class ListSocket {
  readonly closed: Promise<Closure>;
  readonly #adapter: NetworkAdapter;
  readonly #request: ListRequest;
  readonly #settings: Omit<SocketSettings, "search">;
  readonly #backoff: Backoff;
  readonly #onPage = new Listeners<[WorldPage]>();
  #resolveClosed!: (closure: Closure) => void;
  #cancelLimit: Cancel | undefined;
  /** Rises when a socket ends, so that a token that comes late is not sent on the next. */
  #socketCount = 0;
  #mayReconnect = false;

  constructor(
    adapter: NetworkAdapter,
    request: ListRequest,
    settings: Omit<SocketSettings, "search">,
    onPage: (page: WorldPage) => void,
  ) {
    [this.#adapter, this.#request, this.#settings] = [checkAdapter(adapter), request, settings];
    this.#backoff = new Backoff(settings);
    this.#onPage.add(onPage);
    this.closed = new Promise((resolve) => this.#resolveClosed = resolve);
    adapter.onOpen(() => void this.#ask());
    adapter.onServerUpdate((bytes) => this.#receive(bytes));
    adapter.onClose((code, reason) => this.#lose(code, reason));
    this.#open();
  }

  hangUp(code: number, reason: string): void {
    this.#lose(code, reason);
    this.#adapter.close(code);
  }

  #open(): void {
    this.#expectMore();
    this.#adapter.open();
  }

  async #ask(): Promise<void> {
    const { auth } = this.#settings, socketCount = this.#socketCount;
    try {
      const token = typeof auth === "function" ? await auth() : auth;
      if (socketCount === this.#socketCount) this.#adapter.send(encodeLobbyControl({ ...this.#request, auth: token }));
    } catch (error) {
      if (socketCount === this.#socketCount) this.hangUp(CloseCode.Unavailable, `there is no token: ${error}`);
    }
  }

  #receive(bytes: Uint8Array): void {
    this.#expectMore();
    let message: Partial<PageControl>;
    try {
      message = parseControl(bytes);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      return this.hangUp(CloseCode.Malformed, `the server sent a malformed message: ${error.message}`);
    }
    const { type, worlds, next } = message, { live } = this.#request;
    if (live) this.#adapter.send(encodeControl({ type: "ready" }));
    if (type !== "page" || !Array.isArray(worlds)) return;
    this.#mayReconnect = live;
    this.#backoff.succeeded();
    this.#onPage.emit({ worlds, ...next !== undefined && { next } });
  }

  #expectMore(): void {
    this.#cancelLimit?.();
    this.#cancelLimit = this.#settings.clock.after(
      SILENCE_LIMIT_MS,
      () => this.hangUp(CloseCode.TimedOut, `nothing came from the gateway for ${SILENCE_LIMIT_MS / 1000} s`),
    );
  }

  #lose(code: number, reason: string): void {
    this.#socketCount++;
    this.#cancelLimit?.();
    this.#backoff.cancel();
    if (!(this.#mayReconnect && this.#backoff.failed(code, () => this.#open()))) this.#resolveClosed({ code, reason });
  }
}
