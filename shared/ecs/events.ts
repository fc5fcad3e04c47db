declare const payloadType: unique symbol;

/** Names a kind of event, and the type of what it carries. */
export interface EventType<Payload> {
  readonly name: string;
  /** As in `EventOptions`. */
  readonly entities?: readonly string[];
  readonly [payloadType]?: (payload: Payload) => Payload;
}

/** What `event` takes. */
export interface EventOptions<Payload> {
  /**
   * The keys of the payload that hold entities. In a world that has regions, the event goes to the region that has the
   * first of them, and all are given their handles there.
   */
  readonly entities?: readonly (keyof Payload & string)[];
}

/**
 * Declares an event, which systems of one world send each other.
 *
 * ```ts
 * const Hit = event<{ target: Entity; damage: number }>("Hit");
 * ```
 */
export function event<Payload = void>(name: string, { entities }: EventOptions<Payload> = {}): EventType<Payload> {
  return entities?.length ? { name, entities } : { name };
}

const MAX_EVENTS_PER_TICK = 1 << 20;

/** An event's type, or from a stored snapshot its name, until a system uses it. */
type QueueKey = { readonly name: string } | string;

interface Queue {
  readonly turns: number[];
  readonly payloads: unknown[];
}

/** What an `EventLog` held between two ticks. */
export interface SavedEvents {
  readonly turn: number;
  readonly queues: ReadonlyMap<QueueKey, Queue>;
}

/**
 * Holds events for one tick's length. Time here is counted in turns: each system's run is one, and so is the gap
 * between ticks. A reader gets the events of the last full round of turns, so it needs no cursor of its own.
 */
export class EventLog {
  queues = new Map<QueueKey, Queue>();
  #turn = 0;
  readonly #turnsPerTick: number;

  constructor(systemCount: number) {
    this.#turnsPerTick = systemCount + 1;
  }

  /** Neither this nor `restore` copies the queues. */
  save(): SavedEvents {
    for (const [type, { turns }] of this.queues) {
      if (turns.at(-1)! < this.#turn - this.#turnsPerTick) this.queues.delete(type);
    }
    return { turn: this.#turn, queues: this.queues };
  }

  restore({ turn, queues }: SavedEvents): void {
    this.#turn = turn;
    this.queues = new Map(queues);
  }

  nextTurn(): void {
    this.#turn++;
  }

  read<Payload>(type: EventType<Payload>): Payload[] {
    const queue = this.queues.get(type);
    if (queue === undefined) return [];
    const start = firstFrom(queue.turns, this.#turn - this.#turnsPerTick);
    return queue.payloads.slice(start, firstFrom(queue.turns, this.#turn)) as Payload[];
  }

  emit(key: QueueKey, payload: unknown): void {
    let queue = this.queues.get(key);
    if (queue === undefined) this.queues.set(key, queue = { turns: [], payloads: [] });
    if (queue.turns.length > 0 && queue.turns[0] < this.#turn - this.#turnsPerTick) {
      const expired = firstFrom(queue.turns, this.#turn - this.#turnsPerTick);
      queue.turns.splice(0, expired);
      queue.payloads.splice(0, expired);
    }
    if (queue.turns.length === MAX_EVENTS_PER_TICK) {
      throw new RangeError(
        `Cannot emit ${typeof key === "string" ? key : key.name}: the limit is ${MAX_EVENTS_PER_TICK} a tick`,
      );
    }
    queue.turns.push(this.#turn);
    queue.payloads.push(payload);
  }
}

/** Gives the type the events that are known only by its name. */
export function claimNamed({ queues }: EventLog, type: { readonly name: string }): void {
  const unclaimed = queues.get(type.name);
  if (unclaimed !== undefined && queues.delete(type.name)) queues.set(type, unclaimed);
}

/** For an event that was stored or sent, and so is known only by its name. */
export function emitNamed(log: EventLog, name: string, payload: unknown): void {
  log.emit([...log.queues.keys()].find((key) => typeof key !== "string" && key.name === name) ?? name, payload);
}

function firstFrom(turns: readonly number[], turn: number): number {
  const index = turns.findIndex((emitted) => emitted >= turn);
  return index < 0 ? turns.length : index;
}
