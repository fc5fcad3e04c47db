import type { AuthOptions } from "../gateway/auth.ts";
import { type ConnectionPolicy, isLoopback } from "../gateway/connection_filter.ts";
import { SetupError } from "../shared/service/setup_error.ts";
import type { Settings } from "./settings.ts";
import { sharedKeysProvider } from "./shared_keys.ts";

export const DEFAULT_HOST = "127.0.0.1";

/** Who may play through a gateway. Throws a `SetupError` if the settings leave that open by accident, or disagree. */
export function accessFrom(settings: Settings): AuthOptions & ConnectionPolicy {
  const { HOST = DEFAULT_HOST } = settings, tokens = tokenOptionsFrom(settings);
  const checksTokens = (tokens.secret ?? tokens.jwksUrl) !== undefined;
  // Behind a proxy, loopback is as open as any other address.
  const isLocal = isLoopback(HOST) && settings.TRUSTED_PROXIES === undefined;
  const allowAnonymous = settings.ALLOW_ANONYMOUS ?? (isLocal && !checksTokens);
  if (!checksTokens && !allowAnonymous) {
    const remedy = "set JWT_SECRET or JWKS_URL; or to let anyone in, --allow-anonymous or ALLOW_ANONYMOUS=true";
    throw new SetupError(
      `Anonymous play is on by default only on loopback, not with this --host or HOST, or proxy: ${remedy}.`,
    );
  }
  return {
    ...{ ...tokens, allowAnonymous, isLocal },
    allowedOrigins: settings.ALLOWED_ORIGINS,
    trustedProxies: settings.TRUSTED_PROXIES,
    maxPerAddress: settings.MAX_CONNECTIONS_PER_ADDRESS,
  };
}

/** Throws a `SetupError` if the settings disagree, or would let anyone make a token. */
export function tokenOptionsFrom(settings: Settings): Omit<AuthOptions, "allowAnonymous"> {
  const { JWT_SECRET: secret, JWKS_URL: jwksUrl, JWT_ISSUER: issuer, JWT_AUDIENCE: audience } = settings;
  if (secret !== undefined && jwksUrl !== undefined) throw new SetupError("Set JWT_SECRET or JWKS_URL, not both.");
  if ((secret ?? jwksUrl) === undefined && (issuer ?? audience) !== undefined) {
    throw new SetupError("JWT_ISSUER and JWT_AUDIENCE check nothing by themselves: set JWT_SECRET or JWKS_URL.");
  }
  if (jwksUrl?.toLowerCase().startsWith("http:") && !isLoopback(new URL(jwksUrl).hostname)) {
    throw new SetupError("Set JWKS_URL to an https address: anyone on the way could change keys that come over http.");
  }
  const provider = jwksUrl !== undefined && audience === undefined ? sharedKeysProvider(jwksUrl) : undefined;
  if (provider !== undefined) {
    throw new SetupError(
      `${provider} signs every customer's tokens with the keys at JWKS_URL, so anyone could make one that passes: ` +
        "set JWT_AUDIENCE to your project's or application's id.",
    );
  }
  if (/-----BEGIN [A-Z ]*(PUBLIC KEY|CERTIFICATE)-----/.test(secret ?? "")) {
    throw new SetupError("JWT_SECRET is a public key, with which anyone could sign a token: set JWKS_URL instead.");
  }
  return { secret, jwksUrl, issuer, audience };
}
