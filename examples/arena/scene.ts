import { type Entity, Nameplate, Transform, type Vec3 } from "sightline";
import type { Client } from "sightline/client";
import { ARENA_REACH, Creature, type game, VIEW_RADIUS } from "./game.ts";

const FADE_MS = 400;
const GRID_BLOCKS = 16;

type ArenaClient = Client<typeof game.input.fields>;

interface Sprite {
  /** Live while the entity is in view, and a copy while it fades out. */
  transform: { readonly position: Readonly<Vec3>; readonly yaw: number };
  readonly colour: string;
  readonly name: string | undefined;
  readonly enteredAtMs: number;
  leftAtMs: number;
}

/** Draws the view from above. Entities fade in as they enter it, and out as they leave. */
export class Scene {
  readonly #context: CanvasRenderingContext2D;
  readonly #client: ArenaClient;
  readonly #sprites = new Map<Entity, Sprite>();

  constructor(canvas: HTMLCanvasElement, client: ArenaClient) {
    this.#context = canvas.getContext("2d")!;
    this.#client = client;
    const { view } = client;
    client.onEnter((entity) => {
      const creature = view.tryGet(entity, Creature);
      const playerColour = entity === client.entity ? "#ffffff" : "#ffc857";
      this.#sprites.set(entity, {
        transform: view.get(entity, Transform),
        colour: creature ? `hsl(${150 + creature.hue / 2} 65% 62%)` : playerColour,
        name: view.tryGet(entity, Nameplate)?.text,
        enteredAtMs: performance.now(),
        leftAtMs: Infinity,
      });
    });
    client.onLeave((entity) => {
      Object.assign(this.#sprites.get(entity)!, {
        transform: view.read(entity, Transform),
        leftAtMs: performance.now(),
      });
    });
    // Not while drawing: a hidden tab draws nothing, and would keep them all.
    client.onTick(() => {
      const nowMs = performance.now();
      for (const [entity, { leftAtMs }] of this.#sprites) if (nowMs - leftAtMs > FADE_MS) this.#sprites.delete(entity);
    });
  }

  draw(nowMs: number): void {
    const own = this.#client.entity && this.#sprites.get(this.#client.entity);
    if (!own) return;
    const context = this.#context;
    const { canvas } = context;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const scale = Math.min(canvas.width, canvas.height) / (2 * VIEW_RADIUS + 20);
    const { x, z } = own.transform.position;
    context.setTransform(scale, 0, 0, scale, canvas.width / 2 - x * scale, canvas.height / 2 - z * scale);
    this.#drawGround(x, z);
    for (const sprite of this.#sprites.values()) if (sprite.name === undefined) this.#drawSprite(sprite, 1, nowMs);
    for (const sprite of this.#sprites.values()) if (sprite.name !== undefined) this.#drawSprite(sprite, 1.8, nowMs);
  }

  #drawGround(x: number, z: number): void {
    const context = this.#context;
    context.beginPath();
    context.arc(x, z, VIEW_RADIUS, 0, 2 * Math.PI);
    context.fillStyle = "#16202e";
    context.fill();
    context.lineWidth = 0.25;
    context.strokeStyle = "#3b5678";
    context.stroke();

    context.beginPath();
    for (let line = -ARENA_REACH; line <= ARENA_REACH; line += GRID_BLOCKS) {
      context.moveTo(line, -ARENA_REACH);
      context.lineTo(line, ARENA_REACH);
      context.moveTo(-ARENA_REACH, line);
      context.lineTo(ARENA_REACH, line);
    }
    context.strokeStyle = "#ffffff0d";
    context.stroke();
    context.strokeStyle = "#ff6b6b";
    context.strokeRect(-ARENA_REACH, -ARENA_REACH, 2 * ARENA_REACH, 2 * ARENA_REACH);
  }

  #drawSprite({ transform, colour, name, enteredAtMs, leftAtMs }: Sprite, size: number, nowMs: number): void {
    const context = this.#context;
    context.save();
    context.globalAlpha = Math.max(0, Math.min(1, (nowMs - enteredAtMs) / FADE_MS, 1 - (nowMs - leftAtMs) / FADE_MS));
    context.fillStyle = colour;
    context.translate(transform.position.x, transform.position.z);
    if (name !== undefined) {
      context.font = "600 2.6px system-ui, sans-serif";
      context.textAlign = "center";
      context.fillText(name, 0, -3.4);
    }
    context.rotate(-transform.yaw);
    context.beginPath();
    context.moveTo(0, 1.3 * size);
    context.lineTo(0.9 * size, -size);
    context.lineTo(0, -0.5 * size);
    context.lineTo(-0.9 * size, -size);
    context.fill();
    context.restore();
  }
}
