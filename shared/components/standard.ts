import type { ComponentType } from "../ecs/component.ts";
import { ActiveAnimations } from "./active_animations.ts";
import { Block, DynamicLight, Model, PlayerSkin, UIComponents } from "./appearance.ts";
import { Detail } from "./detail.ts";
import { EntityEffects } from "./entity_effects.ts";
import { EntityStats } from "./entity_stats.ts";
import { Equipment, Item } from "./items.ts";
import { MovementStates } from "./movement_states.ts";
import { Nameplate } from "./nameplate.ts";
import { Audio, CombatText } from "./one_shots.ts";
import { Parent } from "./parent.ts";
import { Transform } from "./transform.ts";
import { AlwaysVisible, OwnerOnly, Team, TeamOnly, VisibleToTeam } from "./visibility.ts";

/** A sim can load these whether or not a game lists them. */
export const STANDARD_COMPONENTS: readonly ComponentType[] = [
  ...[ActiveAnimations, Block, DynamicLight, Model, PlayerSkin, UIComponents, EntityEffects, EntityStats, Equipment],
  ...[Item, MovementStates, Nameplate, Audio, CombatText, Parent, Transform],
  ...[AlwaysVisible, Detail, OwnerOnly, Team, TeamOnly, VisibleToTeam],
];
