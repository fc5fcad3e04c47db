/**
 * `sightline/lobby`: lists of worlds, for a page or a bot. It needs no connection to a world.
 * @module
 */

export { listWorlds, type LobbyOptions, watchWorlds, type WorldWatch } from "./list_worlds.ts";
