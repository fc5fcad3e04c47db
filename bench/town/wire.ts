import { spawnSync } from "node:child_process";

/** IPv4's, and TCP's with its timestamps. */
const HEADER_BYTES = 52;

/** All that the open sockets of a server have sent and received, by the kernel's counts. NaN without `ss`. */
export function wireBytesAt(port: number): [sent: number, received: number] {
  const { stdout, status } = spawnSync("ss", ["-Htin", "state", "established", `sport = :${port}`], {
    encoding: "utf8",
  });
  if (status !== 0) return [NaN, NaN];
  const total = (name: string) =>
    stdout.matchAll(new RegExp(`\\b${name}:(\\d+)`, "g")).reduce((sum, [, count]) => sum + Number(count), 0);
  return [
    total("bytes_sent") + HEADER_BYTES * total("segs_out"),
    total("bytes_received") + HEADER_BYTES * total("segs_in"),
  ];
}
