import { sameValue } from "../base/values.ts";
import { CloseCode } from "../proto/close_code.ts";
import { encodeLobbyControl, type ListRequest } from "../proto/lobby_control.ts";
import { MalformedError } from "../proto/malformed.ts";
import type { WorldPage } from "../proto/search.ts";
import { offers } from "../shared/service/bus/locator.ts";
import { LEASE_MS } from "../shared/service/bus/registry.ts";
import type { Router } from "./router.ts";

/** A live list is looked at again this often. */
const INTERVAL_MS = 500;
/** How long the first page may take. */
const FIRST_LIMIT_MS = 5000;

/** What a feed needs of its connection. */
export interface FeedListener {
  send(bytes: Uint8Array): void;
  end(code: number, reason: string): void;
}

/** Sends one client a page of a kind's worlds: once, or again whenever it differs and the last has been read. */
export class ListFeed {
  readonly #router: Router;
  readonly #client: FeedListener;
  readonly #request: ListRequest;
  #sent: WorldPage | undefined;
  #isBusy = false;
  #isUnread = false;
  #waitedMs = 0;

  constructor(router: Router, client: FeedListener, request: ListRequest) {
    this.#router = router;
    this.#client = client;
    this.#request = request;
    this.#refresh();
  }

  /** The client has read a page, or a heartbeat. */
  acknowledge(): void {
    if (!this.#request.live) throw new MalformedError("ready is only for a live list");
    this.#isUnread = false;
  }

  wait(elapsedMs: number): void {
    this.#waitedMs += elapsedMs;
    if (this.#sent === undefined && this.#waitedMs > FIRST_LIMIT_MS) {
      this.#client.end(CloseCode.Unavailable, "the gateway cannot reach its bus");
    } else if (this.#sent === undefined || this.#waitedMs >= INTERVAL_MS) this.#refresh();
  }

  #refresh(): void {
    // Just after an outage, worlds may have yet to list themselves again.
    if (this.#isBusy || this.#isUnread || this.#router.bus.steadyMs < LEASE_MS) return;
    this.#isBusy = true;
    // A failure is the bus's to report, and the next `wait` tries again.
    this.#sendPage().catch(() => {}).finally(() => this.#isBusy = false);
  }

  async #sendPage(): Promise<void> {
    const { locator, directory } = this.#router, { game, kind, query, schemaHash, live } = this.#request;
    const offering = (await locator.adverts(game)).filter((advert) => offers(advert, kind));
    if (offering.length === 0 && this.#sent === undefined) {
      return this.#client.end(
        CloseCode.UnknownWorld,
        `no sim hosts world ${kind} of game ${game}: is it in the server's worlds?`,
      );
    }
    // As in a search: a client that no sim can talk to sees the worlds, and is told to update when it joins one.
    const hasOwn = offering.some((advert) => advert.schemaHash === schemaHash);
    const page = (await directory.read({ game, kind })).page(query, hasOwn ? schemaHash : undefined);
    const isNews = !sameValue(page, this.#sent);
    [this.#sent, this.#isUnread, this.#waitedMs] = [page, isNews, 0];
    if (isNews) this.#client.send(encodeLobbyControl({ type: "page", ...page }));
    if (!live) this.#client.end(CloseCode.Goodbye, "goodbye");
  }
}
