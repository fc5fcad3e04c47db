import { isObject } from "../../base/values.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import { schemaOf } from "../../shared/game.ts";
import type { Locator } from "../../shared/service/bus/locator.ts";
import type { SimLinks } from "../../shared/service/bus/sim_links.ts";
import type { Server } from "../server.ts";
import type { JournalMessage, MoveJournal } from "./move_journal.ts";
import type { Letter } from "./moves.ts";
import type { Tenancies } from "./tenancies.ts";
import { Tenancy } from "./tenancy.ts";

/** Carries letters between worlds, on this sim or any other. One that is lost is sent again by its writer. */
export class Courier {
  readonly #server: Server;
  readonly #tenancies: Tenancies;
  readonly #locator: Locator;
  readonly #sims: SimLinks;
  readonly #journal: MoveJournal;

  constructor(server: Server, tenancies: Tenancies, locator: Locator, sims: SimLinks, journal: MoveJournal) {
    this.#journal = journal;
    this.#server = server;
    this.#tenancies = tenancies;
    this.#locator = locator;
    this.#sims = sims;
  }

  send(letter: Letter): void {
    const { game, version } = this.#server;
    this.#locator.locate({ game: game.name, world: letter.to }, schemaOf(game).hash, version).then(({ simId }) => {
      if (simId !== undefined) this.#sims.to(simId).move(pack(toPackable(letter)));
    }, () => {});
  }

  tell(simId: string, message: JournalMessage): void {
    this.#sims.to(simId).move(pack(toPackable(message)));
  }

  /** Throws a `MalformedError`. */
  receive(bytes: Uint8Array): void {
    const letter = fromPackable(unpack(bytes)) as Letter | JournalMessage;
    if (isObject(letter) && "journal" in letter) return this.#journal.receive(letter as JournalMessage);

    if (!isObject(letter) || ![letter.id, letter.from, letter.to].every((text) => typeof text === "string")) {
      throw new MalformedError("a letter about a move cannot be read");
    }
    if (this.#server.worlds.ruleFor(letter.to)) void this.#deliver(letter);
  }

  async #deliver(letter: Letter): Promise<void> {
    const { kind, id, from, to } = letter;
    if (kind === "settled" && !this.#tenancies.held.has(to)) return;
    // A move is never refused, since its source could not know that no earlier copy of it will be taken.
    const opening = await this.#tenancies.open(to, { create: kind === "transfer" ? "always" : "never" });
    if (opening instanceof Tenancy && opening.isRunning) opening.moves.receive(letter);
    // A world with no checkpoint has nothing to send again.
    else if (opening === "absent" && kind === "arrived") this.send({ kind: "settled", id, from: to, to: from });
  }
}
