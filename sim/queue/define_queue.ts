import { describeValue } from "../../base/values.ts";
import type { Fields } from "../../proto/fields/field.ts";
import { system } from "../../shared/ecs/system.ts";
import type { World } from "../../shared/ecs/world.ts";
import type { ReturnedPayload } from "../../shared/messages/message.ts";
import type { NoFields, WorldKind, WorldRequest } from "../../shared/worlds/world_kind.ts";
import { GroupMoveStarter, MAX_GROUP_PLAYERS } from "../api/moves.ts";
import { numberWithin, wholeNumberFrom } from "../api/option_checks.ts";
import { type Player, Players } from "../api/player.ts";
import { DefinedWorld, type With, type WorldDefinition, type WorldOptions } from "../api/world_definition.ts";
import type { Session } from "../players/session.ts";
import { findMatches, type Party } from "./matchmaking.ts";

const ROUND_SECONDS = 0.5;
const MAX_MATCHES_PER_ROUND = 32;
const DEFAULT_MAX_PLAYERS = 2000;

/** What `defineQueue` takes, besides all that `defineWorld` does. */
export interface QueueOptions<JoinParams extends Fields = Fields, MatchJoinParams extends Fields = Fields> {
  /** How many teams a match has. Default 2. */
  readonly teams?: number;
  /** A larger party is cancelled. A match has at most 256 players. */
  readonly teamSize: number;
  /** Asked twice a second. Take it from the player's claims or entity: a client chooses its own join params. Default 0. */
  skillOf?(world: World, player: With<Player, JoinParams>): number;
  /** How far from its own skill a party accepts others: `start`, widening to `max`. Default: any distance. */
  readonly skillWindow?: { readonly start: number; readonly perSecond: number; readonly max?: number };
  /** Says where a match is to be played, as with `Duel.create({ private: true })`. */
  match(world: World, teams: readonly (readonly With<Player, JoinParams>[])[]): WorldRequest<MatchJoinParams>;
  /** Gives each player's join params in that world. Teams are numbered from 0. */
  joinParams?(player: With<Player, JoinParams>, team: number): ReturnedPayload<NoInfer<MatchJoinParams>>;
  /** These players are no longer waiting, and are still in the queue's world. Move them on. Default: they are kicked. */
  onCancel?(world: World, players: readonly With<Player, JoinParams>[], reason: string): void;
}

interface WaitingParty extends Party {
  readonly players: readonly Session[];
  readonly sinceTick: number;
}

/**
 * Defines a world in which players wait for matches. Whoever is in it is waiting, and those who came in one
 * `moveTogether` are a party, which is kept on one team.
 */
export function defineQueue<
  Params extends Fields = NoFields,
  JoinParams extends Fields = NoFields,
  Listing extends Fields = NoFields,
  MatchJoinParams extends Fields = NoFields,
  Loaded = undefined,
>(
  kind: WorldKind<Params, JoinParams, Listing> | string,
  options:
    & QueueOptions<NoInfer<JoinParams>, MatchJoinParams>
    & WorldOptions<NoInfer<Params>, NoInfer<JoinParams>, NoInfer<Listing>, Loaded>,
): WorldDefinition {
  const { teams, teamSize, skillOf, skillWindow, match, joinParams, onCancel, systems = [], onArrive, ...rest } =
    options as unknown as QueueOptions & WorldOptions;
  const queue = new Queue({ teams, teamSize, skillOf, skillWindow, match, joinParams, onCancel });
  return new DefinedWorld(kind, {
    maxPlayers: DEFAULT_MAX_PLAYERS,
    ...rest,
    systems: [...systems, system("Matchmaking", (world) => queue.run(world))],
    onArrive(world, player, from, group) {
      // A match that was refused comes back with its tickets.
      (player as Session).ticket ??= from === world.name
        ? null
        : { party: group[0].id, partySize: group.length, sinceTick: world.tick };
      onArrive?.(world, player, from, group);
    },
  }, true);
}

/**
 * Takes a player's whole party out of the queue, and `onCancel` runs for it within half a second. Returns false
 * if the player is not waiting, or if it is too late because a match has been found.
 */
export function leaveQueue(world: World, player: Player): boolean {
  const session = player as Session;
  // One who has only just joined has no ticket yet.
  const { ticket = { party: player.id, sinceTick: world.tick } } = session;
  if (ticket === null || !world.resource(GroupMoveStarter).isFree(player)) return false;
  // No party is of this size, so it reads as one that a player has left.
  session.ticket = { ...ticket, partySize: 0 };
  return true;
}

