import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import { type Resource, simResource } from "../../shared/ecs/resource.ts";
import type { MessageType, Payload, RequestType } from "../../shared/messages/message.ts";
import type { ListOptions, PageOf, WorldKind, WorldRequest } from "../../shared/worlds/world_kind.ts";
import type { Save } from "./saves.ts";

/** What `issueToken` takes. */
export interface TokenOptions {
  readonly claims?: Readonly<Record<string, unknown>>;
  /** Default 3,600. */
  readonly expiresInSeconds?: number;
}

/**
 * Reaches every world and user of the game, on any sim. What is about worlds or users rejects with a `RequestError`.
 * Like a database, it is outside the world: emit what it answers as an event, or a replay will not have it.
 */
export interface Backend {
  listWorlds<Params extends Fields, JoinParams extends Fields, Listing extends Fields>(
    kind: WorldKind<Params, JoinParams, Listing>,
    options?: ListOptions<NoInfer<Params & Listing>>,
  ): Promise<PageOf<Params, Listing>>;
  /** Finds or makes a world, and puts nobody in it. Resolves to its name. */
  openWorld(request: WorldRequest): Promise<string>;
  /** Has a world's `onCall` handler answer. It runs at most once. A stored world is started, and no new one is made. */
  call<F extends Fields, Reply extends Fields>(
    world: string,
    type: RequestType<F, Reply>,
    values?: Payload<NoInfer<F>>,
  ): Promise<ValuesOf<Reply>>;
  /** Sends a message to every running world that has an `onPublish` handler for it. Each gets it at most once. */
  publish<F extends Fields>(topic: MessageType<F>, values?: Payload<NoInfer<F>>): void;
  /** Resolves to the names of the worlds that the user is in. */
  findUser(user: string): Promise<string[]>;
  /** As `player.send`, wherever the user is. Resolves to whether that was anywhere. */
  sendToUser<F extends Fields>(user: string, type: MessageType<F>, values?: Payload<NoInfer<F>>): Promise<boolean>;
  /** As `player.kick`, likewise. */
  kickUser(user: string, reason?: string): Promise<boolean>;
  /**
   * Gives a user something through an `onGrant` handler: now, or at the next login. It resolves once that is in the
   * store: to true, or to false if the user has been given a grant with this `id` before. So it is safe to repeat.
   */
  grant<F extends Fields>(
    user: string,
    id: string,
    type: MessageType<F>,
    values?: Payload<NoInfer<F>>,
  ): Promise<boolean>;
  /** Resolves to the user's save, if there is one. For a user who is playing, it is a second or two old. */
  loadSave(user: string): Promise<Save | undefined>;
  /** Resolves to JSON text of the user's save and waiting grants, even if they would not load; or to nothing. */
  exportSave(user: string): Promise<string | undefined>;
  /** Kicks the user, and deletes the save and any waiting grants. Resolves to whether there were any. */
  eraseSave(user: string): Promise<boolean>;
  /** Resolves to a token for `connect`'s `auth`, signed with `JWT_SECRET`. */
  issueToken(user: string, options?: TokenOptions): Promise<string>;
  /** Checks a token as a gateway does. Resolves to nothing if it is missing or not valid. */
  verifyToken(
    token: string | undefined,
  ): Promise<{ readonly user: string; readonly claims: Readonly<Record<string, unknown>> } | undefined>;
}

/** In a system, a hook or a handler: `world.resource(Backend)`. */
export const Backend: Resource<Backend> = simResource("Backend");
