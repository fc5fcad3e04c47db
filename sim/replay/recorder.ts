import { sameValue } from "../../base/values.ts";
import type { Closure } from "../../proto/close_code.ts";
import type { Envelope } from "../../proto/envelope.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import { schemaOf } from "../../shared/game.ts";
import { partChecksums } from "../../shared/snapshots/checksum.ts";
import { encodeSnapshot } from "../../shared/snapshots/encode.ts";
import { createStateSnapshot } from "../../shared/snapshots/snapshots.ts";
import { storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { Guest, LeaveReason } from "../api/player.ts";
import type { SeatAnswer } from "../players/group_moves.ts";
import { firstTurn, type Turn } from "../players/input/turn.ts";
import type { JoinDetails, PlayerRecorder } from "../players/player_recorder.ts";
import type { UserGrant } from "../players/player_saves.ts";
import type { PlayerTransfer } from "../players/transfer.ts";
import type { BatchItem, Delivery, RegionStep } from "../regions/format.ts";
import type { HostedRegion } from "../regions/hosted_region.ts";
import type { HostedWorld, WorldObserver } from "../world/hosted_world.ts";
import {
  encodeRecord,
  FORMAT_VERSION,
  REPLAY_FORMAT,
  type ReplayFrame,
  type ReplayStart,
  type ReplayStep,
  RULES_VERSION,
} from "./format.ts";

/** Takes a replay's bytes, a whole frame at a time. */
export type ReplayWriter = ((bytes: Uint8Array) => void) & { close?(): void };

const MAX_REPLAY_BYTES = 1 << 30;

/** Takes down all that reaches one world from outside. If it cannot, it says why and stops, and the game goes on. */
export class Recorder implements PlayerRecorder, WorldObserver {
  readonly #host: Pick<HostedWorld, "world" | "server" | "inputRules" | "log">;
  readonly #write: ReplayWriter;
  /** By a session's own turn: a copy of what that last was. */
  readonly #lastTurns = new WeakMap<Turn, Turn>();
  #isRecording = true;
  #steps: ReplayStep[] = [];
  #writtenBytes = 0;

  /** Call it before anything else reaches the world. */
  static attach(host: HostedWorld, write: ReplayWriter, region?: HostedRegion): void {
    const { world, roster, observers, notices } = host;
    const recorder = roster.recorder = new Recorder(host, write);
    observers.add(recorder);
    world.admitsEvent = (
      type,
      payload,
      entities,
    ) => (recorder.#note(entities ? ["event", type, payload, entities] : ["event", type, payload]), true);
    if (region) region.onStep = (step) => recorder.#note(["region", withoutSecrets(step)]);
    notices.onTake = (notice) => recorder.#note(["notice", notice]);
  }

  private constructor(host: HostedWorld, write: ReplayWriter) {
    this.#host = host;
    this.#write = write;
    const { world, roster, setup, server: { game: { name, tickRate } } } = host;
    this.#attempt(() => {
      const snapshot = encodeSnapshot(createStateSnapshot(world));
      this.#append({
        format: REPLAY_FORMAT,
        formatVersion: FORMAT_VERSION,
        rulesVersion: RULES_VERSION,
        game: name,
        tickRate,
        world: host.name,
        snapshot,
        players: roster.save(false).map((player) => ({ ...player, secret: "" })),
        setup,
      });
    });
  }

  join({ name, user, claims }: Guest, { loaded, joinParams, save }: JoinDetails): void {
    const more = { user, claims, loaded, ...save && { save } };
    if (joinParams) this.#note(["join", name, more, joinParams]);
    else this.#note(user === undefined && loaded === undefined ? ["join", name] : ["join", name, more]);
  }

  arrive(transfers: readonly PlayerTransfer[], refusal: Closure | undefined): void {
    const [first, ...companions] = transfers.map((transfer) => ({ ...transfer, secret: "" }));
    this.#note(companions.length === 0 && !refusal ? ["arrive", first] : ["arrive", first, companions, refusal]);
    this.#noteWait();
  }

  seats(player: number, answer: SeatAnswer): void {
    this.#note(["seats", player, answer]);
  }

  presence(kind: "drop" | "resume", player: number): void {
    this.#note([kind, player]);
  }

  claims(player: number, claims: Guest["claims"]): void {
    this.#note(["claims", player, claims]);
  }

  leave(player: number, reason: LeaveReason): void {
    this.#note(["leave", player, reason]);
    this.#noteWait();
  }

  evict(players: readonly number[]): void {
    this.#note(["evict", players]);
    this.#noteWait();
  }

  grant(player: number, grant: UserGrant): void {
    this.#note(["grant", player, grant]);
  }

  turn(player: number, turn: Turn): void {
    const { inputRules, inputRules: { layout } } = this.#host;
    const last = this.#lastTurns.get(turn) ?? firstTurn(layout.defaults);
    this.#lastTurns.set(turn, { ...turn });
    const unchanged = { ...last, controls: inputRules.held(last.controls) };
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

  afterTick(): void {
    const { world, server: { game } } = this.#host;
    const steps = this.#steps.splice(0);
    this.#noteWait();
    this.#attempt(() => this.#append(world.tick % game.tickRate === 0 ? [steps, partChecksums(world)] : [steps]));
  }

  afterStop(): void {
    this.#isRecording = false;
    this.#write.close?.();
  }

  /** A tick or a leave may settle requests. What awaits them runs once the sim's current task is over. */
  #noteWait(): void {
    queueMicrotask(() => this.#steps.at(-1)?.[0] === "wait" || this.#note(["wait"]));
  }

  /** It takes a copy, since the game may yet change what it is given. */
  #note(step: ReplayStep): void {
    this.#attempt(() => this.#steps.push(fromPackable(toPackable(step)) as ReplayStep));
  }

  #append(record: ReplayStart | ReplayFrame): void {
    const bytes = encodeRecord(record);
    if ((this.#writtenBytes += bytes.length) > MAX_REPLAY_BYTES) throw new RangeError("A replay is at most 1 GiB");
    this.#write(bytes);
  }

  #attempt(action: () => void): void {
    try {
      if (this.#isRecording) action();
    } catch (err) {
      this.#isRecording = false;
      this.#host.log.error({ err }, "recording has stopped");
    }
  }
}

function withoutSecrets(step: RegionStep): RegionStep {
  if (step.kind !== "deliver") return step;
  const inItem = (item: BatchItem): BatchItem =>
    item.kind === "crossing"
      ? {
        ...item,
        players: item.players.map((one) => ({ ...one, address: undefined, saved: { ...one.saved, secret: "" } })),
      }
      : item;
  const inDelivery = ({ players, batches, ...rest }: Delivery): Delivery => ({
    ...rest,
    players: players &&
      {
        ...players,
        entries: new Map(Array.from(players.entries, ([id, entry]) => [id, entry && { ...entry, secret: "" }])),
      },
    batches: batches.map(({ tick, items }) => ({ tick, items: items.map(inItem) })),
  });
  return { ...step, deliveries: step.deliveries.map(inDelivery) };
}

function differences<Values extends object>(values: Values, from: Values): Partial<Values> {
  return Object.fromEntries(
    Object.entries(values).filter(([key, value]) => !sameValue(value, from[key as keyof Values])),
  ) as Partial<Values>;
}
