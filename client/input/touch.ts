import type { Fields } from "../../proto/fields/field.ts";
import type { Vec2 } from "../../proto/fields/types/floats.ts";
import { type InputAdapter, type InputChanges, mappedAdapter } from "./input_adapter.ts";

/** A finger as a stick: how far it is from where it landed, at most 1, with y down. */
export interface TouchStick extends Readonly<Vec2> {
  readonly down: boolean;
}

/** A stick for each half of the element. */
export interface TouchState {
  readonly left: TouchStick;
  readonly right: TouchStick;
}

/** What `touch` takes. */
export interface TouchOptions {
  /** How far a finger goes for a full stick, in CSS pixels. Default 48. */
  readonly reach?: number;
}

const LIFTED: TouchStick = { x: 0, y: 0, down: false };

/** Maps touches on `element` to controls. Give the element `touch-action: none`, or the page scrolls instead. */
export function touch<Input extends Fields>(
  element: HTMLElement,
  map: (device: TouchState) => InputChanges<Input>,
  { reach = 48 }: TouchOptions = {},
): InputAdapter<Input> {
  const sticks = { left: LIFTED, right: LIFTED };
  const fingers = new Map<number, { side: "left" | "right"; x: number; y: number }>();
  const land = ({ pointerType, pointerId, clientX: x, clientY: y }: PointerEvent): void => {
    const { left, width } = element.getBoundingClientRect();
    const side = x < left + width / 2 ? "left" : "right";
    if (pointerType !== "touch" || sticks[side].down) return;
    fingers.set(pointerId, { side, x, y });
    sticks[side] = { x: 0, y: 0, down: true };
  };
  const move = ({ pointerId, clientX, clientY }: PointerEvent): void => {
    const finger = fingers.get(pointerId);
    if (finger === undefined) return;
    const [x, y] = [clientX - finger.x, clientY - finger.y];
    const full = Math.max(reach, Math.hypot(x, y));
    sticks[finger.side] = { x: x / full, y: y / full, down: true };
  };
  const lift = ({ pointerId }: PointerEvent): void => {
    const finger = fingers.get(pointerId);
    if (finger !== undefined) sticks[finger.side] = LIFTED;
    fingers.delete(pointerId);
  };
  return mappedAdapter(() => map(sticks), [
    [element, "pointerdown", land],
    [element, "pointermove", move],
    [element, "pointerup", lift],
    [element, "pointercancel", lift],
  ]);
}
