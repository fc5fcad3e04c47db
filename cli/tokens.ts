import { SignJWT } from "jose";
import { createAuthenticator } from "../gateway/auth.ts";
import { MAX_USER_LENGTH } from "../proto/bus_entry.ts";
import { MAX_AUTH_TOKEN_LENGTH } from "../proto/control.ts";
import { systemClock } from "../shared/clock.ts";
import type { Log } from "../shared/service/log.ts";
import type { Tokens } from "../sim/backend/create_backend.ts";
import { tokenOptionsFrom } from "./access.ts";
import type { Settings } from "./settings.ts";

type Authenticator = ReturnType<typeof createAuthenticator>;

/** Takes an `auth` that is not a JWT as a user's id. */
export function withUserIds(checkToken: Authenticator): Authenticator {
  return (auth) =>
    auth && auth.length <= MAX_USER_LENGTH && !/^eyJ[\w-]*\./.test(auth)
      ? Promise.resolve({ user: auth, claims: { sub: auth } })
      : checkToken(auth);
}

/** Issues the tokens that a gateway with the same settings lets in, and checks tokens as that does. */
export function createTokens(settings: Settings, log: Log): Tokens {
  // The settings are checked only when they are first needed, since most sims touch no token.
  let authenticate: Authenticator | undefined;
  return {
    async issue(user, { claims, expiresInSeconds }) {
      const { secret, issuer, audience } = tokenOptionsFrom(settings);
      if (secret === undefined) throw new Error("Cannot issue a token: set JWT_SECRET, for the sims and the gateways");
      const jwt = new SignJWT({ ...claims, iss: issuer, aud: audience }).setProtectedHeader({ alg: "HS256" })
        .setSubject(user).setIssuedAt().setExpirationTime(`${Math.ceil(expiresInSeconds)}s`);
      const token = await jwt.sign(new TextEncoder().encode(secret));
      if (token.length <= MAX_AUTH_TOKEN_LENGTH) return token;
      throw new RangeError(`A token may have at most ${MAX_AUTH_TOKEN_LENGTH} characters: give it fewer claims`);
    },
    async verify(token) {
      const options = tokenOptionsFrom(settings);
      if ((options.secret ?? options.jwksUrl) === undefined) {
        throw new Error("Cannot check a token: set JWT_SECRET or JWKS_URL for the sims");
      }
      authenticate ??= createAuthenticator({ ...options, allowAnonymous: false }, systemClock, log);
      return await authenticate(token).catch(() => undefined);
    },
  };
}
