// @ts-types="@types/three"
import * as THREE from "three";
import { BALL_RADIUS, CAR_SIZE, GOAL, PITCH, type Team } from "../pitch.ts";

export const COLORS = { blue: "#3b9dff", orange: "#ff8a2b", night: "#0b1220" };

const { length, width, corner } = PITCH;
/** Of the floor's picture, for each block. */
const PIXELS = 14;

function solid(geometry: THREE.BufferGeometry, color: string, x = 0, y = 0, z = 0): THREE.Mesh {
  const mesh = new THREE.Mesh(geometry, new THREE.MeshLambertMaterial({ color, flatShading: true }));
  mesh.position.set(x, y, z);
  return mesh;
}

function seeThrough(geometry: THREE.BufferGeometry, color: string, opacity: number): THREE.Mesh {
  return new THREE.Mesh(
    geometry,
    new THREE.MeshBasicMaterial({ color, opacity, transparent: true, depthWrite: false }),
  );
}

function paint(wide: number, high: number, draw: (pen: CanvasRenderingContext2D) => void): THREE.Texture {
  const canvas = Object.assign(document.createElement("canvas"), { width: wide, height: high });
  draw(canvas.getContext("2d")!);
  return Object.assign(new THREE.CanvasTexture(canvas), { colorSpace: THREE.SRGBColorSpace });
}

/** The boards, as a loop with gaps for the goals. */
const OUTLINE = [[1, 1], [-1, 1], [-1, -1], [1, -1]].flatMap(([x, z]) => {
  const points = [[length / 2, GOAL.width / 2], [length / 2, width / 2 - corner], [length / 2 - corner, width / 2]];
  return (x === z ? points : points.toReversed()).map(([along, across]) => ({ x: x * along, z: z * across }));
});

function floor(): THREE.Mesh {
  const map = paint(length * PIXELS, width * PIXELS, (pen) => {
    pen.setTransform(PIXELS, 0, 0, PIXELS, length * PIXELS / 2, width * PIXELS / 2);
    pen.fillStyle = COLORS.night;
    pen.fillRect(-length / 2, -width / 2, length, width);
    for (const { x, z } of OUTLINE) pen.lineTo(x, z);
    pen.clip();
    for (let stripe = 0; stripe < 12; stripe++) {
      pen.fillStyle = stripe % 2 ? "#1f7a45" : "#24884e";
      pen.fillRect((stripe - 6) * length / 12, -width / 2, length / 12, width);
    }
    [pen.strokeStyle, pen.lineWidth] = ["#ffffffa0", 0.25];
    pen.beginPath();
    pen.arc(0, 0, 6, 0, 2 * Math.PI);
    pen.rect(0, -width, length, 2 * width);
    for (const side of [-1, 1]) pen.rect(side * length / 2, -10, -side * 8, 20);
    pen.stroke();
  });
  return new THREE.Mesh(
    new THREE.PlaneGeometry(length, width).rotateX(-Math.PI / 2),
    new THREE.MeshBasicMaterial({ map }),
  );
}

export function stadium(): THREE.Group {
  const group = new THREE.Group().add(floor(), new THREE.HemisphereLight("#ffffff", "#30405a", 2));
  const sun = new THREE.DirectionalLight("#ffffff", 1.5);
  sun.position.set(10, 30, 20);
  group.add(sun);
  OUTLINE.forEach((from, i) => {
    const to = OUTLINE[(i + 1) % OUTLINE.length], [x, z] = [(from.x + to.x) / 2, (from.z + to.z) / 2];
    const color = x === 0 ? "#8fa3bf" : x < 0 ? COLORS.blue : COLORS.orange;
    if (z === 0) return void group.add(goal(Math.sign(x), color));
    const board = solid(new THREE.BoxGeometry(Math.hypot(to.x - from.x, to.z - from.z), 0.9, 0.3), color, x, 0.45, z);
    group.add(board.rotateY(Math.atan2(from.z - to.z, to.x - from.x)));
  });
  return group;
}

function goal(side: number, color: string): THREE.Group {
  const net = seeThrough(new THREE.BoxGeometry(GOAL.depth, GOAL.height, GOAL.width), color, 0.22);
  net.position.set(side * GOAL.depth / 2, GOAL.height / 2, 0);
  const group = new THREE.Group().add(
    net,
    solid(new THREE.BoxGeometry(0.4, 0.4, GOAL.width), color, 0, GOAL.height),
    ...[-1, 1].map((edge) =>
      solid(new THREE.BoxGeometry(0.4, GOAL.height, 0.4), color, 0, GOAL.height / 2, edge * GOAL.width / 2)
    ),
  );
  return group.translateX(side * length / 2);
}

/** It faces +x. Its part named `flame` is for the boost. */
export function car(team: Team, name: string, isOwn: boolean): THREE.Group {
  const { x, y, z } = CAR_SIZE;
  const flame = seeThrough(new THREE.ConeGeometry(0.45, 2.2, 6).rotateZ(Math.PI / 2), "#ffe066", 0.85).translateX(
    -x / 2 - 1.1,
  );
  const map = paint(256, 48, (pen) => {
    Object.assign(pen, {
      font: "bold 34px system-ui, sans-serif",
      textAlign: "center",
      fillStyle: isOwn ? "#ffe066" : "#fff",
    });
    pen.fillText(name, 128, 36, 250);
  });
  const label = new THREE.Sprite(new THREE.SpriteMaterial({ map, depthWrite: false })).translateY(2.4);
  label.scale.set(6.4, 1.2, 1);
  const wheel = (along: number, across: number): THREE.Mesh =>
    solid(new THREE.CylinderGeometry(0.42, 0.42, 0.35, 10).rotateX(Math.PI / 2), "#14181f", along, -0.08, across);
  return new THREE.Group().add(
    solid(new THREE.BoxGeometry(x, y / 2, z * 0.9), COLORS[team]),
    solid(new THREE.BoxGeometry(x / 2.4, y / 2.2, z * 0.7), isOwn ? "#ffe066" : "#dbe7f5", -0.3, 0.45),
    ...[-0.9, 0.9].flatMap((along) => [wheel(along, z / 2), wheel(along, -z / 2)]),
    Object.assign(flame, { name: "flame" }),
    label,
  );
}

export function ball(): THREE.Group {
  // The tips of the one show through the other, as patches.
  return new THREE.Group().add(
    solid(new THREE.IcosahedronGeometry(BALL_RADIUS, 2), "#f4f6fa"),
    solid(new THREE.IcosahedronGeometry(BALL_RADIUS * 1.1, 0), "#27324a"),
  );
}

/** It tells how high a thing is. */
export function shadow(radius: number): THREE.Mesh {
  return seeThrough(new THREE.CircleGeometry(radius, 20).rotateX(-Math.PI / 2), "#000000", 0.3);
}

/** Frees what the graphics card holds for a model. */
export function dispose(model: THREE.Object3D): void {
  model.removeFromParent().traverse((part) => {
    if (part instanceof THREE.Mesh) part.geometry.dispose();
    if (!(part instanceof THREE.Mesh || part instanceof THREE.Sprite)) return;
    part.material.map?.dispose();
    part.material.dispose();
  });
}
