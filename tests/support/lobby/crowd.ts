import type { ListedWorld, ListOptions, WorldRequest } from "sightline";
import { type Client, type Clock, ConnectError } from "sightline/client";
import { delay } from "../../../shared/clock.ts";
import { Arena, Fighter, Go, Party, Queue, Room, ROOM_SEATS } from "./game.ts";

const MAPS = ["ice", "sand"] as const;
const POLL_MS = 100;
/** After this long in the queue, a party gives up. */
const QUEUE_MS = 12_000;

/** Real sockets and time, or virtual ones. */
export interface Town {
  readonly clock: Clock;
  readonly random: () => number;
  /** Longer than any fault keeps a client from its world. */
  readonly patienceMs: number;
  connect(name: string, world: WorldRequest): Promise<Client>;
  list(options: ListOptions): Promise<{ readonly worlds: readonly ListedWorld[]; readonly next?: string }>;
}

type Wanted = { map?: string; scoreLimit?: number; skin: string };

/** Clients that come in by every way, alone and in parties, over and over. They judge only by what a client can see. */
export class Crowd {
  isOver = false;
  readonly figures = {
    ...{ matches: 0, unlisted: 0, overfilled: 0, splitParties: 0, wrongParams: 0, privateListed: 0 },
    ...{ visits: 0, partyMoves: 0, listChecks: 0, refusals: 0 },
  };
  /** What went wrong, in words. */
  readonly breaches: string[] = [];
  readonly #town: Town;
  readonly #matches = new Set<string>();
  readonly #private = new Set<string>();

  constructor(town: Town) {
    this.#town = town;
  }

