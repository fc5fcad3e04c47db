// @ts-types="@types/three"
import * as THREE from "three";
import { type Entity, Transform } from "sightline";
import { Body, Rotation } from "sightline/physics";
import { Ball, Car, Driver } from "../components.ts";
import { BALL_RADIUS } from "../pitch.ts";
import type { KickoffClient } from "./hud.ts";
import * as models from "./models.ts";

// Where the camera stands, from what it looks at. An upright screen shows the pitch from one end.
const FROM_THE_SIDE = new THREE.Vector3(0, 32, 36), FROM_AN_END = new THREE.Vector3(-45, 70, 0);
/** In a window that is less wide for its height, the camera at the side stands farther back. */
const WIDE = 1.6;

interface Shown {
  readonly model: THREE.Group;
  readonly shadow: THREE.Mesh;
  /** A model is made again if this changes. */
  readonly look: string;
}

/** Draws whatever bodies a client's view has. */
export class Scene {
  readonly #renderer: THREE.WebGLRenderer;
  readonly #scene = new THREE.Scene().add(models.stadium());
  readonly #camera = new THREE.PerspectiveCamera(42);
  readonly #focus = new THREE.Vector3();
  readonly #shown = new Map<Entity, Shown>();
  #lastMs = 0;

  constructor(canvas: HTMLCanvasElement) {
    this.#renderer = new THREE.WebGLRenderer({ canvas, antialias: true });
    this.#scene.background = new THREE.Color(models.COLORS.night);
    new ResizeObserver(() => {
      const { clientWidth, clientHeight } = canvas;
      this.#renderer.setDrawingBufferSize(clientWidth, clientHeight, Math.min(devicePixelRatio, 2));
      this.#camera.aspect = clientWidth / clientHeight;
      this.#camera.updateProjectionMatrix();
      this.draw(undefined, this.#lastMs);
    }).observe(canvas);
  }

  /** With no client, the pitch is empty. */
  draw(client: KickoffClient | undefined, nowMs: number): void {
    const bodies = new Set(client?.view.query(Body, Transform));
    for (const [entity, { model, shadow, look }] of this.#shown) {
      if (bodies.has(entity) && look === lookOf(client!, entity)) continue;
      [model, shadow].forEach(models.dispose);
      this.#shown.delete(entity);
    }
    const target = new THREE.Vector3();
    for (const entity of bodies) {
      const { position } = this.#place(client!, entity);
      if (entity === client!.entity || client!.view.has(entity, Ball)) target.addScaledVector(position, 0.3);
    }
    this.#focus.lerp(target.setY(0), 1 - Math.exp((this.#lastMs - nowMs) / 250));
    this.#lastMs = nowMs;
    const { aspect, position } = this.#camera;
    if (aspect < 1) position.copy(this.#focus).add(FROM_AN_END);
    else position.copy(this.#focus).addScaledVector(FROM_THE_SIDE, Math.max(1, WIDE / aspect));
    this.#camera.lookAt(this.#focus);
    this.#renderer.render(this.#scene, this.#camera);
  }

  #place(client: KickoffClient, entity: Entity): THREE.Group {
    const { view } = client, { position, yaw } = view.get(entity, Transform), car = view.tryGet(entity, Car);
    const { model, shadow } = this.#shown.get(entity) ?? this.#add(client, entity);
    model.position.copy(position);
    shadow.position.set(position.x, 0.03, position.z);
    if (car) {
      model.rotation.y = yaw;
      model.getObjectByName("flame")!.visible = car.isBoosting;
    } else model.quaternion.copy(view.get(entity, Rotation).value);
    return model;
  }

  #add(client: KickoffClient, entity: Entity): Shown {
    const { view } = client, team = view.tryGet(entity, Car)?.team;
    const model = team ? models.car(team, view.get(entity, Driver).name, entity === client.entity) : models.ball();
    const shown = { model, shadow: models.shadow(BALL_RADIUS), look: lookOf(client, entity) };
    this.#scene.add(model, shown.shadow);
    this.#shown.set(entity, shown);
    return shown;
  }
}

function lookOf({ view, entity: own }: KickoffClient, entity: Entity): string {
  return `${view.tryGet(entity, Car)?.team} ${entity === own}`;
}
