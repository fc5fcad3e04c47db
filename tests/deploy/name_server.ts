import { createSocket } from "node:dgram";
import { once } from "node:events";

const HEADER_BYTES = 12;
/** As long as Docker's own name server gives. */
const TTL_SECONDS = 600;

/** Stands in for a container engine's DNS, on loopback, and knows some names. Resolves to its port. */
export async function startNameServer(resources: AsyncDisposableStack, addressesOf: (name: string) => string[]) {
  const socket = resources.use(createSocket("udp4"));
  socket.on("message", (query, { port, address }) => {
    const nameEnd = query.indexOf(0, HEADER_BYTES);
    const found = addressesOf(query.toString("latin1", HEADER_BYTES + 1, nameEnd));
    // The query's id, "an answer with no error", and how many questions and answers follow.
    const header = [query[0], query[1], 0x81, 0x80, 0, 1, 0, found.length, 0, 0, 0, 0];
    const question = query.subarray(HEADER_BYTES, nameEnd + 5);
    // A pointer to the question's name, type A, class IN, the time to live, and four bytes of address.
    const record = [0xc0, HEADER_BYTES, 0, 1, 0, 1, 0, 0, TTL_SECONDS >> 8, TTL_SECONDS & 255, 0, 4];
    const answers = found.flatMap((one) => [...record, ...one.split(".").map(Number)]);
    socket.send(Uint8Array.from([...header, ...question, ...answers]), port, address);
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  return socket.address().port;
}
