import { describeValue, isObject } from "../../base/values.ts";
import { CloseCode } from "../../proto/close_code.ts";
import type { Envelope } from "../../proto/envelope.ts";
import type { Layout } from "../../proto/fields/layout.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { readRecords } from "../../proto/record_file.ts";
import { emitNamed } from "../../shared/ecs/events.ts";
import type { World } from "../../shared/ecs/world.ts";
import { schemaOf } from "../../shared/game.ts";
import type { Log } from "../../shared/service/log.ts";
import { partChecksums } from "../../shared/snapshots/checksum.ts";
import { decodeSnapshot, SnapshotError } from "../../shared/snapshots/decode.ts";
import { updateStateFromSnapshot } from "../../shared/snapshots/snapshots.ts";
import { expect } from "../../shared/snapshots/stored_body.ts";
import { conform } from "../../shared/snapshots/stored_fields.ts";
import type { Backend } from "../api/backend.ts";
import { JoinRefused } from "../api/player.ts";
import { Durability } from "../api/saves.ts";
import type { Server } from "../api/server.ts";
import { engineOf } from "../cluster/saves.ts";
import type { Turn } from "../players/input/turn.ts";
import { HostedRegion } from "../regions/hosted_region.ts";
import { HostedWorld } from "../world/hosted_world.ts";
import { followFirstRules } from "./first_rules.ts";
import {
  decodeRecord,
  FORMAT_VERSION,
  REPLAY_FORMAT,
  type ReplayFrame,
  type ReplayStart,
  type ReplayStep,
  RULES_VERSION,
  type StoredEnvelope,
} from "./format.ts";

/** What `playReplay` takes. */
export interface ReplayOptions {
  /** Stops after this tick. Default: the last. */
  readonly untilTick?: number;
  /** Told of what the sim would have logged, such as a system that threw. */
  readonly onWarning?: (message: string, details: object) => void;
}

/** Where a replay ended. */
export interface ReplayResult {
  readonly world: World;
  /** How many of its checksums matched. */
  readonly checks: number;
  /** Set if one did not, which stops it: the components and resources that differ. They parted within the last second. */
  readonly desync: readonly string[] | undefined;
  /** Whether the file ends in part of a frame, as after a crash. */
  readonly cutShort: boolean;
}

/** A replay that cannot be played. */
export class ReplayError extends Error {
  override readonly name = "ReplayError";
}

const OTHER_RULES =
  "another release of Sightline recorded this replay, and a rule that was corrected may be why it differs";

/** Enough for what awaits a settled request to run its course. */
const MICROTASK_TURNS = 16;

const neverAnswer = (): Promise<never> => new Promise(() => {});

/** What the backend answered is in the recording, as the events that the game made of it. */
const SILENT_BACKEND: Backend = {
  ...{ listWorlds: neverAnswer, openWorld: neverAnswer, call: neverAnswer, findUser: neverAnswer },
  ...{ sendToUser: neverAnswer, kickUser: neverAnswer, issueToken: neverAnswer, verifyToken: neverAnswer },
  ...{ grant: neverAnswer, loadSave: neverAnswer, exportSave: neverAnswer, eraseSave: neverAnswer },
  publish() {},
};

/** Runs a recorded world again, with the game's own server, and checks it against the recorded checksums. */
export async function playReplay(
  server: Server,
  bytes: Uint8Array,
  { untilTick = Infinity, onWarning }: ReplayOptions = {},
): Promise<ReplayResult> {
  const warn = (details: object, message: string): void => onWarning?.(message, details);
  try {
    const records = readRecords(bytes);
    const first = records.next();
    expect(!first.done, "it is empty, or was cut short before its first tick");
    const start = checkStart(server, decodeRecord(first.value as Uint8Array));
    const { rulesVersion = 0 } = start;
    const playback = new Playback(server, start, {
      info() {},
      warn,
      error: warn,
    });
    const result = { world: playback.host.world, checks: 0, desync: undefined, cutShort: false };
    while (result.world.tick < untilTick) {
      const record = records.next();
      if (record.done) return { ...result, cutShort: record.value };
      const differing = await playback.play(decodeRecord(record.value) as ReplayFrame);
      if (differing?.length) {
        if (rulesVersion !== RULES_VERSION) warn({ rulesVersion }, OTHER_RULES);
        return { ...result, desync: differing };
      }
      if (differing) result.checks++;
    }
    return result;
  } catch (cause) {
    const isOurs = cause instanceof MalformedError || cause instanceof SnapshotError;
    throw isOurs ? new ReplayError(`Cannot play the replay: ${cause.message}`, { cause }) : cause;
  }
}

