import ipaddr from "ipaddr.js";
import type { ClientAddress } from "../proto/bus_entry.ts";
import { CloseCode } from "../proto/close_code.ts";

export const DEFAULT_MAX_PER_ADDRESS = 64;

type IpAddress = ipaddr.IPv4 | ipaddr.IPv6;
export type AddressRange = [IpAddress, number];

export interface ConnectionPolicy {
  /** Origins, or `*`. Default: the gateway's own. */
  readonly allowedOrigins?: readonly string[];
  /** Those whose `X-Forwarded-For` is believed. */
  readonly trustedProxies?: readonly AddressRange[];
  /** By default loopback has no limit, so that a load test can run. */
  readonly maxPerAddress?: number;
  /** Whether only this machine can reach the gateway. By default pages from this machine are then allowed, and no others. */
  readonly isLocal?: boolean;
}

/** What a request to open a socket says of where it is from. */
export interface Caller {
  readonly address: string | undefined;
  readonly forwardedFor: string | undefined;
  readonly origin: string | undefined;
  readonly host: string | undefined;
}

export function isLoopback(host: string): boolean {
  const bare = host.replace(/^\[(.*)\]$/, "$1");
  return /^localhost$/i.test(bare) || (ipaddr.isValid(bare) && ipaddr.process(bare).range() === "loopback");
}

/** An address, or a range in CIDR form. Throws if it is neither. */
export function parseAddressRange(text: string): AddressRange {
  if (text.includes("/")) return ipaddr.parseCIDR(text);
  const address = ipaddr.process(text);
  return [address, address.toByteArray().length * 8];
}

/** Decides who may open a socket at all, by origin and by address. */
export class ConnectionFilter {
  readonly #policy: ConnectionPolicy;
  readonly #counts = new Map<string, number>();

  constructor(policy: ConnectionPolicy) {
    this.#policy = policy;
  }

  /** Returns why not; or else its address, if that is limited, and what to call when the socket has closed. */
  enter(
    caller: Caller,
  ): { readonly code: number; readonly reason: string } | { readonly address?: ClientAddress; leave(): void } {
    if (!this.#allows(caller)) {
      return { code: CloseCode.Unauthorized, reason: "this page's origin is not among the gateway's ALLOWED_ORIGINS" };
    }
    const address = this.#addressOf(caller);
    const limit = this.#policy.maxPerAddress ?? (address?.range() === "loopback" ? Infinity : DEFAULT_MAX_PER_ADDRESS);
    // One IPv6 customer has a whole /64.
    const key = address?.toByteArray().slice(0, 8).join() ?? "";
    const count = this.#counts.get(key) ?? 0;
    if (count >= limit) return { code: CloseCode.Unavailable, reason: `this address has ${limit} connections already` };
    this.#counts.set(key, count + 1);
    return {
      ...limit < Infinity && { address: { key, maxConnections: limit } },
      leave: () =>
        this.#counts.get(key) === 1 ? this.#counts.delete(key) : this.#counts.set(key, this.#counts.get(key)! - 1),
    };
  }

  /** Only a browser sends an origin, and only a browser can be made to connect by someone else's page. */
  #allows({ origin, host }: Caller): boolean {
    const { allowedOrigins, isLocal } = this.#policy;
    if (origin === undefined) return true;
    if (allowedOrigins) return allowedOrigins.includes("*") || allowedOrigins.includes(origin.toLowerCase());
    const page = URL.parse(origin);
    return page !== null && (isLocal ? isLoopback(page.hostname) : page.host === host?.toLowerCase());
  }

  /** The nearest hop that is not one of our own proxies. Whatever lies beyond that, the client may have made up. */
  #addressOf({ address, forwardedFor }: Caller): IpAddress | undefined {
    let found: IpAddress | undefined;
    for (const hop of [address ?? "", ...forwardedFor?.split(",").reverse() ?? []]) {
      // Some proxies add the port.
      const text = hop.trim().replace(/^\[(.*)\](:\d+)?$|^([\d.]+):\d+$/, "$1$3");
      if (!ipaddr.isValid(text)) break;
      const next = found = ipaddr.process(text);
      if (!this.#policy.trustedProxies?.some((range) => range[0].kind() === next.kind() && next.match(range))) break;
    }
    return found;
  }
}
