import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A link to a port on loopback, which a test can slow down, silence, or point elsewhere. */
export class TcpProxy implements Disposable {
  /** Where new connections go. Those that are open stay as they are. */
  target: number;
  /** For each connection, each way. */
  bytesPerSecond = Infinity;
  /** While this is set, new connections are accepted, and carry nothing ever after. */
  isSilent = false;
  /** How many have been accepted that way. */
  silentCount = 0;
  readonly #sockets = new Set<Socket>();
  readonly #silenced = new WeakSet<Socket>();
  readonly #server = createServer((client) => this.#accept(client));

  private constructor(target: number) {
    this.target = target;
  }

  static async start(target: number): Promise<TcpProxy> {
    const proxy = new TcpProxy(target);
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    return proxy;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  /** As when a machine vanishes: connections stay open, and nothing passes on them again. */
  silence(): void {
    this.isSilent = true;
    for (const socket of this.#sockets) this.#silenced.add(socket);
  }

  [Symbol.dispose](): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #accept(client: Socket): void {
    const server = connect(this.target, "127.0.0.1");
    if (this.isSilent) this.silentCount++;
    for (const [from, to] of [[client, server], [server, client]]) {
      this.#sockets.add(from.setNoDelay());
      if (this.isSilent) this.#silenced.add(from);
      from.on("error", () => {}).on("close", () => (this.#sockets.delete(from), to.destroy()));
      from.on("data", (bytes) => {
        if (this.#silenced.has(from)) return;
        if (this.bytesPerSecond === Infinity) return void to.write(bytes);
        from.pause();
        setTimeout(() => (to.write(bytes), from.resume()), 1000 * bytes.length / this.bytesPerSecond);
      });
    }
  }
}
