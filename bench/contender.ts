import type { Workload } from "./workload.ts";

/** An entity as a client has it. */
export interface Replica {
  readonly name: string;
  readonly x: number;
  readonly y: number;
  readonly z: number;
  readonly yaw: number;
  readonly hp: number;
  readonly model: number;
}

/** One way to replicate a workload. */
export interface Contender {
  /** What is timed: writes the workload's last step, finds who sees what, and encodes every viewer's packet. */
  tick(): void;
  /** Not timed: hands over all that each viewer's client would receive for that tick. */
  collect(deliver: (viewer: number, ...packetParts: Uint8Array[]) => void): void;
  /** A new client, with the contender's real decoder. */
  createClient(): { receive(packet: Uint8Array): void; replicas(): Replica[]; isSyncing?(): boolean };
}

/** Viewers are numbered through all the worlds, which are of one shape. */
export type CreateContender = (worlds: readonly Workload[]) => Contender;

/** For a peer whose worlds share nothing. */
export function worldByWorld(create: (workload: Workload) => Contender): CreateContender {
  return (worlds) => {
    const all = worlds.map(create);
    return {
      tick: () => all.forEach((one) => one.tick()),
      collect: (deliver) =>
        all.forEach((one, world) =>
          one.collect((viewer, ...parts) => deliver(world * worlds[0].viewerCount + viewer, ...parts))
        ),
      createClient: all[0].createClient,
    };
  };
}
