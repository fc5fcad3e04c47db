import type { Rates } from "./rules.ts";

/** One player of a town. */
export interface TownPlayer {
  /** Since it joined. */
  readonly stats: {
    readonly ticks: number;
    readonly bytesReceived: number;
    readonly checks?: number;
    readonly mismatches?: number;
    /** How often it was paused, welcomed again or closed. */
    readonly interruptions?: number;
    /** Inputs that it had no frame for, after a stall. */
    readonly skippedInputs?: number;
  };
  /** Takes the controls of each tick since the last send. */
  sendInputs(controls: readonly { heading: number; aim: number }[]): void;
  close(): unknown;
}

/** A contender's running town. */
export interface TownService {
  /** By the name of each process. */
  readonly pids: Readonly<Record<string, number>>;
  /** So far, in a database server that has many processes. */
  readonly databaseCpuMs?: () => number;
  /** The one that players connect to. */
  readonly port: number;
  /** Resolves once that player has had a tick. */
  join(number: number): Promise<TownPlayer>;
  /** More figures, once the timing is over. */
  audit?(): Promise<Record<string, number>>;
}

export interface TownOptions extends Rates {
  readonly players: number;
  readonly others: number;
  /** The town's side, if it is not the usual. Its entities are then counted at the end. */
  readonly span?: number;
  /** Cuts the town into the square of this many regions, with a sim for each. */
  readonly regionsPerSide?: number;
  /** The folder of another version of Sightline, whose services are to run. */
  readonly checkout?: string;
  /** A folder for the CPU profiles of Sightline's services. */
  readonly profile?: string;
  /** Gives the players users, and belongings that change all the time. Those are kept in this store. */
  readonly saves?: "none" | "sqlite" | "postgres";
}

export type StartTown = (resources: AsyncDisposableStack, options: TownOptions) => Promise<TownService>;

/** Opens a socket that decodes nothing. `receive` returns how many ticks a message was. Resolves at the first. */
export function openThin(
  url: string,
  hello: Uint8Array<ArrayBuffer> | undefined,
  receive: (bytes: Uint8Array, socket: WebSocket) => number,
) {
  const socket = new WebSocket(url), stats = { ticks: 0, bytesReceived: 0, interruptions: 0, skippedInputs: 0 };
  socket.binaryType = "arraybuffer";
  socket.onopen = () => hello && socket.send(hello);
  return new Promise<{ socket: WebSocket; stats: typeof stats }>((resolve, reject) => {
    socket.onclose = ({ code, reason }) => {
      stats.interruptions++;
      if (code >= 4000) console.error(`A player was closed: ${code} ${reason}`);
      reject(new Error(`A player could not join: ${code} ${reason}`));
    };
    socket.onmessage = ({ data }) => {
      stats.bytesReceived += data.byteLength;
      const hadNone = stats.ticks === 0;
      stats.ticks += receive(new Uint8Array(data), socket);
      if (hadNone && stats.ticks > 0) resolve({ socket, stats });
    };
  });
}
