import { BitReader, BitWriter } from "../../proto/bit_stream.ts";
import type { SimLinks } from "../../shared/service/bus/sim_links.ts";
import type { Locator } from "../../shared/service/bus/locator.ts";
import type { WorldRule } from "../api/world_rules.ts";
import type { RemoteClient } from "../players/remote_client.ts";
import { type JournalRecord, unpackPlain } from "../regions/saved_region.ts";
import type { Peers, Subject } from "./peers.ts";
import type { LeasedRegion, RegionContext } from "./regions/leased_region.ts";
import { readMail, type RegionMail, writeMail } from "./regions/region_mail.ts";
import type { Introduction, RegionGrant } from "./regions/region_start.ts";
import { SharedTime } from "./regions/shared_time.ts";
import type { ServiceContext } from "../../shared/service/context.ts";
import type { Server } from "../api/server.ts";

const INTRODUCTION: Subject<{ readonly to: string; readonly asker: number }, Introduction | "busy"> = "introduction";
/** Well within the lease of the region that is waiting. */
const ASK_LIMIT_MS = 600;

/** What it needs of its sim. */
export interface RegionHost extends ServiceContext, Pick<RegionContext, "latestVersion" | "adoptClient"> {
  readonly server: Server;
  /** One that this sim is running. */
  regionNamed(name: string): LeasedRegion | undefined;
}

/** Carries one sim's regions' mail, and gives them their shared time. A sim whose game has no regions has none. */
export class RegionNetwork implements RegionContext {
  readonly bus: RegionHost["bus"];
  readonly clock: RegionHost["clock"];
  readonly latestVersion: number;
  readonly time: SharedTime;
  readonly #host: RegionHost;
  readonly #locator: Locator;
  readonly #peers: Peers;
  readonly #links: SimLinks;
  readonly #writer = new BitWriter();
  /** By region: the sim that it was last known to be on. */
  readonly #sims = new Map<string, string>();

  constructor(host: RegionHost, locator: Locator, peers: Peers, links: SimLinks) {
    [this.#host, this.#locator, this.#peers, this.#links] = [host, locator, peers, links];
    [this.bus, this.clock, this.latestVersion] = [host.bus, host.clock, host.latestVersion];
    this.time = new SharedTime(host, host.server.game);
    peers.answer(INTRODUCTION, ({ to, asker }) => host.regionNamed(to)?.introduce(asker) ?? "busy");
  }

  adoptClient(gatewayId: string, connection: number): RemoteClient {
    return this.#host.adoptClient(gatewayId, connection);
  }

  send(mail: RegionMail, isSilent: boolean): void {
    const tell = (simId: string | undefined): void => {
      if (simId === undefined) return;
      this.#writer.rewind();
      writeMail(this.#writer, mail);
      this.#links.to(simId).region(this.#writer.written);
    };
    if (!isSilent) return tell(this.#sims.get(mail.to));
    // The next message tries again, and the bus reports its own outages.
    this.#holderOf(mail.to).then(tell, () => {});
  }

  /** Throws a `MalformedError`. */
  receive(bytes: Uint8Array, simId: string): void {
    const host = this.#host, mail = readMail(new BitReader(bytes));
    const names = host.server.worlds.ruleFor(mail.to)?.grid?.names;
    if (host.regionNamed(mail.to)?.receive(mail)) this.#sims.set(names![mail.from], simId);
  }

  /** For a region whose lease this sim has just taken. Resolves to nothing if it must wait for another. */
  async prepare(name: string, { grid }: WorldRule, hasCheckpoint: boolean): Promise<RegionGrant | undefined> {
    await this.time.read();
    if (hasCheckpoint) {
      const journal = await this.bus.registry.readJournal({ game: this.#host.server.game.name, world: name });
      return { journal: journal.map(unpackPlain<JournalRecord>), introduction: undefined };
    }
    const { names } = grid!, asker = names.indexOf(name);
    // The first region makes a new world only if no other is running an old one.
    for (const to of asker > 0 ? [names[0]] : names.slice(1)) {
      const simId = await this.#holderOf(to);
      const answer = simId === undefined
        ? "busy"
        : await this.#peers.ask(simId, INTRODUCTION, { to, asker }, ASK_LIMIT_MS);
      if (typeof answer === "object") return { journal: [], introduction: answer };
      if (answer === undefined) return undefined;
    }
    return asker > 0 ? undefined : { journal: [], introduction: undefined };
  }

  async #holderOf(world: string): Promise<string | undefined> {
    return (await this.#locator.leaseOf({ game: this.#host.server.game.name, world })).holder;
  }
}
