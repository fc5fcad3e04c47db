import { CloseCode, type Closure } from "../../proto/close_code.ts";
import { firstMisfit, type PlainValues } from "../../proto/search.ts";
import type { World } from "../../shared/ecs/world.ts";
import type { WorldCode } from "../api/server.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { WorldSetup } from "../api/world_setup.ts";
import type { SeatWish } from "../players/admission.ts";
import type { Hooks } from "../players/hooks.ts";
import type { HostedEcs } from "./hosted_ecs.ts";

/** What vacancies need of their world. */
export interface VacancyContext {
  readonly world: HostedEcs;
  readonly rule: WorldRule;
  readonly setup: WorldSetup;
  readonly code: Pick<WorldCode, "hooks">;
  readonly hooks: Pick<Hooks, "attempt">;
  readonly roster: { readonly sessions: { readonly size: number } };
  readonly control: { readonly isDeleted: boolean };
}

/** Whom one world would take. It counts its players, and the seats that it keeps for those on their way in or out. */
export class Vacancies {
  keptCount = 0;
  /** In a region: how many players the others have. */
  distantCount = 0;
  readonly #context: VacancyContext;
  /** By the id of a move. No checkpoint has them, so a group that arrives is counted again. */
  readonly #kept = new Map<string, { readonly count: number; readonly untilTick: number }>();

  constructor(context: VacancyContext) {
    this.#context = context;
  }

  get takenCount(): number {
    return this.#context.roster.sessions.size + this.keptCount + this.distantCount;
  }

  get freeCount(): number {
    return Math.max(0, this.#context.rule.maxPlayers - this.takenCount);
  }

  /** A hook that throws locks it. */
  get isLocked(): boolean {
    return Boolean(this.#ask("isLocked", this.#context.code.hooks.isLocked, false, true));
  }

  get isOpen(): boolean {
    return Boolean(this.#ask("isOpen", this.#context.code.hooks.isOpen, true, true) ?? true);
  }

  /** The fields of its listing. */
  get fields(): PlainValues {
    const { rule: { schema: { listing } }, code: { hooks } } = this.#context;
    const checked = hooks.listing && ((world: World): PlainValues => listing.check(hooks.listing!(world)));
    return this.#ask("listing", checked, listing.defaults, listing.defaults);
  }

  refusalOf({ seats, isChosen, where, isCreator }: SeatWish): Closure | undefined {
    const { rule: { maxPlayers }, setup, control } = this.#context;
    if (!isCreator && this.isLocked) return { code: CloseCode.Locked, reason: "the world is locked" };
    if (this.freeCount < seats) {
      const what = seats === 1 ? "is full" : `has no room for ${seats} more`;
      return { code: CloseCode.Full, reason: `the world ${what}: ${maxPlayers} players` };
    }
    if (isCreator || !isChosen) return undefined;
    const fits = !control.isDeleted && this.isOpen &&
      (where === undefined || (!setup.isPrivate && firstMisfit(where, setup.params, this.fields) === undefined));
    return fits ? undefined : { code: CloseCode.NotFound, reason: "the world does not fit the search" };
  }

  keep(id: string, count: number, ticks: number): void {
    this.release(id);
    this.#kept.set(id, { count, untilTick: this.#context.world.tick + ticks });
    this.keptCount += count;
  }

  /** Returns whether it had kept any under this id. */
  release(id: string): boolean {
    this.keptCount -= this.#kept.get(id)?.count ?? 0;
    return this.#kept.delete(id);
  }

  expire(): void {
    if (this.#kept.size === 0) return;
    for (const [id, { untilTick }] of this.#kept) if (untilTick <= this.#context.world.tick) this.release(id);
  }

  /** No replay asks these hooks, so they may not even make a resource by reading it. */
  #ask<Answer>(name: string, hook: ((world: World) => Answer) | undefined, usual: Answer, ifThrown: Answer): Answer {
    if (hook === undefined) return usual;
    const { world, hooks } = this.#context, { mayCreateResources } = world;
    let answer = ifThrown;
    world.mayCreateResources = () => false;
    hooks.attempt(name, () => answer = hook(world));
    world.mayCreateResources = mayCreateResources;
    return answer;
  }
}
