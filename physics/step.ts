import type { Vec3 } from "../proto/fields/types/floats.ts";
import { Transform } from "../shared/components/transform.ts";
import type { Ecs } from "../shared/ecs/ecs.ts";
import { type Entity, slotOf } from "../shared/ecs/entity.ts";
import type { ReadonlyWorld, World } from "../shared/ecs/world.ts";
import { Character, type Walk } from "./character.ts";
import { Body, Collider, Contact, Rotation } from "./components.ts";
import { Contacts } from "./contacts.ts";
import type { Triangle } from "./level.ts";
import { angleAbout, type Bounds, eachAxis, roundTo } from "./pose.ts";
import type { RapierBody } from "./rapier.ts";
import { type Mover, Scene } from "./scene.ts";
import type { Setup } from "./setup.ts";
import { byOrder, isWithinReach, MAX_MAGNITUDE, type Solid, solidOf } from "./solid.ts";
import type { Space } from "./space.ts";

// What a step writes is rounded to these. A predicted entity's numbers are sent exactly, and one with few bits costs a
// fraction of the bytes. It also hides most of the last-bit differences that a client's smaller scene can bring.
const POSITION_STEP = 2 ** -12, VELOCITY_STEP = 2 ** -12, ROTATION_STEP = 2 ** -15;

/** Room for a body that is hit, and so goes farther than its own velocity would take it. */
const MARGIN = 1;

/** Moves a world's bodies on by one tick. It then throws if it has had to leave any collider out. */
export function step(setup: Setup, world: Ecs): void {
  const fixed = setup.fixedSolidsOf(world), faults = [...fixed.faults.values()];
  const [movers, obstacles] = gatherBodies(setup, world, faults);
  if (movers.length > 0) {
    const [solids, triangles] = [new Set(obstacles), new Set<Triangle>()];
    for (const mover of movers) {
      const reach = reachOf(setup, mover, world.deltaSeconds);
      for (const grid of [setup.level.solids, fixed.grid]) grid.find(reach, solids);
      setup.level.triangles.find(reach, triangles);
    }
    const scene = new Scene(setup, world.deltaSeconds);
    try {
      scene.addMesh(triangles);
      for (const solid of [...solids].sort(byOrder)) scene.addFixed(solid);
      move(setup, world, scene, movers.sort(byOrder));
    } finally {
      scene.raw.free();
    }
  }
  if (faults.length > 0) throw new RangeError(`Entity ${faults[0][0]} is left out of the physics: ${faults[0][1]}`);
}

/** The obstacles are the bodies that a client does not predict, and a region's ghosts. */
function gatherBodies(
  { space }: Setup,
  world: Ecs,
  faults: (readonly [Entity, string])[],
): [movers: Mover[], obstacles: Solid[]] {
  const [movers, obstacles] = [[] as Mover[], [] as Solid[]];
  for (const entity of world.queryWithGhosts([Body, Collider, Transform])) {
    const [solid, body] = [solidOf(world as World, entity, space), world.read(entity, Body)];
    const { velocity, spin, mass, damping, spinDamping, gravityScale } = body;
    const isSound = [velocity, spin, { x: mass + gravityScale, y: damping, z: spinDamping }].every(isWithinReach);
    if (typeof solid === "string") faults.push([entity, solid]);
    else if (world.ghosts?.has(slotOf(entity))) obstacles.push(solid);
    else if (world.predicted?.has(entity) === false) obstacles.push(asDrawn(world.drawn as World, solid, space));
    else if (!isSound) faults.push([entity, `a number of its Body is not within ${MAX_MAGNITUDE}`]);
    else if (!(mass > 0) || Math.min(damping, spinDamping) < 0) {
      faults.push([entity, "it needs a mass above 0, and no damping below 0"]);
    } else movers.push({ ...solid, entity, body, tumbles: space.is3d && world.has(entity, Rotation) });
  }
  return [movers, obstacles];
}

/** So a player bumps into what is on the screen. One that is not there yet stays as confirmed. */
function asDrawn(view: ReadonlyWorld, confirmed: Solid, space: Space): Solid {
  const entity = confirmed.entity!, isDrawn = [Body, Collider, Transform].every((type) => view.has(entity, type));
  const drawn = isDrawn ? solidOf(view, entity, space) : confirmed;
  return typeof drawn === "string" ? confirmed : drawn;
}

function reachOf(
  { stepHeight }: Setup,
  { bounds: { min, max }, body: { velocity } }: Mover,
  deltaSeconds: number,
): Bounds {
  const { x, y, z } = velocity, by = MARGIN + stepHeight + Math.sqrt(x * x + y * y + z * z) * deltaSeconds;
  return { min: eachAxis((axis) => min[axis] - by), max: eachAxis((axis) => max[axis] + by) };
}

function move(setup: Setup, world: Ecs, scene: Scene, movers: readonly Mover[]): void {
  const contacts = new Contacts();
  const added = movers.map((mover) => scene.addMover(mover));
  scene.raw.step();
  contacts.addAll(scene, setup.space);
  // Before any body is read, since a character may push it.
  const walks = movers.map((mover, i) =>
    mover.body.kind === "character" &&
    new Character(setup, scene, mover, added[i][1]).walk(world.deltaSeconds, contacts)
  );
  movers.forEach((mover, i) =>
    walks[i] ? writeWalk(world, mover, walks[i]) : writeBody(setup, world, mover, added[i][0])
  );
  for (const contact of contacts.list()) world.emit(Contact, contact);
}

function writeWalk(world: Ecs, { entity }: Mover, { position, velocity, isGrounded }: Walk): void {
  const body = world.get(entity, Body);
  world.get(entity, Transform).position = rounded(position);
  [body.velocity, body.isGrounded] = [slowed(velocity), isGrounded];
}

function writeBody({ space }: Setup, world: Ecs, { entity, position, tumbles }: Mover, raw: RapierBody): void {
  const [transform, body] = [world.get(entity, Transform), world.get(entity, Body)];
  const rotation = space.fromRotation(raw.rotation());
  transform.position = rounded(space.fromVector(raw.translation(), position));
  if (tumbles) {
    world.get(entity, Rotation).value = {
      ...eachAxis((axis) => roundTo(ROTATION_STEP, rotation[axis])),
      w: roundTo(ROTATION_STEP, rotation.w),
    };
  } else transform[space.turnAngle] = roundTo(ROTATION_STEP, angleAbout(rotation, space.turnAxis));
  if (body.kind === "kinematic") return;
  [body.velocity, body.spin] = [slowed(space.fromVector(raw.linvel())), slowed(space.fromSpin(raw.angvel()))];
}

function rounded(position: Vec3): Vec3 {
  return eachAxis((axis) => roundTo(POSITION_STEP, position[axis]));
}

/** Toward zero, or damping would stop short of rest. */
function slowed(velocity: Vec3): Vec3 {
  return eachAxis((axis) => Math.trunc(velocity[axis] / VELOCITY_STEP) * VELOCITY_STEP + 0);
}
