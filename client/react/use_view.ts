// @ts-types="@types/react"
import { useCallback, useEffect, useRef, useSyncExternalStore } from "react";
import { sameValue } from "../../base/values.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import type { ComponentType } from "../../shared/ecs/component.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { MessageType } from "../../shared/messages/message.ts";
import type { Client } from "../client.ts";

/** A client of any game. */
type ViewSource = Pick<Client, "view" | "entity" | "closed" | "onTick" | "onMessage">;

/** The entities in the view that have all these components. It renders again when one comes or goes. */
export function useQuery(client: ViewSource | undefined, ...components: ComponentType[]): readonly Entity[] {
  return useView(client, () => client ? [...client.view.query(...components)] : []);
}

/** A copy of an entity's component, if it has that. It renders again when a value changes, at most once a tick. */
export function useComponent<F extends Fields>(
  client: ViewSource | undefined,
  entity: Entity | null | undefined,
  component: ComponentType<F>,
): ValuesOf<F> | undefined {
  return useView(
    client,
    () => entity && client?.view.has(entity, component) ? client.view.read(entity, component) : undefined,
  );
}

/** The player's own entity in the view, which changes with a move or a respawn. */
export function useOwnEntity(client: ViewSource | undefined): Entity | undefined {
  return useView(client, () => client?.entity);
}

/** Calls back for each message of a type, while the component is mounted. It is always the latest `callback` that is called. */
export function useMessage<F extends Fields>(
  client: ViewSource | undefined,
  type: MessageType<F>,
  callback: (values: ValuesOf<F>) => void,
): void {
  const latest = useRef(callback);
  useEffect(() => void (latest.current = callback));
  useEffect(() => {
    const stop = client?.onMessage(type, (values) => latest.current(values));
    return () => void stop?.();
  }, [client, type]);
}

/** Reads the view on each tick, and keeps giving the same object for as long as what it reads is equal. */
function useView<Value>(client: ViewSource | undefined, read: () => Value): Value {
  const subscribe = useCallback((notify: () => void) => {
    const stop = client?.onTick(notify), stopClosing = client && onceClosed(client, notify);
    return () => void (stop?.(), stopClosing?.());
  }, [client]);
  const last = useRef<Value>(undefined);
  const snapshot = (): Value => {
    const value = read();
    return sameValue(value, last.current) ? last.current as Value : last.current = value;
  };
  return useSyncExternalStore(subscribe, snapshot, snapshot);
}

const closeListeners = new WeakMap<ViewSource, Set<() => void>>();

/** Closing empties the view with no tick. A promise would keep each unmounted component's callback until then. */
function onceClosed(client: ViewSource, callback: () => void): () => void {
  if (!closeListeners.has(client)) {
    closeListeners.set(client, new Set());
    client.closed.then(() => closeListeners.get(client)!.forEach((listener) => listener()));
  }
  const listeners = closeListeners.get(client)!.add(callback);
  return () => listeners.delete(callback);
}
