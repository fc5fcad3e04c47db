import type { HostedWorld } from "../world/hosted_world.ts";

/**
 * Has a world keep the first release's rules where they have been corrected since, so that a replay from then plays
 * out as it was recorded. docs/snapshots.md lists them.
 */
export function followFirstRules({ world, tracker }: HostedWorld): void {
  // `DespawnOrphans` takes them, after the game's systems.
  world.storage.children = { noteDespawn() {}, despawnOrphans() {} };
  world.playerControlsOn = () => undefined;
  world.keepsFailedJoins = true;
  tracker.followsFirstRules = true;
}
