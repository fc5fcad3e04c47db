// A client with none of Sightline in it: a WebSocket, DecompressionStream and MessagePack. It joins the arena, walks
// east, says hello in the chat, and prints what it sees once a second.
//
//   deno run --allow-net examples/plain_client/main.ts [ws://127.0.0.1:8080/ws]
import { decode, encode } from "@msgpack/msgpack";

type Components = Record<string, Record<string, unknown> | null>;
interface ViewState {
  tick: number;
  full: boolean;
  own: number;
  entities: { id: number; whole?: true; components: Components }[];
  left: number[];
  died: number[];
  messages: { type: string; values: unknown }[];
}

const [CONTROL, PLAIN, STATE, FULL_STATE] = [0, 3, 5, 6];
const socket = new WebSocket(Deno.args[0] ?? "ws://127.0.0.1:8080/ws");
const view = new Map<number, Components>();
/** The sequence number that follows from what the view holds, or -1 after a gap. */
let expected = -1;

function send(kind: number, bytes: Uint8Array): void {
  socket.send(Uint8Array.of(kind, ...bytes));
}

async function receive(bytes: Uint8Array<ArrayBuffer>): Promise<void> {
  if (bytes[0] === CONTROL) {
    return send(
      PLAIN,
      encode({ input: { move: { x: 1, y: 0 } }, messages: [{ type: "Say", values: { text: "hi" } }] }),
    );
  }
  const sequence = bytes[1] | bytes[2] << 8;
  const usable = bytes[0] === FULL_STATE || (bytes[0] === STATE && sequence === expected);
  expected = usable ? (sequence + 1) & 0xffff : -1;
  send(PLAIN, encode({ ack: sequence, resync: !usable }));
  if (!usable) return;
  const inflated = new Blob([bytes.subarray(4)]).stream().pipeThrough(new DecompressionStream("deflate"));
  apply(decode(await new Response(inflated).arrayBuffer()) as ViewState);
}

function apply({ tick, full, own, entities, left, died, messages }: ViewState): void {
  if (full) view.clear();
  for (const id of [...left, ...died]) view.delete(id);
  for (const { id, whole, components } of entities) {
    if (whole) view.set(id, {});
    const held = view.get(id)!;
    for (const [name, fields] of Object.entries(components)) {
      if (fields === null) delete held[name];
      else held[name] = { ...held[name], ...fields };
    }
  }
  for (const { type, values } of messages) console.log(JSON.stringify({ type, values }));
  if (tick % 30 === 0) console.log(JSON.stringify({ tick, inView: view.size, me: view.get(own) }));
}

let received = Promise.resolve();
socket.binaryType = "arraybuffer";
socket.onopen = () => {
  const hello = { type: "hello", protocol: 1, game: "arena", strategy: "state-compression", name: "plain" };
  send(CONTROL, new TextEncoder().encode(JSON.stringify(hello)));
};
// Inflating is asynchronous, and states must be applied in order.
socket.onmessage = ({ data }) => received = received.then(() => receive(new Uint8Array(data)));
socket.onclose = ({ code, reason }) => console.log(`Closed with ${code}: ${reason}`);