function checkStart({ game }: Server, record: unknown): ReplayStart {
  expect(isObject(record) && record.format === REPLAY_FORMAT, "it is not a replay");
  const start = record as ReplayStart;
  const newer = `it is in format ${
    describeValue(start.formatVersion)
  }, and this version of Sightline reads up to ${FORMAT_VERSION}`;
  expect(start.formatVersion <= FORMAT_VERSION, `${newer}: upgrade to open it`);
  expect(typeof start.world === "string" && start.snapshot instanceof Uint8Array, "its start is corrupt");
  expect(start.game === game.name, `it is of the game ${describeValue(start.game)}, not ${game.name}`);
  expect(
    start.tickRate === game.tickRate,
    `it has ${describeValue(start.tickRate)} ticks a second, and the game ${game.tickRate}`,
  );
  return start;
}

/** A hosted world whose players are a recording. It has a real tracker, since a game can ask who sees what. */
class Playback {
  readonly host: HostedWorld;
  #region: HostedRegion | undefined;

  constructor(server: Server, start: ReplayStart, log: Log) {
    const clock = { now: () => 0, after: () => () => {} };
    const context = { clock, log, backendFor: () => SILENT_BACKEND, playerSavesFor: engineOf(server)?.playerSavesFor };
    this.host = new HostedWorld(server, start.world, 0, context).start(
      (host) => {
        const { world } = host;
        if (host.rule.grid) this.#region = new HostedRegion(host);
        if (host.saves) world.provide(Durability, neverAnswer);
        trusting("a param", () => host.setUp(start.setup));
        if (!start.rulesVersion) followFirstRules(host);
        // `onStart` may have read what has changed since, so the recorded result replaces its own.
        host.runOnStart();
        const snapshot = decodeSnapshot(start.snapshot, {
          components: [...host.storedTypes.values(), ...world.storage.stores.keys()],
        });
        expect(
          snapshot.dropped.length === 0,
          `it has ${snapshot.dropped.join(", ")}, which the server's components do not list`,
        );
        updateStateFromSnapshot(world, snapshot);
        this.#region?.begin();
        trusting("a player", () => start.players?.forEach((player) => host.roster.restore(player, false)));
      },
    );
    // The recording has those that came from outside.
    this.host.world.admitsEvent = () => false;
  }

  /** Runs a tick. If the frame has checksums, returns the parts of the world that do not match them. */
  async play(frame: ReplayFrame): Promise<string[] | undefined> {
    const { host } = this;
    const [steps, recorded] = Array.isArray(frame) ? frame as ReplayFrame : [];
    expect(Array.isArray(steps) && (recorded === undefined || recorded instanceof Map), "a frame is corrupt");
    for (const step of steps!) {
      expect(Array.isArray(step), "a frame is corrupt");
      if (step[0] !== "wait") this.#take(step);
      else for (let turn = 0; turn < MICROTASK_TURNS; turn++) await null;
    }
    host.step();
    const actual = recorded && partChecksums(host.world);
    host.roster.applyKicksAndMoves();
    host.roster.outgoing.length = host.roster.groupMoves.unsought.length = 0;
    for (const { turn } of host.roster.sessions.values()) turn.controls = host.inputRules.held(turn.controls);
    return actual &&
      [...new Set([...recorded.keys(), ...actual.keys()])].filter((name) => recorded.get(name) !== actual.get(name));
  }

