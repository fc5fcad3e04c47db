// Hashes here catch accidents, not attacks.

/** Folds a 32-bit integer into a running hash. Every input bit reaches every output bit, so hashes can be summed. */
export function mix(hash: number, value: number): number {
  let mixed = Math.imul((hash + 0x9e3779b9) ^ value, 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 15), 0xc2b2ae35);
  return mixed ^ (mixed >>> 16);
}

export function mixBytes(hash: number, bytes: Uint8Array): number {
  return mixEach(mix(hash, bytes.length), bytes);
}

export function mixEach(hash: number, bytes: Uint8Array): number {
  for (let i = 0; i < bytes.length; i++) hash = mix(hash, bytes[i]);
  return hash;
}
