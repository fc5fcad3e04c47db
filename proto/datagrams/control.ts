import { concatenate } from "../../base/arrays.ts";
import { decodeUtf8, encodeUtf8 } from "../bit_stream.ts";
import type { Closure } from "../close_code.ts";
import { encodeControl, parseControl } from "../control.ts";
import { ServerKind } from "../packet.ts";

/** Where a client may open a WebTransport session, to add datagrams to the connection that it has. */
export interface DatagramOffer {
  /** Its path is a ticket, which is good once. */
  readonly url: string;
  /** The SHA-256 of a certificate that no authority has signed, as a number for each byte. */
  readonly hash?: readonly number[];
}

/** The first byte of the message that takes the place of a close frame, once the WebSocket is lost. */
export const CLOSE_KIND = 11;

/** It is a heartbeat with one more key, since a client that knows no datagrams ignores a key, but not a type. */
export function encodeOffer(datagrams: DatagramOffer): Uint8Array {
  const message = { type: "waiting", datagrams } as const;
  return encodeControl(message);
}

/** The offer in a message from the gateway, if there is one. Throws a `MalformedError`. */
export function offerIn(bytes: Uint8Array): DatagramOffer | undefined {
  return bytes[0] === ServerKind.Control ? parseControl(bytes).datagrams as DatagramOffer | undefined : undefined;
}

export function encodeClose({ code, reason }: Closure): Uint8Array {
  return concatenate(Uint8Array.of(CLOSE_KIND, code, code >> 8), encodeUtf8(reason));
}

export function decodeClose(bytes: Uint8Array): Closure {
  return { code: bytes[1] | bytes[2] << 8, reason: decodeUtf8(bytes.subarray(3)) };
}
