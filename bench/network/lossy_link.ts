// A worker that is a slow, lossy link for real TCP and UDP, on a kernel with no netem. What is sent to FAR_ADDRESS
// leaves by a TUN device, and is put back with its addresses exchanged, as if it had come from there. So a server on
// NEAR_ADDRESS is reached through the delay and the loss, in both directions.

import { seededRandom } from "../../shared/random.ts";
import { DEVICE, type LinkSettings } from "./link_settings.ts";

const READ_WRITE_NONBLOCKING = 0o4002, SET_INTERFACE = 0x400454can, RAW_IP = 0x1001, READABLE = 1;
// In an IPv4 header with no options, and the TCP or UDP header after it.
const SOURCE = 12, DESTINATION = 16, PORTS = 20;

const { symbols: libc } = Deno.dlopen("libc.so.6", {
  open: { parameters: ["buffer", "i32"], result: "i32" },
  ioctl: { parameters: ["i32", "u64", "buffer"], result: "i32" },
  read: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  write: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  poll: { parameters: ["buffer", "u32", "i32"], result: "i32" },
});

function openDevice(): number {
  const [file, request] = [
    libc.open(new TextEncoder().encode("/dev/net/tun\0"), READ_WRITE_NONBLOCKING),
    new Uint8Array(40),
  ];
  new TextEncoder().encodeInto(DEVICE, request);
  new DataView(request.buffer).setUint16(16, RAW_IP, true);
  if (file < 0 || libc.ioctl(file, SET_INTERFACE, request) < 0) throw new Error("Cannot make a TUN device");
  return file;
}

self.onmessage = ({ data: { delayMs, loss, bytesByPort } }: MessageEvent<LinkSettings>) => {
  const [device, random, buffer] = [openDevice(), seededRandom(1), new Uint8Array(2048)];
  const [view, inFlight] = [new DataView(buffer.buffer), [] as { dueMs: number; packet: Uint8Array<ArrayBuffer> }[]];
  postMessage("open");
  // It blocks, for timing that the event loop could not keep. It ends with its process.
  for (;;) {
    const waitMs = inFlight.length > 0 ? Math.max(0, Math.ceil(inFlight[0].dueMs - performance.now())) : 100;
    libc.poll(Int32Array.of(device, READABLE), 1, waitMs);
    for (let length; (length = libc.read(device, buffer, buffer.length)) > 0;) {
      if (buffer[0] >> 4 !== 4) continue;
      Atomics.add(bytesByPort, view.getUint16(PORTS), length);
      if (random() < loss[0]) continue;
      const source = view.getUint32(SOURCE);
      view.setUint32(SOURCE, view.getUint32(DESTINATION));
      view.setUint32(DESTINATION, source);
      inFlight.push({ dueMs: performance.now() + delayMs, packet: buffer.slice(0, length) });
    }
    while (inFlight[0]?.dueMs <= performance.now()) {
      const { packet } = inFlight.shift()!;
      libc.write(device, packet, packet.length);
    }
  }
};
