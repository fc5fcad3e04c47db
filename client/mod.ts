/**
 * `sightline/client`: what a game's page or bot imports. It runs in browsers, Deno and Node.
 * @module
 */

export { CloseCode } from "../proto/close_code.ts";
export type { Client, ClientInput, ClientStats, Closure, EntityLeaveReason, Unsubscribe } from "./client.ts";
export { connect, ConnectError, type ConnectOptions } from "./connect.ts";
