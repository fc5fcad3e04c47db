import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";

/** A way to a UDP port on loopback, which a test can block. */
export class UdpProxy implements Disposable {
  target = 0;
  isBlocked = false;
  /** How many it has dropped. */
  blockedCount = 0;
  readonly #front = createSocket("udp4");
  readonly #backs = new Map<number, Socket>();

  static async start(): Promise<UdpProxy> {
    const proxy = new UdpProxy();
    proxy.#front.on("message", (bytes, { port }) => proxy.#pass(proxy.#backFor(port), bytes, proxy.target));
    await once(proxy.#front.on("error", () => {}).bind(0, "127.0.0.1"), "listening");
    return proxy;
  }

  get port(): number {
    return this.#front.address().port;
  }

  /** How many ports it has been sent to from. */
  get senderCount(): number {
    return this.#backs.size;
  }

  [Symbol.dispose](): void {
    this.isBlocked = true;
    for (const socket of [this.#front, ...this.#backs.values()]) socket.close();
  }

  #backFor(port: number): Socket {
    if (!this.#backs.has(port)) {
      const back = createSocket("udp4").on("error", () => {}).bind(0, "127.0.0.1");
      this.#backs.set(port, back.on("message", (bytes) => this.#pass(this.#front, bytes, port)));
    }
    return this.#backs.get(port)!;
  }

  #pass(socket: Socket, bytes: Uint8Array, port: number): void {
    if (this.isBlocked) this.blockedCount++;
    else socket.send(bytes, port, "127.0.0.1");
  }
}
