/** Bytes from outside that break the protocol. Decoders throw nothing else. */
export class MalformedError extends Error {
  override readonly name = "MalformedError";
}
