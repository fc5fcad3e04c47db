import { concatenate } from "../../../base/arrays.ts";
import type { Steps } from "../../../base/steps.ts";
import { pack, type Packable } from "../../../proto/msgpack.ts";
import { samePackable } from "../../../proto/plain_data.ts";
import { frameRecord } from "../../../proto/record_file.ts";
import { schemaOf } from "../../../shared/game.ts";
import { saveDense } from "../../../shared/snapshots/dense.ts";
import { encodeInSteps } from "../../../shared/snapshots/encode.ts";
import type { DenseSnapshot } from "../../../shared/snapshots/snapshot.ts";
import { serializedStores } from "../../../shared/snapshots/versions.ts";
import { packData } from "../../../shared/snapshots/world_state.ts";
import type { SavedPlayer } from "../../players/saved_player.ts";
import type { HostedWorld } from "../../world/hosted_world.ts";
import {
  CHECKPOINT_FORMAT,
  type CheckpointHeader,
  type EncodedCheckpoint,
  FormatVersion,
  type IncrementHeader,
  type Progress,
  type SavesCut,
} from "./format.ts";
import { findChanges } from "./world_changes.ts";

const MAX_CHECKPOINT_BYTES = 64 * 1024 * 1024;
/** A new base is written once the increments take this many times its bytes. That bounds the time to load them. */
const INCREMENTS_TO_BASE = 4;
const MAX_INCREMENTS = 256;
const PLAYERS = "a world's players";

/** A checkpoint as it was taken, to compare the next with. */
interface Baseline {
  readonly snapshot: DenseSnapshot;
  readonly fates: Packable;
  /** By id, without the applied frame, which changes on every tick. */
  readonly players: ReadonlyMap<number, Packable>;
}

/** A base and its increments, as the registry has them. */
interface Chain {
  readonly latest: Baseline;
  readonly incrementCount: number;
  readonly spareBytes: number;
}

interface SavesCutter {
  cut(snapshot: DenseSnapshot, isFinal: boolean): SavesCut;
}

/** Turns one world into checkpoints. */
export class CheckpointWriter {
  readonly #host: HostedWorld;
  readonly #underWay: () => Pick<Progress, "moves" | "region">;
  readonly #allowsIncrements: () => boolean;
  readonly #saves: SavesCutter | undefined;
  /** Only while the checkpoint that was taken last is known to be saved. */
  #chain: Chain | undefined;
  /** The copy before the chain's latest, whose memory the next one takes. */
  #spare: DenseSnapshot | undefined;

  /** `allowsIncrements` says whether every sim that might take the world over can read them. */
  constructor(
    host: HostedWorld,
    underWay: () => Pick<Progress, "moves" | "region">,
    allowsIncrements: () => boolean,
    saves?: SavesCutter,
  ) {
    this.#host = host;
    this.#underWay = underWay;
    this.#allowsIncrements = allowsIncrements;
    this.#saves = saves;
  }

  /**
   * Copies the world between two ticks, which is quick. The result does the slow part. Only a final one may be taken
   * before the last is done with.
   */
  take(isFinal: boolean): Steps<EncodedCheckpoint> {
    const { world, roster, messages } = this.#host;
    // A final one may overtake an increment that is still reading the spare.
    const chain = this.#chain, spare = isFinal ? undefined : this.#spare;
    this.#chain = this.#spare = undefined;
    this.#reportUnlisted();
    if (isFinal) {
      for (const session of roster.sessions.values()) session.messages.failUnanswered("The world moved to another sim");
      messages.distribute(true);
    }
    const snapshot = saveDense(world, 0, spare), cut = this.#saves?.cut(snapshot, isFinal);
    const steps = this.#encode(snapshot, { ...this.#progress(), ...cut && { saves: cut.progress } }, chain, isFinal);
    return cut?.alongside(steps) ?? steps;
  }

