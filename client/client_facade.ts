import type { Fields } from "../proto/fields/field.ts";
import type { ComponentType } from "../shared/ecs/component.ts";
import type { World } from "../shared/ecs/world.ts";
import type { Client, Unsubscribe } from "./client.ts";
import { Owned } from "./confirmed/mirror.ts";
import type { Connection } from "./connection.ts";
import type { InputManager } from "./input/input_manager.ts";
import { type Blender, hookBlender, interpolatableBlender } from "./view/blenders.ts";

/**
 * A connection as a game sees it, with nothing else in reach. Inside the engine, values are untyped: this is where they
 * take on the types that the game declared, hence the casts.
 */
export function createClient<Input extends Fields>(connection: Connection): Client<Input> {
  const { loop, receiver, messages } = connection;
  const { predictor, input, timeline: { view } } = loop;

  function drawWith(component: ComponentType, blender: Blender): Unsubscribe {
    const shown = view.shown(component);
    if (shown.blender) throw new Error(`${component.name} has an interpolation of its own already`);
    shown.blender = blender;
    return () => shown.blender === blender && (shown.blender = undefined);
  }

  return {
    view: view.world as World,
    confirmed: receiver.mirror.world as World,
    input: input as InputManager<Fields> as unknown as InputManager<Input>,
    network: connection.network,
    sync: receiver.strategies,
    closed: connection.closed,
    get playerId() {
      return receiver.playerId;
    },
    get world() {
      return connection.welcome!.world;
    },
    get resumeToken() {
      return `${connection.welcome!.world}:${connection.welcome!.secret}`;
    },
    get status() {
      const { state } = connection;
      return state === "playing" ? "connected" : state === "leaving" || state === "closed" ? "closed" : "reconnecting";
    },
    get synced() {
      return connection.isSynced;
    },
    get entity() {
      return loop.own;
    },
    get viewTime() {
      return loop.viewTime;
    },
    get stats() {
      const rollbacks = predictor.stats.rollbacks + receiver.stats.rollbacks;
      return {
        ...receiver.stats,
        ...predictor.stats,
        ...connection.stats,
        rollbacks,
        lateInputs: input.sent.lateCount,
      };
    },
    get interpolation() {
      return loop.interpolation;
    },
    set interpolation(enabled) {
      loop.interpolation = enabled;
    },
    get prediction() {
      return predictor.choice.enabled;
    },
    set prediction(enabled) {
      if (enabled !== predictor.choice.enabled) predictor.invalidate();
      predictor.choice.enabled = enabled;
    },

    update: () => loop.update(),
    owns: (entity) => view.world.has(entity, Owned),
    predicts: (entity) => predictor.world.tracked.has(entity) && view.world.isAlive(entity),
    predict(entity, predicted = true) {
      predictor.choice.ask(entity, predicted);
      if (!predicted && predictor.world.tracked.has(entity)) predictor.invalidate();
    },
    requestViewRadius: (blocks) => connection.requestViewRadius(blocks),

    onEnter: (callback) => view.onEnter(callback),
    onLeave: (callback) => view.onLeave.add(callback),
    onChange: (component, callback) => view.shown(component).onChange.add(callback as never),
    onOneShot: (component, field, callback) => view.onOneShot(component, field, callback as never),
    onRemove: (component, callback) => view.shown(component).onRemove.add(callback),
    onTick: (callback) => connection.onTick.add(callback),
    onSynced(callback) {
      const unsubscribe = connection.onSynced.add(callback);
      if (connection.isSynced) callback();
      return unsubscribe;
    },
    onDrop: (callback) => connection.onDrop.add(callback),
    onResume: (callback) => connection.onResume.add(callback),
    onPredictionError: (callback) => predictor.onError.add(callback),
    onInterpolation: (component, hook) => drawWith(component, hookBlender(view.shown(component).store, hook as never)),
    makeInterpolatable: (component, create) =>
      drawWith(component, interpolatableBlender(view.shown(component).store, create as never)),

    send: (type, values) => messages.send(type, values),
    request: (type, values, options) => messages.requests.make(type, values, options) as never,
    onMessage: (type, callback) => messages.onMessage(type, callback as never),
    onRequest: (type, handler) => messages.onRequest(type, handler as never),
    close: () => connection.close(),
  };
}
