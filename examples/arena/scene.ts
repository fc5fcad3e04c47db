import { CombatText, type Entity, EntityEffects, Nameplate, Transform } from "sightline";
import { BLAST_RADIUS, Down, Fighter, FIGHTER_RADIUS, Firefly, Pickup, Rocket, Weapons } from "./game.ts";
import type { ArenaClient } from "./hud.ts";
import { ARENA_REACH, type Spot, WALLS } from "./level.ts";
import { beam, burst, circle, colour, glow, label, popup, type Spark } from "./sparks.ts";

const BLOCKS_ACROSS = 38;
const MAX_SPARKS = 200;
const FIRE_HUE = 24;
const EFFECT_HUES: Record<string, number> = { shield: 200, haste: 55, dazed: 290 };

/** Draws the view from above, around the player. */
export class Scene {
  /** Whether to show where the sim last said that each fighter is. */
  outlines = false;
  viewRadius = 32;
  readonly #context: CanvasRenderingContext2D;
  readonly #client: ArenaClient;
  #sparks: { spark: Spark; startMs: number; lifeMs: number }[] = [];

  constructor(canvas: HTMLCanvasElement, client: ArenaClient) {
    this.#context = canvas.getContext("2d")!;
    this.#client = client;
    const { view } = client;
    const at = (entity: Entity): Spot => view.read(entity, Transform).position;
    // The player's own come at once, from the prediction, and never twice.
    client.onOneShot(Weapons, "beams", (entity, { yaw, length }) => {
      this.#add(beam(at(entity), yaw, length, view.get(entity, Fighter).hue), 350);
    });
    client.onOneShot(CombatText, "popups", (entity, { text, amount, color }) => {
      this.#add(popup(at(entity), text || String(amount), color), 900);
    });
    client.onChange(Down, (entity) => this.#add(burst(at(entity), 3, view.get(entity, Fighter).hue), 700));
    client.onLeave((entity, reason) => {
      if (reason === "died" && view.has(entity, Rocket)) this.#add(burst(at(entity), BLAST_RADIUS, FIRE_HUE), 500);
    });
  }

  draw(nowMs: number): void {
    const { view, entity: own } = this.#client;
    if (own === undefined) return;
    const context = this.#context;
    const { canvas } = context;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const scale = Math.min(canvas.width, canvas.height) / BLOCKS_ACROSS;
    const centre = view.get(own, Transform).position;
    context.setTransform(scale, 0, 0, scale, canvas.width / 2 - centre.x * scale, canvas.height / 2 - centre.z * scale);

    this.#drawLevel(centre);
    this.#drawFireflies(nowMs);
    for (const pickup of view.query(Pickup)) this.#drawPickup(pickup, nowMs);
    for (const rocket of view.query(Rocket)) this.#drawRocket(rocket);
    for (const fighter of view.query(Fighter).without(Down)) this.#drawFighter(fighter);
    if (this.outlines) this.#drawOutlines();
    this.#sparks = this.#sparks.filter(({ startMs, lifeMs }) => nowMs - startMs < lifeMs);
    for (const { spark, startMs, lifeMs } of this.#sparks) spark(context, Math.max(0, nowMs - startMs) / lifeMs);
  }

  #add(spark: Spark, lifeMs: number): void {
    // A hidden tab draws nothing, and would keep them all.
    if (this.#sparks.push({ spark, startMs: performance.now(), lifeMs }) > MAX_SPARKS) this.#sparks.shift();
  }

  #drawLevel(centre: Spot): void {
    const context = this.#context;
    const light = context.createRadialGradient(centre.x, centre.z, 0, centre.x, centre.z, this.viewRadius);
    light.addColorStop(0, "#1a2742");
    light.addColorStop(0.99, "#111a2e");
    light.addColorStop(1, "#0b101d");
    context.fillStyle = light;
    context.fillRect(-ARENA_REACH, -ARENA_REACH, 2 * ARENA_REACH, 2 * ARENA_REACH);
    context.fillStyle = "#7fa8ff14";
    for (let line = -ARENA_REACH; line <= ARENA_REACH; line += 4) {
      context.fillRect(line - 0.03, -ARENA_REACH, 0.06, 2 * ARENA_REACH);
      context.fillRect(-ARENA_REACH, line - 0.03, 2 * ARENA_REACH, 0.06);
    }
    Object.assign(context, { lineWidth: 0.25, strokeStyle: "#4d7dff" });
    context.strokeRect(-ARENA_REACH, -ARENA_REACH, 2 * ARENA_REACH, 2 * ARENA_REACH);
    // Three layers, each a little above the last: shadow, side and top.
    for (const [drop, style] of [[0.7, "#00000045"], [0.2, "#1f2f56"], [-0.2, "#3a5390"]] as const) {
      context.beginPath();
      for (const { x, z, reachX, reachZ } of WALLS) {
        context.roundRect(x - reachX, z - reachZ + drop, 2 * reachX, 2 * reachZ, 0.3);
      }
      context.fillStyle = style;
      context.fill();
    }
  }

  #drawFireflies(nowMs: number): void {
    const [context, { view }] = [this.#context, this.#client];
    for (const firefly of view.query(Firefly)) {
      const twinkle = 0.3 + 0.25 * Math.sin(nowMs / 500 + firefly);
      for (const [radius, alpha] of [[0.3, twinkle / 5], [0.09, twinkle]]) {
        context.fillStyle = colour(180, 78, alpha);
        circle(context, view.get(firefly, Transform).position, radius);
        context.fill();
      }
    }
  }

  #drawPickup(pickup: Entity, nowMs: number): void {
    const [context, { view }] = [this.#context, this.#client];
    const { position } = view.get(pickup, Transform);
    const [hue, sign] = view.get(pickup, Pickup).kind === "health" ? [145, "+"] : [EFFECT_HUES.haste, "»"];
    glow(context, position, 1.8 + 0.2 * Math.sin(nowMs / 250), hue, 0.35);
    Object.assign(context, { lineWidth: 0.1, strokeStyle: colour(hue) });
    circle(context, position, 0.7);
    context.stroke();
    label(context, sign, position.x, position.z + 0.4, 1.25, colour(hue, 80));
  }

  #drawRocket(rocket: Entity): void {
    const context = this.#context;
    const { position: { x, z }, yaw } = this.#client.view.get(rocket, Transform);
    for (let back = 0; back < 3; back += 0.4) {
      glow(
        context,
        { x: x - Math.sin(yaw) * back, z: z - Math.cos(yaw) * back },
        1 - back / 4,
        FIRE_HUE,
        0.7 - back / 5,
      );
    }
    context.fillStyle = "#fff3d6";
    circle(context, { x, z }, 0.28);
    context.fill();
  }