  #encode(
    snapshot: DenseSnapshot,
    progress: Progress,
    chain: Chain | undefined,
    isFinal: boolean,
  ): Steps<EncodedCheckpoint> {
    const { roster } = this.#host, players = roster.save(isFinal);
    if (isFinal || !this.#allowsIncrements()) {
      return this.#encodeBase(this.#header(progress, players, isFinal), snapshot);
    }
    this.#spare = chain?.latest.snapshot;
    const baseline: Baseline = {
      snapshot,
      fates: packData(PLAYERS, roster.former.bySecret),
      players: new Map(players.map((player) => {
        const packed = packData(PLAYERS, { ...player, appliedFrame: 0 }), old = chain?.latest.players.get(player.id);
        return [player.id, samePackable(old, packed) ? old! : packed];
      })),
    };
    if (chain && chain.spareBytes > 0 && chain.incrementCount < MAX_INCREMENTS) {
      return this.#encodeIncrement(chain, baseline, progress, players);
    }
    const header = this.#header(progress, players, false, FormatVersion.Incremental);
    return this.#encodeBase(header, snapshot, (baseBytes) => {
      const spareBytes = Math.min(INCREMENTS_TO_BASE * baseBytes, MAX_CHECKPOINT_BYTES - baseBytes);
      this.#chain = { latest: baseline, incrementCount: 0, spareBytes };
    });
  }

  #encodeBase(header: Packable, snapshot: DenseSnapshot, onSaved?: (bytes: number) => void): Steps<EncodedCheckpoint> {
    const { version } = this.#host.server;
    return (function* () {
      const bytes = withinLimit(concatenate(frameRecord(pack(header)), yield* encodeInSteps(snapshot, version)));
      return { bytes, isIncrement: false, confirm: () => onSaved?.(bytes.length) };
    })();
  }

  #encodeIncrement(
    chain: Chain,
    baseline: Baseline,
    progress: Progress,
    players: readonly SavedPlayer[],
  ): Steps<EncodedCheckpoint> {
    const { latest: before, incrementCount, spareBytes } = chain;
    const header: IncrementHeader = {
      ...progress,
      ...!samePackable(before.fates, baseline.fates) && { fates: this.#host.roster.former.bySecret },
      sinceTick: before.snapshot.tick,
      players: players.map((player) =>
        before.players.get(player.id) === baseline.players.get(player.id) ? [player.id, player.appliedFrame] : player
      ),
    };
    const packed = packData(PLAYERS, header);
    const extend = (bytes: number): void => {
      this.#chain = { latest: baseline, incrementCount: incrementCount + 1, spareBytes: spareBytes - bytes };
    };
    return (function* () {
      const changes = yield* findChanges(before.snapshot, baseline.snapshot);
      const bytes = withinLimit(concatenate(frameRecord(pack(packed)), frameRecord(pack(changes))));
      return { bytes, isIncrement: true, confirm: () => extend(bytes.length) };
    })();
  }

  #header(
    progress: Progress,
    players: readonly SavedPlayer[],
    isFinal: boolean,
    formatVersion: number = FormatVersion.Whole,
  ): Packable {
    const { roster, setup, firstEpoch, server: { game, version } } = this.#host;
    const header: CheckpointHeader = {
      ...{ format: CHECKPOINT_FORMAT, formatVersion, gameVersion: version, schemaHash: schemaOf(game).hash },
      ...{ ...progress, isFinal, players, fates: roster.former.bySecret, setup, firstEpoch },
    };
    return packData(PLAYERS, header);
  }

  #progress(): Progress {
    const { world: { tick }, epoch, timeline, control, sync } = this.#host;
    return {
      ...{ epoch, tick, timeline, ...this.#underWay(), frameEvents: sync.saveEvents() },
      ...control.isDeleted && { isDeleted: true },
    };
  }

  #reportUnlisted(): void {
    const { world, storedTypes, log } = this.#host;
    for (const { component, members } of serializedStores(world.storage)) {
      if (storedTypes.get(component.name) === component || members.words.every((bits) => bits === 0)) continue;
      const err = new TypeError(`List ${component.name} in the server's components`);
      log.error({ err }, "no other sim could take this world over");
    }
  }
}

function withinLimit(bytes: Uint8Array): Uint8Array {
  if (bytes.length <= MAX_CHECKPOINT_BYTES) return bytes;
  throw new RangeError(`The checkpoint takes ${bytes.length} bytes, and the limit is ${MAX_CHECKPOINT_BYTES}`);
}
