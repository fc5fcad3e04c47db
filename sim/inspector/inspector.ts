import { MalformedError } from "../../proto/malformed.ts";
import type { SimLinks } from "../../shared/service/bus/sim_links.ts";
import type { ServiceContext } from "../../shared/service/context.ts";
import type { Directory } from "../../shared/service/directory/directory.ts";
import type { Listing } from "../../shared/service/directory/listing.ts";
import type { Server } from "../api/server.ts";
import type { HostedWorld } from "../world/hosted_world.ts";
import { describeLoad, describeWorld } from "./describe_world.ts";
import type { GridReport, ListingReport, LoadReport, Question, SimReport, WorldReport } from "./reports.ts";

const ANSWER_LIMIT_MS = 2000;
const MAX_OPEN_QUESTIONS = 512;
const MOST_WORLDS_OF_KIND = 500;

type InspectorContext = ServiceContext & { readonly server: Server };
/** Gives a world that this sim holds. */
type WorldFinder = (name: string) => HostedWorld | undefined;

type Inquiry =
  & { readonly id: number }
  & ({ readonly from: string; readonly question: Question } | { readonly report?: LoadReport });

/** Answers for any world of the game, by asking the sim that has it. So one sim's port shows them all. */
export class Inspector {
  readonly #context: InspectorContext;
  readonly #find: WorldFinder;
  readonly #sims: SimLinks;
  readonly #directory: Directory;
  readonly #open = new Map<number, (report: LoadReport | undefined) => void>();
  #lastId = 0;

  constructor(context: InspectorContext, find: WorldFinder, sims: SimLinks, directory: Directory) {
    this.#directory = directory;
    this.#context = context;
    this.#find = find;
    this.#sims = sims;
  }

  async sims(): Promise<SimReport[]> {
    const { bus, server } = this.#context;
    const adverts = await bus.registry.adverts(server.game.name);
    const ofKinds = await Promise.all(server.worlds.all.map(async ({ pattern: kind }) => {
      const { byName } = await this.#directory.read({ game: server.game.name, kind });
      return byName.values().filter((listing) => listing !== undefined).take(MOST_WORLDS_OF_KIND).toArray();
    }));
    const bySim = Map.groupBy(ofKinds.flat(), ({ simId }) => simId);
    return adverts.map(({ id, version, worlds }) => {
      const listings = (bySim.get(id) ?? []).map(describeListing);
      const names = new Set([...worlds.map(([name]) => name), ...listings.map(({ name }) => name)]);
      return { id, version, worlds: [...names].sort(), listings };
    });
  }

  /** Resolves to nothing if no sim answers for it. */
  async world(question: Question): Promise<WorldReport | undefined> {
    return await this.#ask(question) as WorldReport | undefined;
  }

  /** For any of a world's regions. Resolves to nothing for a world that has none. */
  async grid(name: string): Promise<GridReport | undefined> {
    const { grid } = this.#context.server.worlds.ruleFor(name) ?? {};
    if (grid === undefined) return undefined;
    const regions = grid.names.map(async (world) => ({ name: world, load: await this.#ask({ world, isBrief: true }) }));
    return { size: grid.size, columns: grid.columns, rows: grid.rows, regions: await Promise.all(regions) };
  }

  /** From another sim. Throws a `MalformedError`. */
  receive(text: string): void {
    let inquiry: Inquiry;
    try {
      inquiry = { ...JSON.parse(text) };
    } catch (cause) {
      throw new MalformedError("an inquiry must be JSON", { cause });
    }
    if ("question" in inquiry) this.#send(inquiry.from, { id: inquiry.id, report: this.#describe(inquiry.question) });
    else this.#open.get(inquiry.id)?.(inquiry.report);
  }

  async #ask(question: Question): Promise<LoadReport | undefined> {
    const { id: from, bus, clock, server } = this.#context;
    if (this.#find(question.world)) return this.#describe(question);
    if (server.worlds.ruleFor(question.world) === undefined || this.#open.size >= MAX_OPEN_QUESTIONS) return undefined;
    const { holder } = await bus.registry.leaseOf({ game: server.game.name, world: question.world });
    if (holder === undefined) return undefined;
    const id = ++this.#lastId;
    const { promise, resolve } = Promise.withResolvers<LoadReport | undefined>();
    const cancel = clock.after(ANSWER_LIMIT_MS, () => resolve(undefined));
    this.#open.set(id, resolve);
    this.#send(holder, { id, from, question });
    return await promise.finally(() => (cancel(), this.#open.delete(id)));
  }

  #describe(question: Question): LoadReport | undefined {
    const host = this.#find(question.world);
    return host && (question.isBrief ? describeLoad(host) : describeWorld(host, question));
  }

  #send(simId: string, inquiry: Inquiry): void {
    this.#sims.to(simId).inquiry(JSON.stringify(inquiry));
  }
}

function describeListing({ name, players, maxPlayers, access, isLocked, room }: Listing): ListingReport {
  const states = [access === "private" && "private", isLocked && "locked"].filter(Boolean);
  return { name, players, maxPlayers, state: states.join(", ") || (room > 0 ? "open" : "closed") };
}
