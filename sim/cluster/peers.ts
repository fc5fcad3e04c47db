import { isObject } from "../../base/values.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";
import { every } from "../../shared/clock.ts";
import type { SimLinks } from "../../shared/service/bus/sim_links.ts";
import type { ServiceContext } from "../../shared/service/context.ts";

/** The bus may lose a question or its answer. */
const REPEAT_MS = 250;
/** Longer than any question is repeated for. */
const MEMORY_MS = 15_000;
const MAX_REMEMBERED = 100_000;

declare const subjectTypes: unique symbol;

/** Names one thing that sims ask or tell each other, and the types of its question and its answer. Both are plain data. */
export type Subject<Question, Answer = void> = string & { readonly [subjectTypes]?: [Question, Answer] };

type PeerMessage =
  /** With no number, it wants no answer. */
  | { readonly subject: string; readonly question: unknown; readonly from: string; readonly number?: number }
  | { readonly answer: unknown; readonly number: number };

/** Questions between sims, this one included. Each is answered at most once, however often it is repeated. */
export class Peers {
  readonly #context: ServiceContext;
  readonly #sims: SimLinks;
  readonly #answerers = new Map<string, (question: never) => unknown>();
  /** By number: this sim's questions that are open. */
  readonly #open = new Map<number, (answer: unknown) => void>();
  /** By asker and number, oldest first. */
  readonly #answers = new Map<string, { readonly atMs: number; message?: Uint8Array }>();
  #lastNumber = 0;

  constructor(context: ServiceContext, sims: SimLinks) {
    this.#context = context;
    this.#sims = sims;
  }

  answer<Question, Answer>(
    subject: Subject<Question, Answer>,
    answerer: (question: Question) => Answer | Promise<Answer>,
  ): void {
    this.#answerers.set(subject, answerer);
  }

  /** It is sent once, and may be lost. */
  tell<Question>(
    simIds: readonly string[],
    subject: Subject<Question>,
    question: NoInfer<Question>,
  ): void {
    const message = pack(toPackable({ subject, question, from: this.#context.id }));
    for (const simId of simIds) this.#sims.to(simId).peer(message);
  }

  /** Resolves to nothing if no answer has come after `limitMs`. */
  ask<Question, Answer>(
    simId: string,
    subject: Subject<Question, Answer>,
    question: NoInfer<Question>,
    limitMs: number,
  ): Promise<Answer | undefined> {
    const { id: from, clock } = this.#context, number = ++this.#lastNumber;
    const message = encode({ subject, question, from, number });
    const { promise, resolve } = Promise.withResolvers<unknown>();
    const send = (): void => this.#sims.to(simId).peer(message);
    const cancels = [every(clock, REPEAT_MS, send), clock.after(limitMs, () => resolve(undefined))];
    this.#open.set(number, resolve);
    send();
    return promise.finally(() => {
      for (const cancel of cancels) cancel();
      this.#open.delete(number);
    }) as Promise<Answer | undefined>;
  }

  /** Throws a `MalformedError`. */
  receive(bytes: Uint8Array): void {
    const message = fromPackable(unpack(bytes)) as PeerMessage;
    if (!isObject(message)) throw new MalformedError("a message from another sim cannot be read");
    if (!("subject" in message)) return this.#open.get(message.number)?.(message.answer);
    const { subject, question, from, number } = message, answerer = this.#answerers.get(subject);
    if (answerer === undefined) return;
    if (number === undefined) return void answerer(question as never);
    const { clock, log } = this.#context, answers = this.#answers, key = `${from} ${number}`, known = answers.get(key);
    if (known) return known.message && this.#sims.to(from).peer(known.message);
    for (const [old, { atMs }] of answers) {
      if (clock.now() - atMs < MEMORY_MS) break;
      answers.delete(old);
    }
    // To forget one that is younger would be to answer it twice. The asker's time runs out instead.
    if (answers.size === MAX_REMEMBERED) return;
    const entry: { readonly atMs: number; message?: Uint8Array } = { atMs: clock.now() };
    answers.set(key, entry);
    Promise.try(answerer, question as never)
      .then((answer) => this.#sims.to(from).peer(entry.message = encode({ answer, number })))
      .catch((err) => log.error({ subject, err }, "failed on another sim's question"));
  }
}

/** For a message that is kept: it holds no more memory than its own bytes. */
function encode(message: PeerMessage): Uint8Array {
  return pack(toPackable(message)).slice();
}
