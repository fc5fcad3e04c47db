import { describeValue } from "../../base/values.ts";
import { sendToOf, type WireLayout } from "../../proto/schema.ts";
import type { Entity } from "../ecs/entity.ts";
import type { World } from "../ecs/world.ts";

/** A player, as every peer of a frame-sync game knows one. */
export interface FramePlayer {
  readonly id: number;
  readonly name: string;
}

/** What a game's `frameSync` takes. Like its systems, these run on the sim and on every client, and must be deterministic. */
export interface FrameSyncRules {
  /** Returns the player's entity, which gets an `Owner` and the player's controls. Null makes a spectator. */
  onJoin(world: World, player: FramePlayer): Entity | null;
  /** Runs just before the player's entity is despawned. */
  onLeave?(world: World, player: FramePlayer & { readonly entity: Entity | undefined }): void;
  /** How many frames apart checksums are. Fewer find a desync nearer its cause, and cost more. Default: a second's. */
  readonly checksumFrames?: number;
}

/** By name, so that a game bundles none of them unless it uses them. */
const HIDING_COMPONENTS = ["OwnerOnly", "TeamOnly", "ServerOnly"];

export function checkFrameRules(rules: FrameSyncRules, components: readonly WireLayout[]): void {
  if (typeof rules?.onJoin !== "function") {
    throw new TypeError("frameSync needs onJoin, to return each player's entity");
  }
  const { checksumFrames = 1 } = rules;
  if (!Number.isInteger(checksumFrames) || checksumFrames < 1) {
    throw new RangeError(`checksumFrames must be a whole number from 1 up, not ${describeValue(checksumFrames)}`);
  }
  const secret = components.find(({ layout }) => HIDING_COMPONENTS.includes(layout.name))?.layout.name ??
    components.flatMap(({ fields }) => fields).find((field) => sendToOf(field) !== "all")?.place.path;
  if (secret) throw new TypeError(`A frame-sync game cannot keep ${secret} from anyone: every client has the world`);
}