  #take(step: Exclude<ReplayStep, readonly ["wait"]>): void {
    const { host } = this;
    if (step[0] === "join") return this.#join(step);
    if (step[0] === "arrive") {
      return trusting("a player", () => host.roster.arrive([step[1], ...step[2] ?? []], step[3]));
    }
    if (step[0] === "notice") {
      expect(isObject(step[1]), "a frame is corrupt");
      return void host.notices.take(step[1]);
    }
    if (step[0] === "evict") {
      const { roster } = host;
      return trusting("a player", () => roster.evict(step[1].flatMap((id) => roster.sessions.get(id) ?? [])));
    }
    if (step[0] === "region") return trusting("a region's step", () => this.#region!.take(step[1]));
    if (step[0] === "event" && step[3]) {
      const event = { name: String(step[1]), payload: step[2] as Record<string, unknown>, entities: step[3] };
      return trusting("an event", () => this.#region!.world.addressedEvents.push(event));
    }
    if (step[0] === "event") {
      const { world } = host, type = String(step[1]);
      return world.defersEvent(type, step[2]) ? undefined : emitNamed(world.eventLog, type, step[2]);
    }
    const session = host.roster.sessions.get(step[1]);
    // The game no longer does as it did, and the next checksum will say so.
    if (session === undefined) return;
    if (step[0] === "leave") host.roster.leave(session, step[2], CloseCode.Goodbye, "");
    else if (step[0] === "seats" && isObject(step[2])) {
      const move = host.roster.groupMoves.byPlayer.get(session.id);
      if (move) host.roster.takeSeatAnswer(move, step[2]);
    } else if (step[0] === "drop") host.roster.drop(session, CloseCode.Lost, "");
    else if (step[0] === "resume") host.roster.resume(session);
    else if (step[0] === "claims" && isObject(step[2])) host.roster.setClaims(session, step[2]);
    else if (step[0] === "grant" && isObject(step[2])) host.saves?.grant(session, step[2]);
    else if (step[0] === "message") session.messages.enqueue(this.#envelopeOf(step[2]));
    else if (step[0] === "turn" && isObject(step[2])) this.#changeTurn(session.turn, step[2]);
    else throw new MalformedError("a frame is corrupt");
  }

  #join([, name, more, joinParams]: Extract<ReplayStep, readonly ["join", ...unknown[]]>): void {
    try {
      this.host.roster.join(
        { name: String(name), user: more?.user, claims: more?.claims ?? {} },
        "",
        { loaded: more?.loaded, save: more?.save, joinParams },
      );
    } catch (error) {
      if (!(error instanceof JoinRefused)) this.host.log.error({ err: error }, "onJoin failed");
    }
  }

  #changeTurn(turn: Turn, { controls = {}, ...changes }: Record<string, unknown>): void {
    const kinds = Object.entries(changes).map(([key, value]) => [value, Reflect.get(turn, key)]);
    expect(
      kinds.every(([ours, usual]) => typeof ours === typeof usual && Array.isArray(ours) === Array.isArray(usual)),
      "a frame is corrupt",
    );
    Object.assign(turn, changes, { controls: load(this.host.inputRules.layout, controls, turn.controls) });
  }

  #envelopeOf(stored: StoredEnvelope): Envelope {
    const { game } = this.host.server;
    const index = game.messages.findIndex(({ name }) => name === stored?.type);
    expect(index >= 0, `it has the message ${describeValue(stored?.type)}, which the game does not`);
    const { body, reply } = schemaOf(game).messages[index];
    expect((stored.kind === "message") === (reply === undefined), `${stored.type} is no longer of the same kind`);
    const { layout } = stored.kind === "reply" ? reply! : body;
    return { ...stored, index, values: load(layout, stored.values ?? {}, layout.defaults) } as unknown as Envelope;
  }
}

/** For parts that are too deep to check first. */
function trusting(what: string, action: () => void): void {
  try {
    action();
  } catch (cause) {
    throw new MalformedError(`${what} in it cannot be read: ${(cause as Error).message}`, { cause });
  }
}

function load(layout: Layout, stored: unknown, base: Values): Values {
  try {
    const known = Object.entries(stored as object).filter(([key]) => layout.root.keys.includes(key));
    return layout.merge(
      base,
      Object.fromEntries(known.map(([key, value]) => [key, conform(layout.declared[key], value)])),
    );
  } catch (cause) {
    throw new MalformedError((cause as Error).message, { cause });
  }
}
