import { createHash, createPrivateKey, X509Certificate } from "node:crypto";
import type { KeyPair } from "../../gateway/datagrams/quic_listener.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { readText, userPath } from "../environment.ts";

const DAY_MS = 86_400_000;
/** A browser trusts a certificate by its hash only if that is valid for no longer, and has a P-256 key. */
const MAX_HASHED_DAYS = 14;

export interface Certificate extends KeyPair {
  /** If a browser is to trust it by this, and not by who signed it. */
  readonly hash: number[] | undefined;
}

/** Gives the certificate to use now: the same object, until that changes. Rejects with a `SetupError`. */
export type CertificateSource = (nowMs: number) => Promise<Certificate>;

/** Makes a new one each day. */
export function ownCertificates(): CertificateSource {
  let latest: Certificate | undefined, madeAtMs = 0;
  return async (nowMs) => {
    if (latest && Math.abs(nowMs - madeAtMs) < DAY_MS) return latest;
    const { selfSigned } = await import("./self_signed.ts");
    [latest, madeAtMs] = [check(await selfSigned(nowMs), nowMs), nowMs];
    return latest;
  };
}

export function certificateFiles(certFile: string, keyFile: string): CertificateSource {
  let latest: Certificate | undefined;
  return (nowMs) =>
    Promise.try(() => {
      const next = check({
        cert: blocksOf("CERTIFICATE", readText(userPath(certFile), "WEBTRANSPORT_CERT_FILE")),
        key: blocksOf("PRIVATE KEY", readText(userPath(keyFile), "WEBTRANSPORT_KEY_FILE")),
      }, nowMs);
      return latest = latest?.cert === next.cert ? latest : next;
    });
}

/** One file may hold both the chain and the key, and notes between them. */
function blocksOf(kind: string, pem: string): string {
  const blocks = pem.match(new RegExp(`-----BEGIN [A-Z ]*${kind}-----[^]*?-----END [A-Z ]+-----`, "g")) ?? [];
  return `${blocks.join("\n")}\n`;
}

function check({ cert, key }: KeyPair, nowMs: number): Certificate {
  const parsed = parse(() => new X509Certificate(cert), "WEBTRANSPORT_CERT_FILE holds no certificate in PEM form");
  const privateKey = parse(
    () => createPrivateKey(key),
    "WEBTRANSPORT_KEY_FILE holds no private key in PEM form, or one that needs a password",
  );
  if (!parsed.checkPrivateKey(privateKey)) {
    throw new SetupError("WEBTRANSPORT_KEY_FILE is not the key of the first certificate in WEBTRANSPORT_CERT_FILE.");
  }
  const [fromMs, toMs] = [parsed.validFromDate.getTime(), parsed.validToDate.getTime()];
  if (toMs < nowMs) throw new SetupError(`The certificate in WEBTRANSPORT_CERT_FILE expired on ${parsed.validTo}.`);
  const canBeHashed = toMs - fromMs <= MAX_HASHED_DAYS * DAY_MS &&
    parsed.publicKey.asymmetricKeyDetails?.namedCurve === "prime256v1";
  return { cert, key, hash: canBeHashed ? [...createHash("sha256").update(parsed.raw).digest()] : undefined };
}

function parse<Parsed>(read: () => Parsed, problem: string): Parsed {
  try {
    return read();
  } catch {
    throw new SetupError(`${problem}.`);
  }
}
