import { component, Nameplate, system, t, Transform, type World } from "sightline";
import { defineServer } from "sightline/server";
import { belongings, newBelongings } from "./belongings.ts";
import { Health, townGame } from "./game.ts";
import { nextLeg, SPAN, VIEW_RADIUS, withinTown } from "./rules.ts";

const game = townGame(JSON.parse(Deno.env.get("TOWN_RATES")!));
const Leg = component("Leg", { ticksLeft: t.uint16(), stepX: t.float64(), stepZ: t.float64() });

function person(world: World, text: string) {
  const position = { x: world.random() * SPAN, y: 0, z: world.random() * SPAN };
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
    position.x = withinTown(position.x + leg.stepX);
    position.z = withinTown(position.z + leg.stepZ);
  }
});

export default defineServer(game, {
  systems: [stroll, ...belongings?.systems ?? []],
  components: [Leg, ...belongings?.components ?? []],
  saves: belongings?.saves,
  viewRadius: VIEW_RADIUS,
  onStart(world) {
    for (let i = Number(Deno.env.get("TOWN_OTHERS")); i > 0; i--) {
      world.spawn(...person(world, `Townsfolk ${i}`), Leg());
    }
  },
  onJoin: (world, { id }) => world.spawn(...person(world, `Player ${id}`), ...belongings ? newBelongings() : []),
});
