import type { Unsubscribe } from "../base/listeners.ts";
import type { Fields } from "../proto/fields/field.ts";
import type { ComponentType } from "../shared/ecs/component.ts";
import type { World } from "../shared/ecs/world.ts";
import type { Game } from "../shared/game.ts";
import type { SyncStrategy } from "../shared/sync/strategy.ts";
import type { Client } from "./client.ts";
import { Owned } from "./confirmed/mirror.ts";
import { Receiver } from "./confirmed/receiver.ts";
import { StrategySwitcher } from "./confirmed/strategy_manager.ts";
import { GameLoop, type LoopSettings } from "./game_loop.ts";
import type { InputManager } from "./input/input_manager.ts";
import { MessageLink } from "./message_link.ts";
import { type NetworkAdapter, STREAM_STATS } from "./network/network_adapter.ts";
import { ClientSession, type SessionSettings, toRadiusRequest } from "./session.ts";
import { type Blender, hookBlender, interpolatableBlender } from "./view/blenders.ts";

/** `ConnectOptions`, checked and with defaults. */
export interface ClientSettings extends LoopSettings, SessionSettings {
  readonly strategy: SyncStrategy | undefined;
  readonly undrawn?: boolean;
}

/**
 * Builds a client's parts, opens its socket, and gives the game the whole with nothing else in reach. Inside the
 * engine, values are untyped: this is where they take on the types that the game declared, hence the casts.
 */
export function createClient<Input extends Fields>(
  game: Game<Input>,
  adapter: NetworkAdapter,
  settings: ClientSettings,
): Client<Input> {
  const strategies = new StrategySwitcher(settings.strategy, () => receiver.requestFullSync());
  const receiver: Receiver = new Receiver(game, settings.world, strategies);
  receiver.mirror.undrawn = settings.undrawn;
  const loop = new GameLoop(game, receiver, settings, {
    sendInput: () => session.sendInput(),
    reached: (record) => session.reached(record),
  });
  const { prediction, input, buffer: { view } } = loop;
  const messages = new MessageLink(
    game,
    loop.names.toId,
    view.world,
    settings.clock,
    (bytes) => {
      // A message may name what an input spawns, and so must not overtake that.
      loop.sendNewInput();
      socket.send(bytes);
    },
  );
  const session: ClientSession = new ClientSession(game, adapter, settings, receiver, loop, messages);
  const { socket } = session;
  socket.open();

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
    network: socket.network,
    sync: strategies,
    closed: socket.closed,
    get playerId() {
      return receiver.playerId;
    },
    get world() {
      return session.welcome!.world;
    },
    get params() {
      return session.welcome!.params;
    },
    get resumeToken() {
      return `${session.welcome!.world}:${session.welcome!.secret}`;
    },
    get status() {
      const { state } = socket;
      return state === "playing" ? "connected" : state === "leaving" || state === "closed" ? "closed" : "reconnecting";
    },
    get synced() {
      return session.isSynced;
    },
    get entity() {
      return loop.own;
    },
    get viewTime() {
      return loop.viewTime;
    },
    get stats() {
      const rollbacks = prediction.stats.rollbacks + receiver.stats.rollbacks;
      return {
        ...receiver.stats,
        ...prediction.stats,
        ...session.stats,
        ...socket.network.adapter.linkStats?.() ?? STREAM_STATS,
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
      return prediction.choice.enabled;
    },
    set prediction(enabled) {
      if (enabled !== prediction.choice.enabled) prediction.invalidate();
      prediction.choice.enabled = enabled;
    },

    update: () => loop.update(),
    owns: (entity) => view.world.has(entity, Owned),
    predicts: (entity) => prediction.world.tracked.has(entity) && view.world.isAlive(entity),
    predict(entity, predicted = true) {
      prediction.choice.ask(entity, predicted);
      if (!predicted && prediction.world.tracked.has(entity)) prediction.invalidate();
    },
    requestViewRadius(blocks) {
      session.viewRadius = toRadiusRequest(blocks);
    },

    onEnter: (callback) => view.onEnter(callback),
    onLeave: (callback) => view.onLeave.add(callback),
    onChange: (component, callback) => view.shown(component).onChange.add(callback as never),
    onOneShot: (component, field, callback) => view.onOneShot(component, field, callback as never),
    onRemove: (component, callback) => view.shown(component).onRemove.add(callback),
    onTick: (callback) => session.onTick.add(callback),
    onSynced(callback) {
      const unsubscribe = session.onSynced.add(callback);
      if (session.isSynced) callback();
      return unsubscribe;
    },
    onDrop: (callback) => socket.onDrop.add(callback),
    onResume: (callback) => session.onResume.add(callback),
    onPredictionError: (callback) => prediction.onError.add(callback),
    onInterpolation: (component, hook) => drawWith(component, hookBlender(view.shown(component).store, hook as never)),
    makeInterpolatable: (component, create) =>
      drawWith(component, interpolatableBlender(view.shown(component).store, create as never)),

    send: (type, values) => messages.send(type, values),
    request: (type, values, options) => messages.requests.make(type, values, options) as never,
    onMessage: (type, callback) => messages.onMessage(type, callback as never),
    onRequest: (type, handler) => messages.onRequest(type, handler as never),
    close: () => session.close(),
  };
}
