import { describeValue, isObject } from "../../base/values.ts";
import type { Closure } from "../../proto/close_code.ts";
import type { PlainValues, Search } from "../../proto/search.ts";
import { isWorldPattern } from "../../proto/world_name.ts";
import type { WorldRequest } from "../../shared/worlds/world_kind.ts";
import { MAX_GROUP_PLAYERS, type MoveStarter } from "../api/moves.ts";
import type { Player } from "../api/player.ts";
import type { WorldRules } from "../api/world_rules.ts";
import type { WorldSetup } from "../api/world_setup.ts";

/** A move that is looking for seats. It is part of the formats of checkpoints and replays. */
export interface GroupMove {
  /** Names its seats, so that a sim that takes this world over asks for the same ones. */
  readonly id: string;
  readonly playerIds: readonly number[];
  readonly search: Search;
  /** Each player's, in the next world. */
  readonly joinParams: readonly PlainValues[];
}

/** The world that keeps a group's seats, or why none does. */
export type SeatAnswer = { readonly world: string; readonly setup: WorldSetup } | Closure;

/** What group moves need of a player. */
export interface Mover extends Player {
  /** Whether it is to be kicked, or moved by name, once this tick is over. */
  readonly isLeaving: boolean;
  /** Throws if it could not be moved as it is. */
  checkMovable(): void;
}

interface GroupContext {
  readonly world: { readonly name: string; readonly tick: number };
  readonly server: { readonly worlds: WorldRules };
}

/** One world's group moves, from when the game asks for one until its players leave or are refused. */
export class GroupMoves implements MoveStarter {
  readonly byPlayer = new Map<number, GroupMove>();
  /** Those that nothing is finding seats for yet. Its reader empties it. */
  readonly unsought: GroupMove[] = [];
  /** Each waits here for the end of a tick. Its reader empties it. */
  readonly answered: [GroupMove, SeatAnswer][] = [];
  readonly #context: GroupContext;
  readonly #players: ReadonlyMap<number, Mover>;

  constructor(context: GroupContext, players: ReadonlyMap<number, Mover>) {
    this.#context = context;
    this.#players = players;
  }

  isFree(player: Player): player is Mover {
    return this.#players.get(player.id) === player && !(player as Mover).isLeaving && !this.byPlayer.has(player.id);
  }

  start(players: readonly Player[], to: string | WorldRequest, joinParamsOf?: (player: Player) => object): boolean {
    const { world, server: { worlds } } = this.#context;
    if (players.length < 1 || players.length > MAX_GROUP_PLAYERS || new Set(players).size < players.length) {
      throw new RangeError(`A move takes 1 to ${MAX_GROUP_PLAYERS} different players`);
    }
    const search = searchFor(worlds, to), { schema } = worlds.ruleOfKind(search.name ?? search.kind);
    const joinParams = players.map((player) =>
      schema.joinParams.check({ ...search.joinParams, ...joinParamsOf?.(player) })
    );
    if (!players.every((player) => this.isFree(player))) return false;
    for (const player of players) player.checkMovable();
    const playerIds = players.map(({ id }) => id);
    this.add({ id: `${world.name} ${world.tick} ${playerIds[0]}`, playerIds, search, joinParams });
    return true;
  }

  add(move: GroupMove): void {
    for (const id of move.playerIds) this.byPlayer.set(id, move);
    this.unsought.push(move);
  }

  has(move: GroupMove): boolean {
    return this.byPlayer.get(move.playerIds[0]) === move;
  }

  delete({ playerIds }: GroupMove): void {
    for (const id of playerIds) this.byPlayer.delete(id);
  }
}

/** A name or a kind, as text, is joined or made. Throws if the server has no such world, or the params do not fit. */
export function searchFor(worlds: WorldRules, to: string | WorldRequest): Search {
  if (typeof to !== "string" && !(isObject(to) && to.type === "search")) {
    throw new TypeError(`Expected a world's name, or what a kind's join or create returns, not ${describeValue(to)}`);
  }
  const { schema } = worlds.ruleOfKind(typeof to === "string" ? to : to.kind);
  if (typeof to !== "string") return schema.checkSearch(to);
  return schema.checkSearch({ action: "joinOrCreate", name: isWorldPattern(to) ? undefined : to });
}
