import type { System } from "../shared/ecs/system.ts";
import type { AnyGame } from "../shared/game.ts";
import {
  type BackendHandler,
  indexBackendHandlers,
  indexHandlers,
  isBackendHandler,
  type MessageHandler,
} from "./api/handlers.ts";
import type { ServerHooks, WorldCode } from "./api/server.ts";
import { WORLD_HOOKS, type WorldHooks } from "./api/world_definition.ts";
import type { WorldRule } from "./api/world_rules.ts";
import { orderTick } from "./world/tick_order.ts";

type Handlers = readonly (MessageHandler | BackendHandler)[];

interface ServerCode extends ServerHooks {
  readonly systems?: readonly System[];
  readonly handlers?: Handlers;
}

/** Puts each kind's own code together with the server's. Throws at any mistake in either. */
export function combineCode(game: AnyGame, server: ServerCode, rules: readonly WorldRule[]): Map<WorldRule, WorldCode> {
  const ofKinds = rules.flatMap(({ definition }) => definition?.handlers ?? []);
  // A message may cross a move, and come to a kind that has no use for it. That is nobody's mistake.
  const ignored = ofKinds.filter((handler) => handler?.kind === "message").map(({ type }) =>
    [game.messages.indexOf(type), { kind: "message", type, handle() {} }] as const
  );
  const [common, commonOfBackend] = index(game, server.handlers);
  return new Map(rules.map((rule) => {
    const { hooks = {}, systems = [], handlers, spectates } = rule.definition ?? {};
    const [own, ownOfBackend] = index(game, handlers);
    const fallback = spectates && !game.frameSync ? () => null : undefined;
    const commonHooks = { ...server, onJoin: server.onJoin ?? fallback };
    checkOnJoin(game, hooks.onJoin ?? commonHooks.onJoin, rule);
    return [rule, {
      systems: orderTick([...game.systems, ...server.systems ?? [], ...systems]),
      handlers: [...new Map<number, MessageHandler>([...ignored, ...common, ...own]).values()],
      backendHandlers: new Map([...commonOfBackend, ...ownOfBackend]),
      hooks: combineHooks(commonHooks, hooks),
    }];
  }));
}

function index(
  game: AnyGame,
  handlers: Handlers = [],
): [ReturnType<typeof indexHandlers>, WorldCode["backendHandlers"]] {
  return [
    indexHandlers(game, handlers.filter((handler): handler is MessageHandler => !isBackendHandler(handler))),
    indexBackendHandlers(handlers.filter(isBackendHandler)),
  ];
}

function combineHooks(server: ServerHooks, own: WorldHooks): WorldHooks {
  const { onStart, isOpen, beforeJoin, onJoin, onArrive } = server;
  const hooks: WorldHooks = {
    ...Object.fromEntries(Object.entries(server).filter(([name]) => WORLD_HOOKS.includes(name as keyof WorldHooks))),
    // The server's get just the arguments that they always have, since a function's next may have a default.
    onStart: onStart && ((world) => server.onStart!(world)),
    onJoin: onJoin && ((world, player, loaded) => server.onJoin!(world, player, loaded)),
    isOpen: isOpen?.bind(server),
    onArrive: onArrive && ((world, player, from) => onArrive(world, player, from)),
    ...own,
  };
  if (!beforeJoin && !own.beforeJoin) return hooks;
  return {
    ...hooks,
    // Both run, so that a kind's own cannot let in whom the server bans. Each `onJoin` gets what its own gave.
    async beforeJoin(guest, world, params) {
      const { name, user, claims } = guest;
      const common = await server.beforeJoin?.({ name, user, claims }, world);
      const ofKind = await own.beforeJoin?.(guest, world, params);
      return own.onJoin ? ofKind : common;
    },
  };
}

function checkOnJoin(game: AnyGame, onJoin: unknown, { pattern, definition }: WorldRule): void {
  if (game.frameSync && onJoin) {
    throw new TypeError("A frame-sync game's onJoin is shared: give it to defineGame alone");
  }
  if (!game.frameSync && typeof onJoin !== "function") {
    throw new TypeError(
      `defineServer needs onJoin, to return each player's entity${definition ? ` in ${pattern}` : ""}`,
    );
  }
  if (onJoin?.constructor.name === "AsyncFunction") {
    throw new TypeError("onJoin cannot be async: do slow work in beforeJoin, whose result it is given");
  }
}
