import { decode, verify, verifyWithJwks } from "hono/jwt";
import type { Identity } from "../proto/bus_entry.ts";
import { CloseCode } from "../proto/close_code.ts";
import type { Clock } from "../shared/clock.ts";
import type { Log } from "../shared/service/log.ts";
import { AuthError } from "./connection.ts";

const MAX_USER_LENGTH = 256;
const PUBLIC_KEY_ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
] as const;
const KEYS_LIFE_MS = 600_000;
/** A token with an unknown key may mean that the keys have changed. Anyone can send one, so it is believed this often. */
const KEYS_RETRY_MS = 5000;
const FETCH_LIMIT_MS = 3000;

/** Hono's own messages quote the token. */
const CAUSES: Readonly<Record<string, string>> = {
  JwtTokenExpired: "the token has expired",
  JwtTokenNotBefore: "the token is not valid yet",
  JwtTokenIssuer: "the token is from another issuer",
  JwtTokenAudience: "the token is for another audience",
  JwtPayloadRequiresAud: "the token is for another audience",
};

export interface AuthOptions {
  /** For HS256. At most one of these two is given. */
  readonly secret?: string;
  readonly jwksUrl?: string;
  readonly issuer?: string;
  readonly audience?: string;
  readonly allowAnonymous: boolean;
}

type Keys = NonNullable<Parameters<typeof verifyWithJwks>[1]["keys"]>;

/** Returns what checks a hello's token. With neither a secret nor keys, tokens are not looked at. */
export function createAuthenticator(
  { secret, jwksUrl, issuer: iss, audience: aud, allowAnonymous }: AuthOptions,
  clock: Clock,
  log: Log,
): (token: string | undefined) => Promise<Identity | undefined> {
  const keySet = jwksUrl === undefined ? undefined : new KeySet(jwksUrl, clock, log);
  // A clock that is a second behind the issuer's would otherwise refuse every fresh token.
  const verification = { iss, aud, iat: false };
  const claimsOf = async (token: string): Promise<Record<string, unknown>> => {
    if (keySet === undefined) return await verify(token, secret!, { alg: "HS256", ...verification });
    const keys = await keySet.withKey(decode(token).header.kid);
    return await verifyWithJwks(token, { keys, allowedAlgorithms: PUBLIC_KEY_ALGORITHMS, verification });
  };
  return async (token) => {
    if (!token || (secret === undefined && keySet === undefined)) {
      if (allowAnonymous) return undefined;
      throw new AuthError("a token is needed");
    }
    const claims = await claimsOf(token).catch((error) => {
      throw error instanceof AuthError ? error : new AuthError(CAUSES[error?.name] ?? "the token is not valid");
    });
    const user = claims.sub;
    if (typeof user === "string" && user !== "" && user.length <= MAX_USER_LENGTH) return { user, claims };
    throw new AuthError(`the token needs a sub: the user's id, as text of up to ${MAX_USER_LENGTH} characters`);
  };
}

/** An issuer's public keys. Hono would fetch them for each token. While the issuer is away, the last ones serve. */
class KeySet {
  readonly #url: string;
  readonly #clock: Clock;
  readonly #log: Log;
  #keys: Keys | undefined;
  #triedAtMs = -Infinity;
  #fetching = Promise.resolve();

  constructor(url: string, clock: Clock, log: Log) {
    this.#url = url;
    this.#clock = clock;
    this.#log = log;
  }

  async withKey(id: string | undefined): Promise<Keys> {
    const isKnown = this.#keys?.some(({ kid }) => kid === id);
    if (this.#clock.now() - this.#triedAtMs > (isKnown ? KEYS_LIFE_MS : KEYS_RETRY_MS)) {
      this.#triedAtMs = this.#clock.now();
      this.#fetching = this.#fetch().catch((error) =>
        this.#log.error({ cause: error.message }, "cannot fetch the JWKS")
      );
    }
    if (!isKnown) await this.#fetching;
    if (this.#keys === undefined) {
      throw new AuthError("the gateway cannot fetch the issuer's keys", CloseCode.Unavailable);
    }
    return this.#keys;
  }

  async #fetch(): Promise<void> {
    const response = await fetch(this.#url, { signal: AbortSignal.timeout(FETCH_LIMIT_MS) });
    const text = await response.text();
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const { keys } = JSON.parse(text);
    if (!Array.isArray(keys)) throw new Error("it has no list of keys");
    this.#keys = keys;
  }
}
