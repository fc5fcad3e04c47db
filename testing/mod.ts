/**
 * `sightline/testing`: what a game's tests import. It works under any test runner.
 * @module
 */

export { checkFieldType, type ConformanceOptions } from "./conformance.ts";
export { type Harness, type HarnessOptions, type JoinOptions, startHarness, type TestPlayer } from "./harness.ts";
export { checkStore } from "./store_conformance.ts";
export { type LocalServer, type LocalServerOptions, startLocalServer } from "./local_server.ts";
