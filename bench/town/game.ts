import { component, defineGame, Nameplate, system, t, Transform, type World } from "sightline";
import { AIM_BITS, HEADINGS, PLAYER_BLOCKS_PER_SECOND, type Rates, withinTown } from "./rules.ts";

export const Health = component("Health", { hp: t.uint8() });

export function townGame({ span, ...rates }: Rates & { readonly span?: number }) {
  const walk = system("walk", (world: World): void => {
    const step = PLAYER_BLOCKS_PER_SECOND * world.deltaSeconds;
    for (const player of world.query(Transform, game.input)) {
      const transform = world.get(player, Transform), { position } = transform;
      const { heading, aim } = world.get(player, game.input);
      const angle = 2 * Math.PI * heading / HEADINGS;
      position.x = withinTown(position.x + Math.cos(angle) * step, span);
      position.z = withinTown(position.z + Math.sin(angle) * step, span);
      transform.yaw = aim;
    }
  });

  const game = defineGame({
    name: "town",
    ...rates,
    components: [Transform, Health, Nameplate],
    input: { heading: t.uint8(), aim: t.angle({ bits: AIM_BITS }) },
    systems: [walk],
  });
  return game;
}
