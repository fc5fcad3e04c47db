import { component, Nameplate, system, t, Transform, type World } from "sightline";
import { defineServer } from "sightline/server";
import { census } from "../../tests/support/census.ts";
import { belongings, newBelongings } from "./belongings.ts";
import { Health, townGame } from "./game.ts";
import { nextLeg, REAL_CLIENTS, SPAN, VIEW_RADIUS, withinTown } from "./rules.ts";

const { span = SPAN, regionsPerSide = 0, ...rates } = JSON.parse(Deno.env.get("TOWN_RULES")!);
const game = townGame({ ...rates, span });
const regions = { size: span / regionsPerSide, columns: regionsPerSide, rows: regionsPerSide };
const Leg = component("Leg", { ticksLeft: t.uint16(), stepX: t.float64(), stepZ: t.float64() });

function person(world: World, text: string, { minX = 0, minZ = 0, maxX = span, maxZ = span } = {}) {
  const position = { x: minX + world.random() * (maxX - minX), y: 0, z: minZ + world.random() * (maxZ - minZ) };
  return [Transform({ position }), Health({ hp: 100 }), Nameplate({ text })];
}

const stroll = system("stroll", (world) => {
  for (const entity of world.query(Leg, Transform)) {
    const leg = world.get(entity, Leg);
    if (leg.ticksLeft === 0) {
      const { ticks, speed, yaw } = nextLeg(() => world.random(), game.tickRate);
      leg.ticksLeft = ticks;
      leg.stepX = Math.cos(yaw) * speed;
      leg.stepZ = Math.sin(yaw) * speed;
      if (speed > 0) world.get(entity, Transform).yaw = yaw;
    }
    leg.ticksLeft--;
    if (leg.stepX === 0 && leg.stepZ === 0) continue;
    const { position } = world.get(entity, Transform);
    position.x = withinTown(position.x + leg.stepX, span);
    position.z = withinTown(position.z + leg.stepZ, span);
  }
});

export default defineServer(game, {
  systems: [stroll, ...belongings?.systems ?? [], ...span === SPAN ? [] : [census()]],
  ...regionsPerSide > 0 && { worlds: { main: { regions } } },
  components: [Leg, ...belongings?.components ?? []],
  saves: belongings?.saves,
  viewRadius: VIEW_RADIUS,
  onStart(world) {
    for (let i = Number(Deno.env.get("TOWN_OTHERS")) / (regionsPerSide ** 2 || 1); i > 0; i--) {
      world.spawn(...person(world, `Townsfolk ${i}`, world.region), Leg());
    }
  },
  onJoin(world, { id }) {
    // In the large town, those who check their views start where four regions meet.
    const [from, to] = span !== SPAN && id <= REAL_CLIENTS ? [span / 2 - 4, span / 2 + 4] : [0, span];
    const area = { minX: from, minZ: from, maxX: to, maxZ: to };
    return world.spawn(...person(world, `Player ${id}`, area), ...belongings ? newBelongings() : []);
  },
});
