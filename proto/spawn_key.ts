import type { BitReader, BitWriter } from "./bit_stream.ts";

/** Names a spawn that a client predicts, before it has a NetworkId. The client and the sim each work it out alike. */
export interface SpawnKey {
  /** A 16-bit hash of the system that made it, and of which components it was given. */
  readonly origin: number;
  /** The tick that it was predicted for. That is its input's frame, even if the input was late. */
  readonly frame: number;
  /** How many with that origin and frame came before it. */
  readonly ordinal: number;
}

/** What the sim tells a player of a spawn. */
export interface ConfirmedSpawn extends SpawnKey {
  readonly networkId: number;
  /** A 16-bit hash of its texts, enums and booleans, which tells an arrow from a reward of the same origin. */
  readonly labels: number;
}

/** No NetworkId comes near it. */
export const FIRST_PROVISIONAL_ID = 2 ** 52;
const PART = 2 ** 16;

/** What stands for the spawn's NetworkId in a client's inputs and messages. */
export function provisionalId({ origin, frame, ordinal }: SpawnKey): number {
  return FIRST_PROVISIONAL_ID + (origin * PART + ordinal % PART) * PART + frame % PART;
}

/** The frame that a provisional id stands for: the one with its low bits that is nearest to `tick`. */
export function frameOfProvisionalId(id: number, tick: number): number {
  return tick + (((id % PART - tick % PART) << 16) >> 16);
}

export function writeSpawn(writer: BitWriter, spawn: ConfirmedSpawn, tick: number): void {
  writer.writeGolomb(spawn.networkId, 8);
  writer.writeBits(spawn.origin, 16);
  writer.writeBits(spawn.labels, 16);
  writer.writeGolomb(tick - spawn.frame);
  writer.writeGolomb(spawn.ordinal);
}

export function readSpawn(reader: BitReader, tick: number): ConfirmedSpawn {
  return {
    networkId: reader.readGolomb(8),
    origin: reader.readBits(16),
    labels: reader.readBits(16),
    frame: tick - reader.readGolomb(),
    ordinal: reader.readGolomb(),
  };
}
