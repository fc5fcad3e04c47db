/**
 * `sightline/client`: what a game's page or bot imports. It runs in browsers, Deno and Node.
 * @module
 */

export type { Unsubscribe } from "../base/listeners.ts";
export { CloseCode } from "../proto/close_code.ts";
export type { Clock } from "../shared/clock.ts";
export type { Client, ClientStats, Resumption } from "./client.ts";
export type { EntityLeaveReason } from "./confirmed/mirror.ts";
export type { SyncStrategyManager } from "./confirmed/strategy_manager.ts";
export { connect, ConnectError, type ConnectOptions } from "./connect.ts";
export { gamepad, type GamepadOptions, type GamepadState } from "./input/gamepad.ts";
export type { InputAdapter, InputChanges, InputEvent, InputSink } from "./input/input_adapter.ts";
export type { InputManager } from "./input/input_manager.ts";
export { type KeyboardAndPointer, keyboardAndPointer } from "./input/keyboard_and_pointer.ts";
export { touch, type TouchOptions, type TouchState, type TouchStick } from "./input/touch.ts";
export type { Closure } from "../proto/close_code.ts";
export { InMemoryAdapter } from "./network/in_memory_adapter.ts";
export type { LinkStats, NetworkAdapter, Transport } from "./network/network_adapter.ts";
export { type ConditionerOptions, NetworkConditioner, type NetworkConditions } from "./network/network_conditioner.ts";
export type { NetworkManager } from "./network/network_manager.ts";
export { WebSocketAdapter } from "./network/web_socket_adapter.ts";
export { WebTransportAdapter } from "./network/web_transport_adapter.ts";
export type { PredictionError } from "./prediction/prediction.ts";
export type { Interpolatable } from "./view/blenders.ts";
