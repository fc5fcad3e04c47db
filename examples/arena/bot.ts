import { Nameplate, Transform } from "sightline";
import type { Client } from "sightline/client";
import type { game } from "./game.ts";

/** For `loadtest --bot`: it runs at some other fighter, and shoots. */
export default function play(client: Client<typeof game.input.fields>, { random }: { random(): number }): void {
  client.onTick((tick) => {
    const { view, entity } = client;
    if (tick % 6 !== 0 || entity === undefined) return;
    const others = [...view.query(Transform, Nameplate)].filter((other) => other !== entity);
    const [from, to] = [entity, others[client.playerId % others.length] ?? entity].map((one) =>
      view.get(one, Transform).position
    );
    const aim = Math.atan2(to.x - from.x, to.z - from.z);
    client.input.set({ aim, move: { x: Math.sin(aim), y: Math.cos(aim) }, rail: random() < 0.1 });
  });
}
