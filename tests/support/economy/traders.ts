import { RequestError } from "sightline";
import { type Client, type Clock, ConnectError } from "sightline/client";
import type { StoreDriver } from "sightline/stores";
import { delay } from "../../../shared/clock.ts";
import { grantKeyOf, grantsOf, hasTaken, keyOf, recordOf } from "../../../sim/saves/rows.ts";
import { Confirm, game, START_GOLD, startItemsOf, Trade, Travel, WORLDS } from "./game.ts";

/** Real sockets and time, or virtual ones. */
export interface Market {
  readonly clock: Clock;
  readonly random: () => number;
  connect(user: string, world: string): Promise<Client>;
  /** Resolves to whether the backend said that it has it. */
  give(user: string, item: string): Promise<boolean>;
}

export interface Belongings {
  readonly gold: number;
  readonly items: readonly string[];
}

/** Users who trade, move, leave, log in twice and are given gifts, over and over. */
export class Traders {
  isOver = false;
  readonly users: string[];
  readonly figures = {
    trades: 0,
    logins: 0,
    secondLogins: 0,
    moves: 0,
    gifts: 0,
    confirmed: 0,
    refusals: 0,
    undone: 0,
  };
  /** By user: the highest count that the game has said is durable. */
  readonly #confirmed = new Map<string, number>();
  readonly #gifts: { user: string; item: string; isPromised: boolean }[] = [];
  readonly #market: Market;
  /** Rises as the store is set back, after which no earlier promise holds. */
  #era = 0;

  constructor(market: Market, count: number) {
    this.#market = market;
    this.users = Array.from({ length: count }, (_, i) => `u${i}`);
  }

  async play() {
    await Promise.all(this.users.map((user) => this.#play(user)));
  }

  forgetPromises() {
    this.#era++;
    this.#confirmed.clear();
    for (const gift of this.#gifts) gift.isPromised = false;
  }

  /** Compares what the store has with what was ever made. With no `chest`, it can find only what is there twice. */
  async audit(store: StoreDriver, chest?: Belongings) {
    const { users } = this, gifts = [...this.#gifts], confirmed = new Map(this.#confirmed);
    const rows = await store.read([
      ...users.flatMap((user) => [keyOf(game.name, "user", user), keyOf(game.name, "inbox", user)]),
      ...gifts.map(({ user, item }) => grantKeyOf(game.name, user, item)),
    ]);
    const made = gifts.filter(({ isPromised }, i) => rows[2 * users.length + i] || (chest && isPromised)).map((
      { item },
    ) => item);
    // Those that were begun while the store was being read may be in it.
    if (!chest) made.push(...this.#gifts.slice(gifts.length).map(({ item }) => item));
    const found = [...chest?.items ?? []];
    let [surplus, undone] = [chest?.gold ?? 0, 0];
    users.forEach((user, i) => {
      const record = recordOf(rows[2 * i]), waiting = grantsOf(rows[2 * i + 1]);
      const { Purse, Inventory, Receipts } = Object.fromEntries(record?.components ?? []) as Record<string, never>;
      found.push(
        ...waiting.filter((grant) => !hasTaken(record, grant)).map(({ values }) => values["item" as never]),
      );
      if (chest && (Receipts?.["count"] ?? 0) < (confirmed.get(user) ?? 0)) undone++;
      if (record === undefined) return;
      made.push(...startItemsOf(user));
      found.push(...Inventory["items"] as string[]);
      surplus += Purse["gold"] - START_GOLD;
    });
    const unfound = new Set(made), extra = found.filter((item) => !unfound.delete(item));
    return {
      duplicated: [...extra, ...surplus > 0 ? [`${surplus} gold`] : []],
      lost: chest ? [...unfound, ...surplus < 0 ? [`${-surplus} gold`] : []] : [],
      undone,
    };
  }

  async #play(user: string) {
    const { clock, random } = this.#market, pending = [] as Promise<unknown>[];
    let tabs: Client[] = [];
    const start = (work: Promise<unknown>) => pending.push(work);
    const logIn = async () => {
      const isSecond = tabs.length > 0,
        client = await this.#market.connect(user, this.#pick(WORLDS)).catch((error) => {
          if (!(error instanceof ConnectError)) throw error;
          this.figures.refusals++;
        });
      if (!client) return;
      this.figures[isSecond ? "secondLogins" : "logins"]++;
      client.onResume((how) => how === "moved" && this.figures.moves++);
      tabs.push(client);
      if (this.isOver) await client.close();
    };
    while (await delay(clock, 50 + random() * 500), !this.isOver) {
      tabs = tabs.filter(({ status }) => status !== "closed");
      const [client, chance] = [this.#pick(tabs), random()];
      if (client === undefined) await logIn();
      else if (chance < 0.04) start(logIn());
      else if (chance < 0.08) start(client.close());
      else if (chance < 0.1) start(this.#give(this.#pick(this.users)));
      else if (client.status !== "connected") continue;
      else if (chance < 0.17) client.send(Travel, { to: this.#pick(WORLDS), withAll: random() < 0.2 });
      else if (chance < 0.25) start(this.#confirm(user, client));
      else start(client.request(Trade).then(({ isDone }) => this.figures.trades += Number(isDone), unanswered));
    }
    await Promise.all([...tabs.map((client) => client.close()), ...pending]);
  }

  /** A count that is no higher than one that was durable before this was asked has come from an older record. */
  async #confirm(user: string, client: Client) {
    const [before, era] = [this.#confirmed.get(user) ?? 0, this.#era];
    const reply = await client.request(Confirm).catch(unanswered);
    if (!reply || era !== this.#era) return;
    this.figures.confirmed++;
    if (reply.count <= before) this.figures.undone++;
    this.#confirmed.set(user, Math.max(reply.count, this.#confirmed.get(user) ?? 0));
  }

  /** As a webhook does, it tries until it has an answer, and sometimes again after that. */
  async #give(user: string) {
    const { clock, random } = this.#market, gift = { user, item: `gift ${this.#gifts.length}`, isPromised: false };
    this.#gifts.push(gift);
    while (!this.isOver && (!gift.isPromised || random() < 0.4)) {
      const era = this.#era;
      if (await this.#market.give(user, gift.item) && era === this.#era) gift.isPromised = true;
      await delay(clock, 300);
    }
    if (gift.isPromised) this.figures.gifts++;
  }

  #pick<T>(items: readonly T[]) {
    return items[Math.floor(this.#market.random() * items.length)];
  }
}

function unanswered(error: unknown) {
  if (!(error instanceof RequestError)) throw error;
}
