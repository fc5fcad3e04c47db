/**
 * `sightline/react`: hooks for a page whose interface is written in React. Nothing else in Sightline imports React.
 * @module
 */

export { type ClientState, useClient } from "./use_client.ts";
export { useComponent, useMessage, useOwnEntity, useQuery } from "./use_view.ts";
export { useWorldList, type WorldListState } from "./use_world_list.ts";
