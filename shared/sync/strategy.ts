/** What MessagePack and JSON-like formats can hold. */
export type PlainValue =
  | null
  | boolean
  | number
  | string
  | Uint8Array
  | readonly PlainValue[]
  | { readonly [key: string]: PlainValue };

/** A component's fields by name. References are NetworkIds, maps are lists of pairs, and wide integers are text. */
export type PlainFields = { readonly [field: string]: PlainValue };

/** An entity that entered the view, or changed in it. */
export type EntityState = {
  /** Its NetworkId. */
  readonly id: number;
  /** If so, this is all that the viewer may know of it, and `owned` says whether it is the viewer's. */
  readonly whole?: true;
  readonly owned?: true;
  /** The fields that changed, by their components' names. Null for a component that was removed. */
  readonly components: { readonly [component: string]: PlainFields | null };
};

/** How one viewer's view has changed since the last of these. It describes itself, and needs no schema to be read. */
export type ViewState = {
  readonly tick: number;
  /** If so, it builds on nothing: whatever it does not list is out of view. */
  readonly full: boolean;
  /** The NetworkId of the player's own entity, or 0. */
  readonly own: number;
  readonly entities: readonly EntityState[];
  /** NetworkIds. */
  readonly left: readonly number[];
  readonly died: readonly number[];
  /** Those that jumped, and are not to be drawn in between. */
  readonly snapped: readonly number[];
};

/** One client's state on the sim, after a tick. Each method serves the strategies that `carries` names. */
export interface StateSource {
  readonly tick: number;
  readonly playerId: number;
  /** `"entityUpdates"`: sends the tracker's packet as it is. */
  sendEntityUpdates(): void;
  /** `"viewStates"`: what has changed since the last call. What is taken must be sent. */
  takeViewState(): ViewState;
  /** `"frames"`: this tick's inputs, and the world too if the client lacks it. */
  takeFrame(): Uint8Array;
  /** Either of the last two: sends bytes to `receiveState`, at most once a tick and up to 2 MiB. */
  send(bytes: Uint8Array): void;
}

/** The client that a strategy keeps in step. */
export interface StateTarget {
  /** Takes what `sendEntityUpdates` sent. */
  applyEntityUpdates(packet: Uint8Array): void;
  /** Has the sim start again from a whole state. */
  requestFullSync(): void;
}

/**
 * How one client is kept in step. The sim and the client each have one of the same name, and the sim's serves all of
 * its clients. Whatever it does, messages, input and recovery from lost packets go on working.
 */
export interface SyncStrategy<State = unknown> {
  /** Letters, digits, dots, dashes and underscores. */
  readonly name: string;
  /** Default `"viewStates"`. */
  readonly carries?: "entityUpdates" | "viewStates" | "frames";
  /** On the sim, for each client and tick. For the other two values of `carries`, the sim does the same by itself. */
  sendState(source: StateSource): void;
  /** On the client: reads what was sent. If it throws, the connection ends. */
  receiveState(bytes: Uint8Array): State;
  /** On the client, with each result of `receiveState`. */
  handleStateUpdate(state: State, target: StateTarget): void;
}

/** The half of a strategy that a sim uses. */
export type StateSending = Pick<SyncStrategy, "name" | "carries" | "sendState">;
