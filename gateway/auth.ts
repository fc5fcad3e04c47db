import {
  errors,
  type JWTPayload,
  jwtVerify,
  type JWTVerifyGetKey,
  type JWTVerifyOptions,
  type JWTVerifyResult,
} from "jose";
import { type Identity, MAX_USER_LENGTH } from "../proto/bus_entry.ts";
import type { Clock } from "../shared/clock.ts";
import type { Log } from "../shared/service/log.ts";
import { AuthError } from "./connection.ts";
import { KeySet } from "./key_set.ts";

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
  "Ed25519",
];
/** How far the issuer's clock may be ahead of ours. */
const CLOCK_SKEW_SECONDS = 30;
/** An issuer signs other things with the same keys, such as a notice of logout. Those let nobody in. */
const TOKEN_TYPES = /^(application\/)?(at\+)?jwt$/i;

const NOT_VALID = "the token is not valid";
/** By the claim that failed. jose's own errors hold the claims, so none is passed on. */
const CAUSES: Readonly<Record<string, string>> = {
  exp: "the token has expired",
  nbf: "the token is not valid yet",
  iss: "the token is from another issuer",
  aud: "the token is for another audience",
};

export interface AuthOptions {
  /** For HS256. At most one of these two is given. */
  readonly secret?: string;
  readonly jwksUrl?: string;
  readonly issuer?: string;
  readonly audience?: string;
  readonly allowAnonymous: boolean;
}

/** Returns what checks a hello's token. With neither a secret nor keys, tokens are not looked at. */
export function createAuthenticator(
  options: AuthOptions,
  clock: Clock,
  log: Log,
): (token: string | undefined) => Promise<Identity | undefined> {
  const { secret, jwksUrl, issuer, audience, allowAnonymous } = options;
  if (jwksUrl !== undefined && audience === undefined) {
    log.warn(
      {},
      "JWT_AUDIENCE is not set, so ANY token signed with the keys at JWKS_URL lets its holder in, " +
        "even one made for another application: set JWT_AUDIENCE to the aud of this game's tokens",
    );
  }
  const getKey = keySource(options, clock, log);
  const checks = { issuer, audience, algorithms: secret === undefined ? PUBLIC_KEY_ALGORITHMS : ["HS256"] };
  return async (token) => {
    if (!token || getKey === undefined) {
      if (allowAnonymous) return undefined;
      throw new AuthError("a token is needed");
    }
    const claims = await claimsOf(token, getKey, checks);
    const user = claims.sub;
    if (typeof user === "string" && user !== "" && user.length <= MAX_USER_LENGTH) return { user, claims };
    throw new AuthError(`the token needs a sub: the user's id, as text of up to ${MAX_USER_LENGTH} characters`);
  };
}

function keySource({ secret, jwksUrl }: AuthOptions, clock: Clock, log: Log): JWTVerifyGetKey | undefined {
  if (secret !== undefined) return () => new TextEncoder().encode(secret);
  if (jwksUrl === undefined) return undefined;
  const keySet = new KeySet(jwksUrl, clock, log);
  return (header) => keySet.keyFor(header);
}

/** Rejects with an `AuthError`. */
async function claimsOf(token: string, getKey: JWTVerifyGetKey, checks: JWTVerifyOptions): Promise<JWTPayload> {
  const { payload, protectedHeader: { typ = "JWT" } } = await verify(token, getKey, checks).catch((error) => {
    throw error instanceof AuthError ? error : new AuthError(CAUSES[error?.claim] ?? NOT_VALID);
  });
  if (typeof typ !== "string" || !TOKEN_TYPES.test(typ)) throw new AuthError(NOT_VALID);
  return payload;
}

async function verify(token: string, getKey: JWTVerifyGetKey, checks: JWTVerifyOptions): Promise<JWTVerifyResult> {
  try {
    return await jwtVerify(token, getKey, checks);
  } catch (error) {
    // jose's tolerance also puts off expiry, so only a token that came early is given it.
    if (error instanceof errors.JWTClaimValidationFailed && error.claim === "nbf" && !checks.clockTolerance) {
      return await verify(token, getKey, { ...checks, clockTolerance: CLOCK_SKEW_SECONDS });
    }
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    // The token names no key, or the issuer has several of that name.
    for await (const key of error) {
      try {
        return await verify(token, () => key, checks);
      } catch (failure) {
        if (!(failure instanceof errors.JWSSignatureVerificationFailed)) throw failure;
      }
    }
    throw error;
  }
}
