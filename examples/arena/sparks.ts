// Things to look at that are no part of the game. Each draws itself, as its `age` goes from 0 to 1.
import type { Spot } from "./level.ts";

export type Spark = (context: CanvasRenderingContext2D, age: number) => void;

export function colour(hue: number, lightness = 62, alpha = 1): string {
  return `hsl(${hue} 90% ${lightness}% / ${alpha})`;
}

export function circle(context: CanvasRenderingContext2D, { x, z }: Readonly<Spot>, radius: number): void {
  context.beginPath();
  context.arc(x, z, radius, 0, 2 * Math.PI);
}

export function glow(
  context: CanvasRenderingContext2D,
  at: Readonly<Spot>,
  radius: number,
  hue: number,
  alpha: number,
): void {
  const gradient = context.createRadialGradient(at.x, at.z, 0, at.x, at.z, radius);
  gradient.addColorStop(0, colour(hue, 60, alpha));
  gradient.addColorStop(1, colour(hue, 50, 0));
  context.fillStyle = gradient;
  circle(context, at, radius);
  context.fill();
}

/** Fonts this small are laid out badly, so it draws a large one, scaled down. */
export function label(
  context: CanvasRenderingContext2D,
  text: string,
  x: number,
  z: number,
  height: number,
  style: string,
): void {
  context.save();
  context.translate(x, z);
  context.scale(height / 20, height / 20);
  Object.assign(context, { font: "600 20px system-ui, sans-serif", textAlign: "center", fillStyle: style });
  context.fillText(text, 0, 0, 240);
  context.restore();
}

export function beam({ x, z }: Spot, yaw: number, length: number, hue: number): Spark {
  const end = { x: x + Math.sin(yaw) * length, z: z + Math.cos(yaw) * length };
  return (context, age) => {
    context.beginPath();
    context.moveTo(x + Math.sin(yaw), z + Math.cos(yaw));
    context.lineTo(end.x, end.z);
    for (const [width, lightness, alpha] of [[0.7, 55, 0.3], [0.16, 90, 1]]) {
      Object.assign(context, {
        lineWidth: width * (1 - age / 2),
        strokeStyle: colour(hue, lightness, alpha * (1 - age)),
      });
      context.stroke();
    }
    glow(context, end, 1.6, hue, 1 - age);
  };
}

export function burst(at: Spot, radius: number, hue: number): Spark {
  const shards = Array.from({ length: 16 }, () => [Math.random() * 2 * Math.PI, 0.5 + Math.random() * 0.8]);
  return (context, age) => {
    const reach = radius * (1 - (1 - age) ** 3);
    glow(context, at, radius * 1.2, hue, 0.8 * (1 - age));
    Object.assign(context, {
      lineWidth: 0.25 * (1 - age),
      strokeStyle: colour(hue, 75, 1 - age),
      fillStyle: colour(hue, 80, 1 - age),
    });
    circle(context, at, reach);
    context.stroke();
    for (const [yaw, speed] of shards) {
      context.fillRect(at.x + Math.sin(yaw) * reach * speed, at.z + Math.cos(yaw) * reach * speed, 0.2, 0.2);
    }
  };
}

export function popup({ x, z }: Spot, text: string, rgb: number): Spark {
  // Apart from others of the same moment.
  const aside = 1.5 + 1.5 * Math.random();
  const hex = `#${rgb.toString(16).padStart(6, "0")}`;
  return (context, age) => {
    context.globalAlpha = Math.min(1, 3 * (1 - age));
    label(context, text, x + aside, z + aside - 2 - 2.5 * age, 1.2, hex);
    context.globalAlpha = 1;
  };
}