/** It keeps nothing of any world. Each player's ticket is in its session, and so in checkpoints and replays. */
class Queue {
  readonly #options: QueueOptions;
  readonly #teams: number;

  constructor(options: QueueOptions) {
    const { teams = 2, teamSize, skillWindow, match } = this.#options = options;
    this.#teams = wholeNumberFrom(1, "teams", teams);
    numberWithin(1, MAX_GROUP_PLAYERS, "teams times teamSize", teams * wholeNumberFrom(1, "teamSize", teamSize));
    if (typeof match !== "function") throw new TypeError("A queue needs match, to say where a match is to be played");
    if (skillWindow === undefined) return;
    const { start, perSecond, max = Infinity } = skillWindow;
    numberWithin(numberWithin(0, Infinity, "skillWindow.start", start), Infinity, "skillWindow.max", max);
    numberWithin(0, Number.MAX_VALUE, "skillWindow.perSecond", perSecond);
  }

  run(world: World): void {
    const players = world.resource(Players) as ReadonlyMap<number, Session>;
    const moves = world.resource(GroupMoveStarter), { teamSize } = this.#options;
    for (const player of players.values()) {
      if (player.ticket === undefined) player.ticket = { party: player.id, partySize: 1, sinceTick: world.tick };
    }
    if (world.tick % Math.ceil(ROUND_SECONDS / world.deltaSeconds) !== 0) return;
    const waiting: WaitingParty[] = [], faults: unknown[] = [];
    // A mistake of the game's over one party must not keep the rest waiting.
    const attempt = (party: readonly Session[], action: () => void): void => {
      try {
        action();
      } catch (error) {
        faults.push(error);
        for (const player of party) player.kick("the queue failed: see the sim's log");
      }
    };
    for (
      const party of Map.groupBy(players.values().filter(({ ticket }) => ticket), ({ ticket }) => ticket!.party)
        .values()
    ) {
      if (!party.every((player) => moves.isFree(player))) continue;
      attempt(party, () => {
        if (party.some(({ ticket }) => ticket!.partySize !== party.length)) {
          this.#cancel(world, party, "a player has left the queue");
        } else if (party.length > teamSize) this.#cancel(world, party, `a party may have at most ${teamSize} players`);
        else if (party.every(({ connected }) => connected)) waiting.push(this.#describe(world, party));
      });
    }
    waiting.sort((a, b) => a.sinceTick - b.sinceTick);
    for (const match of findMatches(waiting, { teams: this.#teams, teamSize }, MAX_MATCHES_PER_ROUND)) {
      const teams = match.map((team) => team.flatMap(({ players }) => players));
      attempt(teams.flat(), () => this.#start(world, teams));
    }
    if (faults.length > 0) throw faults[0];
  }

  #describe(world: World, players: readonly Session[]): WaitingParty {
    const { skillOf, skillWindow: { start = Infinity, perSecond = 0, max = Infinity } = {} } = this.#options;
    const skills = players.map((player) => skillOf ? skillOf(world, player) : 0), { sinceTick } = players[0].ticket!;
    for (const skill of skills) {
      if (!Number.isFinite(skill)) throw new TypeError(`skillOf must return a number, not ${describeValue(skill)}`);
    }
    return {
      ...{ players, sinceTick, size: players.length },
      skill: skills.reduce((sum, skill) => sum + skill) / players.length,
      window: Math.min(max, start + perSecond * (world.tick - sinceTick) * world.deltaSeconds),
    };
  }

  #start(world: World, teams: readonly (readonly Session[])[]): void {
    const { match, joinParams } = this.#options;
    const teamOf = (player: Player): number => teams.findIndex((team) => team.includes(player as Session));
    const joinParamsOf = joinParams && ((player: Player): object => joinParams(player as Session, teamOf(player)));
    world.resource(GroupMoveStarter).start(teams.flat(), match(world, teams), joinParamsOf);
  }

  #cancel(world: World, party: readonly Session[], reason: string): void {
    for (const player of party) player.ticket = null;
    if (this.#options.onCancel) this.#options.onCancel(world, party, reason);
    else for (const player of party) player.kick(reason);
  }
}
