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

/** What tells spawns of one origin apart, if their keys are in doubt. Each is a 16-bit hash. */
export interface SpawnValues {
  /** Of its texts, enums and booleans. They tell an arrow from a reward. */
  readonly labels: number;
  /** Of its numbers too, which a wrong prediction is likely to change. */
  readonly details: number;
}

/** What the sim tells a player of a spawn. */
export interface ConfirmedSpawn extends SpawnKey, SpawnValues {
  readonly networkId: number;
}

/** All that a client says of a spawn to name it. `count` is how many it predicted with that origin and frame. */
export interface SpawnName extends SpawnKey, Pick<SpawnValues, "details"> {
  readonly count: number;
}

/** No NetworkId comes near it. */
export const FIRST_PROVISIONAL_ID = 2 ** 52;
/** A provisional id keeps the ordinal and the count modulo the first, and the details and the frame modulo the second. */
export const FEW = 2 ** 6, MANY = 2 ** 12;

/** What stands for the spawn's NetworkId in a client's inputs and messages. */
export function provisionalId({ origin, ordinal, count, details, frame }: SpawnName): number {
  return FIRST_PROVISIONAL_ID + (((origin * FEW + ordinal % FEW) * FEW + count % FEW) * MANY + details % MANY) * MANY +
    frame % MANY;
}

/** Its frame is the one with those low bits that is nearest to `tick`. */
export function readProvisionalId(id: number, tick: number): SpawnName {
  const part = (below: number, size: number): number => Math.floor(id / below) % size;
  return {
    frame: tick + (id % MANY - tick % MANY + 1.5 * MANY) % MANY - MANY / 2,
    details: part(MANY, MANY),
    count: part(MANY * MANY, FEW),
    ordinal: part(MANY * MANY * FEW, FEW),
    origin: part(MANY * MANY * FEW * FEW, 2 ** 16),
  };
}

export function writeSpawn(writer: BitWriter, spawn: ConfirmedSpawn, tick: number): void {
  writer.writeGolomb(spawn.networkId, 8);
  writer.writeBits(spawn.origin, 16);
  writer.writeBits(spawn.labels, 16);
  writer.writeBits(spawn.details, 16);
  writer.writeGolomb(tick - spawn.frame);
  writer.writeGolomb(spawn.ordinal);
}

export function readSpawn(reader: BitReader, tick: number): ConfirmedSpawn {
  return {
    networkId: reader.readGolomb(8),
    origin: reader.readBits(16),
    labels: reader.readBits(16),
    details: reader.readBits(16),
    frame: tick - reader.readGolomb(),
    ordinal: reader.readGolomb(),
  };
}