  #drawFighter(fighter: Entity): void {
    const [context, { view }] = [this.#context, this.#client];
    const [{ position, yaw }, { hue, health }] = [view.get(fighter, Transform), view.get(fighter, Fighter)];
    const { x, z } = position;
    glow(context, position, 2.6, hue, 0.28);
    view.tryGet(fighter, EntityEffects)?.effects.forEach(({ id }, index) => {
      Object.assign(context, { lineWidth: 0.1, strokeStyle: colour(EFFECT_HUES[id], 70, 0.9) });
      circle(context, position, 1.25 + 0.2 * index);
      context.stroke();
    });
    context.beginPath();
    context.moveTo(x, z);
    context.lineTo(x + Math.sin(yaw) * 1.4, z + Math.cos(yaw) * 1.4);
    Object.assign(context, { lineWidth: 0.36, strokeStyle: colour(hue, 85) });
    context.stroke();
    Object.assign(context, {
      lineWidth: 0.16,
      fillStyle: colour(hue, 50),
      strokeStyle: fighter === this.#client.entity ? "#fff" : colour(hue, 78),
    });
    circle(context, position, FIGHTER_RADIUS - 0.08);
    context.fill();
    context.stroke();

    context.fillStyle = "#0009";
    context.fillRect(x - 1, z - 1.85, 2, 0.22);
    context.fillStyle = colour(1.3 * health, 55);
    context.fillRect(x - 1, z - 1.85, health / 50, 0.22);
    label(context, view.get(fighter, Nameplate).text, x, z - 2.15, 0.65, "#dfe8ff");
  }

  #drawOutlines(): void {
    const [context, { confirmed }] = [this.#context, this.#client];
    Object.assign(context, { lineWidth: 0.08, strokeStyle: "#ffffffb0" });
    context.setLineDash([0.25, 0.2]);
    for (const fighter of confirmed.query(Fighter).without(Down)) {
      circle(context, confirmed.get(fighter, Transform).position, FIGHTER_RADIUS);
      context.stroke();
    }
    context.setLineDash([]);
  }
}
