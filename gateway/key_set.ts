import { createLocalJWKSet, type JWSHeaderParameters } from "jose";
import { CloseCode } from "../proto/close_code.ts";
import type { Clock } from "../shared/clock.ts";
import type { Log } from "../shared/service/log.ts";
import { AuthError } from "./connection.ts";

const KEYS_LIFE_MS = 600_000;
/** A token with an unknown key may mean that the keys have changed. Anyone can send one, so it is believed this often. */
const KEYS_RETRY_MS = 5000;
/** Less than a client is given to say hello, so that the last keys can still let it in. */
const FETCH_LIMIT_MS = 3000;

/** An issuer's public keys. While the issuer is away the last ones serve, which jose's remote key set does not allow. */
export class KeySet {
  readonly #url: string;
  readonly #clock: Clock;
  readonly #log: Log;
  #select: ReturnType<typeof createLocalJWKSet> | undefined;
  #ids = new Set<string | undefined>();
  #fetchedAtMs = -Infinity;
  #triedAtMs = -Infinity;
  #fetching = Promise.resolve();

  constructor(url: string, clock: Clock, log: Log) {
    this.#url = url;
    this.#clock = clock;
    this.#log = log;
  }

  /** Rejects unless exactly one key fits the header. */
  async keyFor(header: JWSHeaderParameters): Promise<CryptoKey> {
    // Old keys wait for the answer too, since the issuer may have withdrawn this one.
    if (!this.#ids.has(header.kid) || this.#clock.now() - this.#fetchedAtMs > KEYS_LIFE_MS) await this.#refresh();
    if (this.#select === undefined) {
      throw new AuthError("the gateway cannot fetch the issuer's keys", CloseCode.Unavailable);
    }
    return await this.#select(header);
  }

  #refresh(): Promise<void> {
    if (this.#clock.now() - this.#triedAtMs > KEYS_RETRY_MS) {
      this.#triedAtMs = this.#clock.now();
      this.#fetching = this.#fetch().catch((error) =>
        this.#log.error({ cause: error.message }, "cannot fetch the JWKS")
      );
    }
    return this.#fetching;
  }

  async #fetch(): Promise<void> {
    const response = await fetch(this.#url, { signal: AbortSignal.timeout(FETCH_LIMIT_MS) });
    const text = await response.text();
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const { keys } = JSON.parse(text);
    if (!Array.isArray(keys)) throw new Error("it has no list of keys");
    this.#select = createLocalJWKSet({ keys });
    this.#ids = new Set(keys.map(({ kid }) => kid));
    this.#fetchedAtMs = this.#clock.now();
  }
}
