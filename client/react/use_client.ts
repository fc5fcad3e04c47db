// @ts-types="@types/react"
import { useEffect, useState } from "react";
import { CloseCode } from "../../proto/close_code.ts";
import type { Fields } from "../../proto/fields/field.ts";
import type { Client } from "../client.ts";
import { ConnectError } from "../connect.ts";

/** What `useClient` returns. */
export interface ClientState<Input extends Fields = Fields> {
  /** From when it has connected, and still after it has closed. */
  readonly client: Client<Input> | undefined;
  readonly status: "connecting" | Client["status"];
  /** Why it is closed, unless that was asked for. */
  readonly error: Error | undefined;
}

const CONNECTING = { client: undefined, status: "connecting", error: undefined } as const;

/**
 * Has a client for as long as the component is mounted, and a new one whenever `dependencies` change. Give the signal to
 * `connect` or `connectPage`: `useClient((signal) => connect(url, game, { name, signal }), [name])`.
 */
export function useClient<Input extends Fields>(
  open: (signal: AbortSignal) => Promise<Client<Input>>,
  dependencies: readonly unknown[] = [],
): ClientState<Input> {
  const [state, setState] = useState<ClientState<Input>>(CONNECTING);
  useEffect(() => {
    const controller = new AbortController(), { signal } = controller;
    const set = (next: ClientState<Input>): void => void (signal.aborted || setState(next));
    const follow = async (client: Client<Input>): Promise<void> => {
      // In case `open` has not passed the signal on.
      if (signal.aborted) return void client.close();
      signal.addEventListener("abort", () => client.close());
      let shown: Client["status"] | undefined;
      const report = (): void =>
        void (client.status === shown || set({ client, status: shown = client.status, error: undefined }));
      client.onDrop(report);
      client.onResume(report);
      report();
      const { code, reason } = await client.closed;
      set({ client, status: "closed", error: code === CloseCode.Goodbye ? undefined : new ConnectError(code, reason) });
    };
    // StrictMode mounts, unmounts and mounts again at once. Waiting a moment opens one socket for that, and not two.
    Promise.resolve().then(() => signal.aborted ? undefined : open(signal).then(follow))
      .catch((error) => set({ client: undefined, status: "closed", error }));
    return () => {
      controller.abort();
      setState(CONNECTING);
    };
  }, dependencies);
  return state;
}
