import type { RemoteClient } from "../../players/remote_client.ts";
import type { Roster } from "../../players/roster.ts";

/** How long input follows a player who has crossed. By then its gateway knows the way, or must ask for it. */
const FORWARD_SECONDS = 1;
/** When nothing has been passed on for this long after a crossing, the gateway is taken to have heard of it. */
const QUIET_SECONDS = 0.06;
/** Of one player, while it is yet to arrive. It repeats its input anyway. */
const MAX_EARLY_MESSAGES = 32;

/** Passes on what a client says in the moment between its player's crossing and its gateway's hearing of that. */
export class ClientPassing {
  readonly #roster: Roster;
  readonly #world: { readonly tick: number; readonly deltaSeconds: number };
  readonly #send: (to: number, playerId: number, bytes: Uint8Array) => void;
  /** By player, oldest first. */
  readonly #gone = new Map<number, { readonly to: number; readonly tick: number; readonly client: RemoteClient }>();
  readonly #early = new Map<number, { readonly tick: number; readonly messages: Uint8Array[] }>();
  /** When a player last crossed, or its input was passed on, to or from here. */
  #activeTick = -Infinity;

  constructor(
    roster: Roster,
    world: { readonly tick: number; readonly deltaSeconds: number },
    send: (to: number, playerId: number, bytes: Uint8Array) => void,
  ) {
    [this.#roster, this.#world, this.#send] = [roster, world, send];
  }

  /** Whether input may be going by way of another region. It then has no time to spare. */
  get isUnderWay(): boolean {
    return (this.#world.tick - this.#activeTick) * this.#world.deltaSeconds < QUIET_SECONDS;
  }

  left(playerId: number, client: RemoteClient, to: number): void {
    this.#activeTick = this.#world.tick;
    this.#forget(playerId);
    this.#gone.set(playerId, { to, client, tick: this.#world.tick });
    const receive = (bytes: Uint8Array): void => {
      this.#activeTick = this.#world.tick;
      this.#send(to, playerId, bytes);
    };
    // A gateway repeats a leave to whichever sim it next hears from.
    client.listener = { joinRepeated() {}, leave() {}, receive };
  }

  /** Call it once the player has its connection here. */
  came(playerId: number): void {
    this.#activeTick = this.#world.tick;
    const { messages = [] } = this.#early.get(playerId) ?? {};
    this.#early.delete(playerId);
    this.#forget(playerId);
    for (const bytes of messages) this.receive(playerId, bytes);
  }

  /** Takes what another region has passed on. */
  receive(playerId: number, bytes: Uint8Array): void {
    this.#activeTick = this.#world.tick;
    const session = this.#roster.sessions.get(playerId);
    if (session) return session.connection?.client.listener?.receive(bytes, 0);
    const early = this.#early.get(playerId) ?? { tick: this.#world.tick, messages: [] };
    if (early.messages.length < MAX_EARLY_MESSAGES) early.messages.push(bytes);
    this.#early.set(playerId, early);
  }

  /** With `all`, the region is stopping. A gateway that still asks here is then told to look again. */
  expire(all = false): void {
    const { tick: now, deltaSeconds } = this.#world;
    const isOld = (tick: number): boolean => all || (now - tick) * deltaSeconds > FORWARD_SECONDS;
    for (const [id, { tick }] of this.#gone) if (isOld(tick)) this.#forget(id);
    for (const [id, { tick }] of this.#early) if (isOld(tick)) this.#early.delete(id);
  }

  #forget(playerId: number): void {
    this.#gone.get(playerId)?.client.forget();
    this.#gone.delete(playerId);
  }
}
