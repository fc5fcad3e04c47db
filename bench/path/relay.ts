// The least that can stand in for a gateway: no check, limit, heartbeat, lookup or repeat. Its argument is a sim's id.

import { Buffer } from "node:buffer";
import type { AddressInfo } from "node:net";
import { Redis } from "ioredis";
// @ts-types="@types/ws"
import { type WebSocket, WebSocketServer } from "ws";
import { openEntry, readGatewayRecords, SimEntryWriter } from "../../proto/bus_entry.ts";

const [reader, writer] = [0, 1].map(() => new Redis(Deno.env.get("REDIS_URL")!));
const sockets: WebSocket[] = [];
const inputs = new SimEntryWriter("relay");
let sequence = 0;

function flush() {
  writer.xadd(
    `sightline:sim:${Deno.args[0]}`,
    "MAXLEN",
    "~",
    256,
    "*",
    "entry",
    Buffer.from(inputs.finish(++sequence).buffer),
  );
}

const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }, () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
});
server.on("connection", (socket) => {
  const number = sockets.push(socket) - 1;
  socket.on("message", (bytes: Buffer) => {
    if (inputs.byteLength === 0) setTimeout(flush, 3);
    if (bytes[0] !== 0) inputs.input(number, bytes);
    else if (!bytes.includes("hello")) inputs.leave(number, "despawnAll");
    else inputs.join(number, { ...JSON.parse(bytes.toString("utf8", 1)), secret: `relayed${number}` });
  });
});

const records: Parameters<typeof readGatewayRecords>[1] = {
  accept: (number, _epoch, welcome) => sockets[number].send(welcome),
  message: (number, bytes) => sockets[number].send(bytes),
  packet: (number, header, body, tail) => sockets[number].send(Buffer.concat([header, body, tail])),
  close: (number, code, reason) => sockets[number].close(code, reason),
  redirect() {},
  adopt() {},
};
for (let cursor = "0";;) {
  for (
    const [id, [, entry]] of (await reader.xreadBuffer("BLOCK", 0, "STREAMS", "sightline:gateway:relay", cursor))![0][1]
  ) {
    cursor = id.toString();
    readGatewayRecords(openEntry(entry).records, records);
  }
}
