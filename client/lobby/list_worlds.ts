import { CloseCode, type Closure } from "../../proto/close_code.ts";
import { PROTOCOL_VERSION } from "../../proto/control.ts";
import type { Fields } from "../../proto/fields/field.ts";
import type { WorldPage } from "../../proto/search.ts";
import { systemClock, systemRandom } from "../../shared/clock.ts";
import { type AnyGame, schemaOf } from "../../shared/game.ts";
import {
  kindSchemaOf,
  type ListOptions,
  listQueryOf,
  type PageOf,
  type WorldKind,
} from "../../shared/worlds/world_kind.ts";
import { adapterFor, ConnectError, type ConnectOptions, type GatewayAddress } from "../connect.ts";
import { ListSocket } from "./list_socket.ts";

/** What `listWorlds` and `watchWorlds` take. The rest are as in `connect`. */
export interface LobbyOptions<F extends Fields = Fields>
  extends ListOptions<F>, Pick<ConnectOptions, "auth" | "reconnectSeconds" | "clock" | "random"> {}

/** A list that is being watched. */
export interface WorldWatch {
  /** Resolves when it gives up, or is closed. */
  readonly closed: Promise<Closure>;
  close(): void;
}

/** Resolves to a page of a kind's worlds, and rejects with a `ConnectError`. `gateway` is as in `connect`. */
export async function listWorlds<Params extends Fields, JoinParams extends Fields, Listing extends Fields>(
  gateway: GatewayAddress,
  game: AnyGame,
  kind: WorldKind<Params, JoinParams, Listing>,
  options: LobbyOptions<NoInfer<Params & Listing>> = {},
): Promise<PageOf<Params, Listing>> {
  let found: WorldPage | undefined;
  const { code, reason } = await open(gateway, game, kind, options, false, (page) => found = page).closed;
  if (found) return found as PageOf<Params, Listing>;
  throw new ConnectError(code, reason);
}

/**
 * Calls back with a page of a kind's worlds, and again whenever that changes, up to twice a second. It resolves after
 * the first call, or rejects with a `ConnectError`. After that it reconnects as a client does.
 */
export async function watchWorlds<Params extends Fields, JoinParams extends Fields, Listing extends Fields>(
  gateway: GatewayAddress,
  game: AnyGame,
  kind: WorldKind<Params, JoinParams, Listing>,
  options: LobbyOptions<NoInfer<Params & Listing>>,
  callback: (page: PageOf<Params, Listing>) => void,
): Promise<WorldWatch> {
  if (typeof callback !== "function") throw new TypeError("watchWorlds needs its options, and then a callback");
  return await new Promise((resolve, reject) => {
    const socket = open(gateway, game, kind, options, true, (page) => {
      resolve({ closed: socket.closed, close: () => socket.hangUp(CloseCode.Goodbye, "goodbye") });
      callback(page as PageOf<Params, Listing>);
    });
    socket.closed.then(({ code, reason }) => reject(new ConnectError(code, reason)));
  });
}

function open(
  gateway: GatewayAddress,
  game: AnyGame,
  kind: unknown,
  options: Omit<LobbyOptions, "where">,
  live: boolean,
  onPage: (page: WorldPage) => void,
): ListSocket {
  const { auth, reconnectSeconds = 60, clock = systemClock, random = systemRandom } = options;
  const request = {
    ...{ type: "list", protocol: PROTOCOL_VERSION, game: game.name, schemaHash: schemaOf(game).hash, live } as const,
    ...{ kind: kindSchemaOf(kind).pattern, query: listQueryOf(kind, options) },
  };
  return new ListSocket(adapterFor(gateway), request, { auth, reconnectSeconds, clock, random }, onPage);
}
