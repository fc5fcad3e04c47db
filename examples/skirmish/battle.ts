import { type Entity, system } from "sightline";
import { Aim, FIELD, Place, Unit } from "./components.ts";

const SPEED = 11;
const RANGE = 6;
const SPACING = 1.6;
const COLUMNS = Math.ceil(FIELD.width / RANGE) + 3;

interface Body {
  readonly entity: Entity;
  readonly team: number;
  readonly x: number;
  readonly y: number;
}

function cellOf({ x, y }: Body): number {
  return (Math.floor(y / RANGE) + 1) * COLUMNS + Math.floor(x / RANGE) + 1;
}

const NEIGHBOURS = [-1, 0, 1].flatMap((row) => [-1, 0, 1].map((column) => row * COLUMNS + column));

/** Each unit makes room for the others, shoots the nearest enemy in range, and walks toward its goal. */
export const fight = system("fight", (world) => {
  // As they stood when the tick began, so that neither team has the first move.
  const bodies = Array.from(world.query(Unit), (entity): Body => {
    const { x, y } = world.get(entity, Place).at;
    return { entity, team: world.get(entity, Unit).team, x, y };
  });
  const cells = Map.groupBy(bodies, cellOf);

  for (const body of bodies) {
    let [pushX, pushY, nearest] = [0, 0, RANGE * RANGE];
    let target: Entity | null = null;
    for (const offset of NEIGHBOURS) {
      for (const other of cells.get(cellOf(body) + offset) ?? []) {
        const dx = body.x - other.x, dy = body.y - other.y, squared = dx * dx + dy * dy;
        if (other.team !== body.team && squared < nearest) [target, nearest] = [other.entity, squared];
        if (squared === 0 || squared >= SPACING * SPACING) continue;
        const push = (SPACING / Math.sqrt(squared) - 1) / 4;
        pushX += dx * push;
        pushY += dy * push;
      }
    }

    const aim = world.get(body.entity, Aim);
    if (aim.target !== target) aim.target = target;
    if (target !== null && world.random() < 0.1) {
      const victim = world.get(target, Unit);
      victim.health = Math.max(0, victim.health - 12);
      if (victim.health === 0) world.commands.despawn(target);
    }

    const { goal } = world.get(body.entity, Unit);
    const dx = goal.x - body.x, dy = goal.y - body.y, distance = Math.sqrt(dx * dx + dy * dy);
    const share = distance < SPACING ? 0 : (target === null ? 1 : 0.3) * SPEED * world.deltaSeconds / distance;
    if (share === 0 && pushX === 0 && pushY === 0) continue;
    world.get(body.entity, Place).at = {
      x: Math.min(FIELD.width, Math.max(0, body.x + dx * share + pushX)),
      y: Math.min(FIELD.height, Math.max(0, body.y + dy * share + pushY)),
    };
  }
});
