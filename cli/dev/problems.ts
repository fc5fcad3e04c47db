import { slotOf } from "../../shared/ecs/entity.ts";
import { locatePosition } from "../../shared/position_field.ts";
import type { Log } from "../../shared/service/log.ts";
import type { HostedWorld } from "../../sim/world/hosted_world.ts";
import { withoutOurFrames } from "../game_folder.ts";

const MOST_PROBLEMS = 5;
const MOST_TEXT_LENGTH = 2000;
/** A player who is near less than this share of the other entities probably has too small a view. */
const LEAST_SHARE_IN_VIEW = 0.25;

/** What has gone wrong in a running game, for its page to show. Only the first few are kept, since the rest follow. */
export class Problems {
  readonly texts = new Set<string>();

  add(text: string): void {
    if (this.texts.size < MOST_PROBLEMS) this.texts.add(text.slice(0, MOST_TEXT_LENGTH));
  }

  /** A log whose errors come here too. */
  watching(log: Log): Log {
    return {
      info: (fields, message) => log.info(fields, message),
      warn: (fields, message) => log.warn(fields, message),
      error: (fields, message) => {
        log.error(fields, message);
        const { err, tick: _, ...subject } = fields as { err?: unknown; tick?: number };
        const where = Object.entries(subject).map(([name, value]) => `${name} ${value}`).join(", ");
        this.add(`On the server, ${message}${where && ` (${where})`}${err ? `:\n${withoutOurFrames(err)}` : "."}`);
      },
    };
  }
}

/** A hint for a game that has left the view radius as it is, if that hides most of its world. */
export function hintAtViewRadius({ server, world, roster }: HostedWorld): string | undefined {
  if ("viewRadius" in server.hooks || server.game.frameSync) return undefined;
  const { component, x, z } = locatePosition(server.position), { numbers } = world.storage.storeOf(component);
  const slots = Array.from(world.query(component), slotOf);
  for (const { entity, viewer } of roster.sessions.values()) {
    if (entity === undefined || !world.has(entity, component) || viewer.assignedRadius !== undefined) continue;
    const own = slotOf(entity),
      distanceTo = (slot: number): number =>
        Math.hypot(numbers[x][slot] - numbers[x][own], numbers[z][slot] - numbers[z][own]);
    const [nearCount, count] = [
      slots.filter((slot) => distanceTo(slot) <= server.viewRadius).length - 1,
      slots.length - 1,
    ];
    if (nearCount >= LEAST_SHARE_IN_VIEW * count) continue;
    return `A player can see only ${nearCount} of the ${count} other entities, since the view radius is ` +
      `${server.viewRadius}. If your game is in pixels, give defineServer a larger viewRadius. Any viewRadius ends this hint.`;
  }
}
