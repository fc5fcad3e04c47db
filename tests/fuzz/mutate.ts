const EDGES = [0, 1, 0x7f, 0x80, 0xff, 0xdc, 0xdd, 0xdf, 0xc6, 0xdb];

/** A copy of `bytes` with one to four things wrong. `other` is more valid data, to splice in. */
export function mutate(bytes: Uint8Array, other: Uint8Array, random: () => number): Uint8Array {
  const below = (limit: number) => Math.floor(random() * limit);
  const result = [...bytes];
  const mutations = [
    (at: number) => result[at] ^= 1 << below(8),
    (at: number) => result[at] ^= 1 << below(8),
    (at: number) => result[at] = below(256),
    (at: number) => result[at] = EDGES[below(EDGES.length)],
    (at: number) => result.length = at,
    (at: number) => result.splice(at, 1 + below(8)),
    // A run of ones is a huge varint, and a run of zeros a huge Exp-Golomb code.
    (at: number) => result.splice(at, below(2), ...Array(1 + below(9)).fill(below(2) * 0xff)),
    (at: number) => result.splice(at, 0, ...result.slice(at, at + below(40))),
    (at: number) => result.splice(at, below(40), ...other.subarray(below(other.length))),
  ];
  for (let left = 1 + Math.floor(random() ** 2 * 4); left > 0; left--) {
    mutations[below(mutations.length)](below(result.length));
  }
  return Uint8Array.from(result);
}
