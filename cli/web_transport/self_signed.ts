// The library after it needs this loaded first.
import "reflect-metadata";
import { PemConverter, X509CertificateGenerator } from "@peculiar/x509";
import type { KeyPair } from "../../gateway/datagrams/quic_listener.ts";

/** It is valid for 6.5 days before and after it is made, since a player's clock may be days out. */
const MARGIN_MS = 6.5 * 86_400_000;

export async function selfSigned(nowMs: number): Promise<KeyPair> {
  const signingAlgorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await crypto.subtle.generateKey(signingAlgorithm, true, ["sign", "verify"]);
  const certificate = await X509CertificateGenerator.createSelfSigned({
    ...{ name: "CN=Sightline", keys, signingAlgorithm },
    notBefore: new Date(nowMs - MARGIN_MS),
    notAfter: new Date(nowMs + MARGIN_MS),
  });
  const key = PemConverter.encode(await crypto.subtle.exportKey("pkcs8", keys.privateKey), "PRIVATE KEY");
  return { cert: certificate.toString("pem"), key };
}
