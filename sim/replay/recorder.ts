import { sameValue } from "../../base/values.ts";
import type { Envelope } from "../../proto/envelope.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import { schemaOf } from "../../shared/game.ts";
import { partChecksums } from "../../shared/snapshots/checksum.ts";
import { encodeSnapshot } from "../../shared/snapshots/encode.ts";
import { createStateSnapshot } from "../../shared/snapshots/snapshots.ts";
import { storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { HostedWorld } from "../hosted_world.ts";
import type { Traveller } from "../hosting/luggage.ts";
import type { Guest, LeaveReason } from "../player.ts";
import { savePlayer } from "../sessions/saved_player.ts";
import type { Turn } from "../sessions/turn.ts";
import {
  encodeRecord,
  FORMAT_VERSION,
  type Frame,
  REPLAY_FORMAT,
  type ReplayStart,
  RULES_VERSION,
  type Step,
} from "./format.ts";

/** Takes a replay's bytes, a whole frame at a time. */
export type ReplayWriter = ((bytes: Uint8Array) => void) & { close?(): void };

const MAX_REPLAY_BYTES = 1 << 30;

/** Takes down all that reaches one world from outside. If it cannot, it says why and stops, and the game goes on. */
export class Recorder {
  readonly #host: HostedWorld;
  readonly #onFailure: (error: unknown) => void;
  #write: ReplayWriter | undefined;
  #steps: Step[] = [];
  #writtenBytes = 0;

  constructor(host: HostedWorld, write: ReplayWriter, onFailure: (error: unknown) => void) {
    this.#host = host;
    this.#write = write;
    this.#onFailure = onFailure;
    const { world, server: { game: { name, tickRate } } } = host;
    this.#attempt(() => {
      const snapshot = encodeSnapshot(createStateSnapshot(world));
      this.#append({
        format: REPLAY_FORMAT,
        formatVersion: FORMAT_VERSION,
        rulesVersion: RULES_VERSION,
        game: name,
        tickRate,
        world: world.name,
        snapshot,
        players: Array.from(
          host.roster.sessions.values(),
          (session) => ({ ...savePlayer(session, false), secret: "" }),
        ),
      });
    });
  }

  join({ name, user, claims }: Guest, loaded: unknown): void {
    this.#note(user === undefined && loaded === undefined ? ["join", name] : ["join", name, { user, claims, loaded }]);
  }

  arrive(traveller: Traveller): void {
    this.#note(["arrive", { ...traveller, secret: "" }]);
    this.#noteWait();
  }

  presence(kind: "drop" | "resume", player: number): void {
    this.#note([kind, player]);
  }

  claims(player: number, claims: Guest["claims"]): void {
    this.#note(["claims", player, claims]);
  }

  stop(): void {
    this.#write = undefined;
  }

  leave(player: number, reason: LeaveReason): void {
    this.#note(["leave", player, reason]);
    this.#noteWait();
  }

  turn(player: number, turn: Turn, last: Turn): void {
    const { layout } = this.#host.inputRules;
    const unchanged = { ...last, controls: this.#host.inputRules.held(last.controls) };
    const changes: Record<string, unknown> = differences(turn, unchanged);
    if (changes.controls) changes.controls = storeValue(layout.root, differences(turn.controls, unchanged.controls));
    if (Object.keys(changes).length > 0) this.#note(["turn", player, changes]);
  }

  message(player: number, { index, ...envelope }: Envelope): void {
    const { game } = this.#host.server;
    const { body, reply } = schemaOf(game).messages[index];
    const values = "values" in envelope
      ? { values: storeValue((envelope.kind === "reply" ? reply! : body).layout.root, envelope.values) }
      : {};
    this.#note(["message", player, { type: game.messages[index].name, ...envelope, ...values }]);
  }

  event(type: string, payload: unknown): void {
    this.#note(["event", type, payload]);
  }

  /** Call it as soon as a tick has run. */
  endFrame(): void {
    const { world, server: { game } } = this.#host;
    const steps = this.#steps.splice(0);
    this.#noteWait();
    this.#attempt(() => this.#append(world.tick % game.tickRate === 0 ? [steps, partChecksums(world)] : [steps]));
  }

  /** A tick or a leave may settle requests. What awaits them runs once the sim's current task is over. */
  #noteWait(): void {
    queueMicrotask(() => this.#steps.at(-1)?.[0] === "wait" || this.#note(["wait"]));
  }

  /** It takes a copy, since the game may yet change what it is given. */
  #note(step: Step): void {
    this.#attempt(() => this.#steps.push(fromPackable(toPackable(step)) as Step));
  }

  #append(record: ReplayStart | Frame): void {
    const bytes = encodeRecord(record);
    if ((this.#writtenBytes += bytes.length) > MAX_REPLAY_BYTES) throw new RangeError("A replay is at most 1 GiB");
    this.#write!(bytes);
  }

  #attempt(action: () => void): void {
    try {
      if (this.#write !== undefined) action();
    } catch (error) {
      this.#write = undefined;
      this.#onFailure(error);
    }
  }
}

function differences<Values extends object>(values: Values, from: Values): Partial<Values> {
  return Object.fromEntries(
    Object.entries(values).filter(([key, value]) => !sameValue(value, from[key as keyof Values])),
  ) as Partial<Values>;
}
