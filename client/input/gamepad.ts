import type { Fields } from "../../proto/fields/field.ts";
import type { Vec2 } from "../../proto/fields/types/floats.ts";
import { type InputAdapter, type InputChanges, mappedAdapter } from "./input_adapter.ts";

/** A gamepad. A stick is at most 1 from its centre, with y down, and is exactly 0 within the dead zone. */
export interface GamepadState {
  readonly left: Readonly<Vec2>;
  readonly right: Readonly<Vec2>;
  /** By its number in the standard layout: 0 is the lowest face button, and 7 the right trigger. */
  down(button: number): boolean;
}

/** What `gamepad` takes. */
export interface GamepadOptions {
  /** Which of the connected gamepads. Default 0. */
  readonly index?: number;
  /** Default 0.15. */
  readonly deadZone?: number;
}

/** Maps a gamepad to controls. While there is none, it reads as one that is let go. */
export function gamepad<Input extends Fields>(
  map: (device: GamepadState) => InputChanges<Input>,
  { index = 0, deadZone = 0.15 }: GamepadOptions = {},
): InputAdapter<Input> {
  return mappedAdapter(() => {
    const { axes = [], buttons = [] } = navigator.getGamepads?.().filter((pad) => pad?.connected)[index] ?? {};
    const stick = (x = 0, y = 0): Vec2 => {
      const length = Math.hypot(x, y);
      const scale = length <= deadZone ? 0 : (Math.min(length, 1) - deadZone) / (1 - deadZone) / length;
      return { x: x * scale + 0, y: y * scale + 0 };
    };
    const down = (button: number): boolean => buttons[button]?.pressed ?? false;
    return map({ left: stick(axes[0], axes[1]), right: stick(axes[2], axes[3]), down });
  });
}
