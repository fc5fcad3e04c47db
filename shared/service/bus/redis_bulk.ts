import type { Redis } from "ioredis";
import { systemClock } from "../../clock.ts";
import type { Log } from "../log.ts";
import { forEveryNode, nodesOf, type RedisClient, SOCKET_TIMEOUT_MS } from "./redis_connection.ts";

/**
 * Redis says nothing until it has the whole of a checkpoint. The largest, 64 MiB, takes 5.4 s at 100 Mbit/s, and
 * this leaves room for others on the same link. Any reply starts the time again, so each save in a queue has all of it.
 */
export const BULK_TIMEOUT_MS = 30_000;

/** The connection that carries checkpoints. It has a long deadline, and no part in the bus's health. */
export class BulkConnection {
  readonly client: RedisClient;

  constructor(client: RedisClient, log: Log) {
    this.client = client;
    forEveryNode(client, (node) => {
      node.on("connect", () => limitHandshake(node));
      // The command's own error says only that it was not tried again.
      node.on("error", ({ message }: Error) => {
        if (!message.startsWith("Socket timeout")) return;
        log.warn({ timeoutMs: node.options.socketTimeout }, "Redis did not take or send a checkpoint in time");
      });
    });
  }

  /** Call it when another connection has lost a node. This one would take its whole deadline to find that out. */
  reconnectTo({ options: { host, port } }: Redis): void {
    for (const node of nodesOf(this.client)) {
      // `disconnect` would first wait for what is still to be sent.
      if (node.options.host === host && node.options.port === port && node.status === "ready") node.stream.destroy();
    }
  }
}

/** A handshake is small, so it gets the usual deadline. */
function limitHandshake(node: Redis): void {
  const { stream } = node;
  const cancel = systemClock.after(SOCKET_TIMEOUT_MS, () => node.status === "connect" && stream.destroy());
  stream.once("close", cancel);
}
