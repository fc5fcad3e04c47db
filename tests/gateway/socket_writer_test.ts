import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { WebSocketServer } from "ws";
import { SocketWriter } from "../../gateway/socket_writer.ts";
import { eventually } from "../support/processes.ts";

async function openPair(resources) {
  const server = resources.adopt(new WebSocketServer({ port: 0, host: "127.0.0.1" }), (server) => server.close());
  await once(server, "listening");
  const client = new WebSocket(`ws://127.0.0.1:${server.address().port}`), received = [];
  client.binaryType = "arraybuffer";
  client.onmessage = ({ data }) => received.push(new Uint8Array(data));
  const closed = once(client, "close");
  const [socket, { socket: stream }] = await once(server, "connection");
  resources.defer(() => socket.terminate());
  const writes = [], write = stream.write.bind(stream);
  stream.write = (bytes, ...rest) => (writes.push(bytes.length), write(bytes, ...rest));
  return { writer: new SocketWriter(socket, stream), socket, received, writes, closed };
}

test("the messages of one turn go in one write, and arrive whole at each length of header", async () => {
  using resources = new DisposableStack();
  const { writer, received, writes } = await openPair(resources);
  const sent = [0, 1, 125, 126, 127, 65_535, 65_536, 3].map((length) =>
    new Uint8Array(length).map((_, i) => i + length)
  );
  for (const message of sent) writer.send(message, message.length);
  await eventually("all have come", () => received.length === sent.length);
  assert.deepEqual([received, writes.length], [sent, 1]);
});

test("nothing is written after a close frame", async () => {
  using resources = new DisposableStack();
  const { writer, socket, received, writes, closed } = await openPair(resources);
  writer.send(Uint8Array.of(1), 1);
  writer.flush();
  writer.send(Uint8Array.of(2), 1);
  socket.close(4000, "done");
  const count = writes.length;
  assert.equal((await closed)[0].code, 4000);
  assert.deepEqual([received, writes.length], [[Uint8Array.of(1)], count]);
});
