import { describeValue } from "../../base/values.ts";
import type { Envelope, Failure } from "../../proto/envelope.ts";
import type { Values } from "../../proto/fields/value_codec.ts";
import { type EnvelopeWriter, indexOfMessage } from "./envelope_writer.ts";
import { RequestError, type RequestOptions, type RequestType } from "./message.ts";

const DEFAULT_TIMEOUT_MS = 5000;
const MAX_TIMEOUT_MS = 600_000;
/** In each direction. */
const MAX_OPEN_REQUESTS = 256;

/** What differs between the two ends. */
export interface RequestHost {
  readonly writer: EnvelopeWriter;
  nowMs(): number;
  /** Throws if there is no room. */
  post(envelope: Uint8Array): void;
  /** Told of what a handler threw, other than a refusal. */
  report(error: unknown, type: RequestType): void;
}

/** It holds the other end's words. A handler that lets one through has failed, and must not pass them on as its own. */
class PeerError extends RequestError {}

interface Awaited {
  readonly index: number;
  readonly deadlineMs: number;
  resolve(reply: Values): void;
  reject(error: RequestError): void;
}

/** One connection's requests in both directions. */
export class Requests {
  lastId = 0;
  readonly #host: RequestHost;
  readonly #awaited = new Map<number, Awaited>();
  /** For each request that a handler has yet to answer: what fails it. */
  readonly answering = new Set<(failure: Failure, reason: string) => void>();
  #closed = false;

  constructor(host: RequestHost) {
    this.#host = host;
  }

  /** Whether either end is waiting for the other. */
  get areOpen(): boolean {
    return this.#awaited.size + this.answering.size > 0;
  }

  make(
    type: RequestType,
    values: object = {},
    { timeoutMs = DEFAULT_TIMEOUT_MS }: RequestOptions = {},
  ): Promise<Values> {
    return new Promise((resolve, reject) => {
      const host = this.#host;
      const index = indexOfMessage(host.writer.game, type, "request");
      if (!(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS)) {
        throw new RangeError(
          `timeoutMs must be above 0 and at most ${MAX_TIMEOUT_MS}, not ${describeValue(timeoutMs)}`,
        );
      }
      if (this.#closed) throw new RequestError(`Cannot request ${type.name}: the connection has ended`, "closed");
      if (this.#awaited.size === MAX_OPEN_REQUESTS) {
        throw new RangeError(`Cannot request ${type.name}: ${MAX_OPEN_REQUESTS} requests await their replies`);
      }
      host.post(host.writer.withValues("request", index, ++this.lastId, values));
      this.#awaited.set(this.lastId, { index, deadlineMs: host.nowMs() + timeoutMs, resolve, reject });
    });
  }

  /** Takes a reply or a failure. One that comes too late, or unasked, is dropped. */
  settle(envelope: Exclude<Envelope, { kind: "message" }>): void {
    const awaited = this.#awaited.get(envelope.id);
    if (awaited?.index !== envelope.index) return;
    this.#awaited.delete(envelope.id);
    if (envelope.kind === "failure") awaited.reject(new PeerError(envelope.reason, envelope.failure));
    else awaited.resolve(envelope.values);
  }

  /** Runs the handler of a request from the other end, and sends what comes of it. It never throws. */
  answer(index: number, id: number, handle: (() => unknown) | undefined): void {
    const host = this.#host;
    const type = host.writer.game.messages[index] as RequestType;
    let isAnswered = false;
    const finish = (envelope: Uint8Array): void => {
      // Its sender may have been told already that no answer will come.
      if (!isAnswered) this.#postAnswer(envelope, type);
      isAnswered = true;
      this.answering.delete(fail);
    };
    const fail = (failure: Failure, reason: string): void => finish(host.writer.failure(index, id, failure, reason));
    const reply = (values: unknown): void => finish(host.writer.withValues("reply", index, id, values ?? {}));
    const recover = (error: unknown): void => {
      if (error instanceof RequestError && error.code === "refused" && !(error instanceof PeerError)) {
        return fail("refused", error.message);
      }
      // What a handler throws by accident may hold secrets, so it stays at this end.
      host.report(error, type);
      fail("failed", `The handler of ${type.name} failed`);
    };

    if (handle === undefined) return fail("unhandled", `Nothing handles ${type.name}`);
    if (this.answering.size === MAX_OPEN_REQUESTS) {
      return fail("failed", `${MAX_OPEN_REQUESTS} requests are being handled`);
    }
    try {
      const result = handle();
      // A handler that answers at once is answered on the same tick.
      if (typeof (result as PromiseLike<unknown> | undefined)?.then !== "function") return reply(result);
      this.answering.add(fail);
      Promise.resolve(result).then(reply).catch(recover);
    } catch (error) {
      recover(error);
    }
  }

  /** Rejects the requests whose time has run out. */
  expire(): void {
    if (this.#awaited.size === 0) return;
    for (const [id, { deadlineMs }] of this.#awaited) {
      if (deadlineMs <= this.#host.nowMs()) this.#reject(id, "timeout", "timed out");
    }
  }

  close(): void {
    this.#closed = true;
    for (const id of this.#awaited.keys()) this.#reject(id, "closed", "got no reply before the connection ended");
  }

  #reject(id: number, code: "timeout" | "closed", what: string): void {
    const { index, reject } = this.#awaited.get(id)!;
    this.#awaited.delete(id);
    reject(new RequestError(`Request ${this.#host.writer.game.messages[index].name} ${what}`, code));
  }

  #postAnswer(envelope: Uint8Array, type: RequestType): void {
    try {
      if (!this.#closed) this.#host.post(envelope);
    } catch (error) {
      this.#host.report(error, type);
    }
  }
}
