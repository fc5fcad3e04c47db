// @ts-types="@types/react"
import { useEffect, useRef, useState } from "react";
import type { Fields } from "../../proto/fields/field.ts";
import type { AnyGame } from "../../shared/game.ts";
import type { PageOf, WorldKind } from "../../shared/worlds/world_kind.ts";
import { ConnectError } from "../connect.ts";
import { type LobbyOptions, watchWorlds } from "../lobby/list_worlds.ts";

/** What `useWorldList` returns. */
export interface WorldListState<Params extends Fields = Fields, Listing extends Fields = Fields> {
  /** The latest, once one has come. */
  readonly page: PageOf<Params, Listing> | undefined;
  /** Why no more will come. */
  readonly error: Error | undefined;
}

/** A live page of a kind's worlds, as from `watchWorlds`. It starts again when the options' values change. */
export function useWorldList<Params extends Fields, JoinParams extends Fields, Listing extends Fields>(
  gateway: string | readonly string[],
  game: AnyGame,
  kind: WorldKind<Params, JoinParams, Listing>,
  options: LobbyOptions<NoInfer<Params & Listing>> = {},
): WorldListState<Params, Listing> {
  const [state, setState] = useState<WorldListState<Params, Listing>>({ page: undefined, error: undefined });
  const latest = useRef(options);
  useEffect(() => void (latest.current = options));
  useEffect(() => {
    const controller = new AbortController(), { signal } = controller;
    const watch = async (): Promise<void> => {
      if (signal.aborted) return;
      // A function is left out of the comparison, so it is the latest that must be asked.
      const auth = typeof options.auth === "function" ? () => (latest.current.auth as () => string)() : options.auth;
      const list = await watchWorlds(gateway, game, kind, { ...options, auth }, (page) => {
        if (!signal.aborted) setState({ page, error: undefined });
      });
      if (signal.aborted) return list.close();
      signal.addEventListener("abort", list.close);
      const { code, reason } = await list.closed;
      throw new ConnectError(code, reason);
    };
    // As in `useClient`.
    Promise.resolve().then(watch).catch((error) => signal.aborted || setState(({ page }) => ({ page, error })));
    return () => {
      controller.abort();
      setState({ page: undefined, error: undefined });
    };
  }, [game, kind, JSON.stringify([gateway, options])]);
  return state;
}