  /** Plays `count` clients until `isOver`. */
  async play(count: number) {
    const crews = [];
    for (let left = count; left > 0;) {
      const size = Math.min(left, this.#pick([1, 1, 1, 2, 2, 3]));
      crews.push(this.#playCrew(Array.from({ length: size }, () => `p${left--}`)));
    }
    await Promise.all(crews);
  }

  async listAll() {
    const worlds: ListedWorld[] = [];
    for (let after: string | undefined, isFirst = true; isFirst || after; isFirst = false) {
      const page = await this.#town.list({ limit: 25, after });
      worlds.push(...page.worlds);
      after = page.next;
    }
    for (const { name, players } of worlds) {
      if (this.#private.has(name)) this.#note("privateListed", `${name} is private, and listed`);
      if (players > ROOM_SEATS) this.#note("overfilled", `${name} is listed with ${players} players`);
    }
    return worlds;
  }

  async #playCrew(names: string[]) {
    while (await delay(this.#town.clock, this.#town.random() * 3000), !this.isOver) {
      const clients: Client[] = [];
      const connect = async (name: string, world: WorldRequest) => {
        clients.push(await this.#town.connect(name, world));
        return clients.at(-1)!;
      };
      try {
        await (names.length === 1 ? this.#alone(names[0], connect) : this.#together(names, connect));
      } catch (error) {
        if (!(error instanceof ConnectError)) throw error;
        this.figures.refusals++;
      }
      await Promise.all(clients.map((client) => client.close()));
    }
  }

  async #alone(skin: string, connect: Town["connect"]) {
    const [map, joinParams, skill] = [this.#pick(MAPS), { skin }, this.#skill()];
    const way = this.#pick(["browse", "browse", "quick", "create", "queue", "queue"]);
    if (way === "queue") {
      return await this.#awaitRoom([await connect(skin, Queue.join({ joinParams: { skill } }))], [skin]);
    }
    let request = Room.create({ params: { map, scoreLimit: 7 }, joinParams });
    if (way === "browse") {
      const { worlds } = await this.#town.list({ where: { map }, open: true, order: "fullest", limit: 5 });
      if (worlds.length === 0) return;
      // A numbered room may end, and its name go to another, between the list and the join.
      const client = await connect(skin, Room.join({ name: this.#pick(worlds).name, joinParams }));
      return await this.#stay(client, { skin, ...Room.codeOf(client.world) && { map } }, true);
    }
    if (way === "quick") {
      const where = { skill: { min: skill - 200, max: skill + 200 } };
      request = Room.joinOrCreate({ params: { map, skill }, where, joinParams });
    }
    const client = await connect(skin, request);
    if (way === "quick" && Math.abs(Room.paramsOf(client).skill - skill) > 200) {
      this.#note("wrongParams", `${skin}, of skill ${skill}, is in ${client.world}`);
    }
    await this.#stay(client, { skin, map, ...way === "create" && { scoreLimit: 7 } }, true);
  }

  async #together(names: string[], connect: Town["connect"]) {
    const [map, way] = [
      this.#pick(MAPS),
      this.#pick(names.length === 2 ? ["code", "queue", "queue", "room"] : ["code", "room"]),
    ];
    const [[first, ...rest], skill] = [names, this.#skill()];
    const leader = await connect(
      first,
      way === "code"
        ? Room.create({ private: true, params: { map }, joinParams: { skin: first } })
        : Party.create({ private: true, joinParams: { skill } }),
    );
    this.#private.add(leader.world);
    const code = ` ${
      [...(way === "code" ? Room : Party).codeOf(leader.world)!.toLowerCase()].join(this.#pick(["", " "]))
    }`;
    const clients = [leader];
    for (const skin of rest) {
      clients.push(
        await connect(
          skin,
          way === "code" ? Room.join({ code, joinParams: { skin } }) : Party.join({ code, joinParams: { skill } }),
        ),
      );
    }
    if (way === "code") {
      return void await Promise.all(clients.map((client, i) => this.#stay(client, { skin: names[i], map }, false)));
    }
    // A crash may lose the message, or the move. One who rejoins after a crash may leave its old player behind for a while.
    for (
      let tries = 0;
      tries < 10 && clients.every(({ world, status }) => Party.has(world) && status !== "closed");
      tries++
    ) {
      const present = Array.from(
        leader.confirmed.query(Fighter),
        (entity) => leader.confirmed.get(entity, Fighter).name,
      );
      if (`${present.sort()}` === `${names.toSorted()}`) {
        leader.send(Go, { to: way as "queue", size: names.length, map });
      }
      await delay(this.#town.clock, 1000);
    }
    await this.#awaitRoom(clients, names, way === "room" ? map : undefined);
  }

  /** With no `map`, it is the queue that makes the room. */
  async #awaitRoom(clients: Client[], names: string[], map?: string) {
    const isIn = ({ world }: Client) => Room.has(world);
    if (!await this.#until(() => clients.some(isIn), QUEUE_MS)) return;
    const { world } = clients.find(isIn)!;
    if (map === undefined) this.#private.add(world);
    await this.#until(() => clients.every((client) => isIn(client) && this.#fighterOf(client)));
    const teams = new Set(clients.map((client) => this.#fighterOf(client)?.team));
    if (clients.length > 1) this.figures.partyMoves++;
    if (clients.some((client) => client.world !== world) || teams.size > 1) {
      return this.#note(
        "splitParties",
        `${names} are in ${clients.map(({ world, status }) => `${world} (${status})`)}`,
      );
    }
    const wanted = map === undefined ? { map: "moon", scoreLimit: 9 } : { map };
    await Promise.all(clients.map((client, i) => this.#stay(client, { ...wanted, skin: names[i] }, map !== undefined)));
    if (map === undefined) this.figures.matches = this.#matches.add(world).size;
  }

  async #stay(client: Client, wanted: Wanted, isPublic: boolean) {
    const { world, stats: { rejoins } } = client;
    // A player whom a crash has lost asks anew, and may come into another room.
    const isThere = () => client.world === world && client.status !== "closed" && client.stats.rejoins === rejoins;
    this.figures.visits++;
    await delay(this.#town.clock, 2000 + this.#town.random() * 4000);
    if (isPublic) {
      const isListed = () => this.listAll().then((worlds) => worlds.some(({ name }) => name === world), () => false);
      if (await this.#until(async () => !isThere() || await isListed())) this.figures.listChecks++;
      else this.#note("unlisted", `${world} is not listed`);
    }
    await this.#until(() => !isThere() || this.#fighterOf(client));
    if (!isThere()) return;
    const arena = client.confirmed.read(client.confirmed.query(Arena).first()!, Arena), params = Room.paramsOf(client);
    if (arena.mostPlayers > ROOM_SEATS) this.#note("overfilled", `${world} has had ${arena.mostPlayers} players`);
    const found = { ...arena, skin: this.#fighterOf(client)!.skin };
    const isRight = Object.entries(wanted).every(([key, value]) => found[key as keyof Wanted] === value) &&
      params.map === arena.map && params.scoreLimit === arena.scoreLimit;
    if (!isRight) {
      this.#note("wrongParams", `${world} has ${JSON.stringify([found, params])}, not ${JSON.stringify(wanted)}`);
    }
  }

  #fighterOf({ confirmed, entity, status }: Client) {
    const isWhole = status === "connected" && entity !== undefined && confirmed.query(Arena).size > 0;
    return isWhole ? confirmed.tryGet(entity, Fighter) : undefined;
  }

  async #until(condition: () => unknown, mostMs = this.#town.patienceMs) {
    const { clock } = this.#town;
    for (const limitMs = clock.now() + mostMs; clock.now() < limitMs; await delay(clock, POLL_MS)) {
      if (await condition()) return true;
    }
    return false;
  }

  #note(figure: keyof Crowd["figures"], breach: string) {
    this.figures[figure]++;
    this.breaches.push(breach);
  }

  #skill() {
    return 1000 + Math.floor(this.#town.random() * 800);
  }

  #pick<Item>(items: readonly Item[]) {
    return items[Math.floor(this.#town.random() * items.length)];
  }
}
