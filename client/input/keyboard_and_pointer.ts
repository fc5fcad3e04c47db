import type { Fields } from "../../proto/fields/field.ts";
import type { Vec2 } from "../../proto/fields/types/floats.ts";
import { type InputAdapter, type InputChanges, mappedAdapter } from "./input_adapter.ts";

/** The keys and the mouse. A key is named by its `KeyboardEvent.code`, and a button is `"Mouse0"` to `"Mouse4"`. */
export interface KeyboardAndPointer {
  /** Whether any of these is held. */
  down(...codes: string[]): boolean;
  /** -1, 0 or 1. */
  axis(negative: readonly string[], positive: readonly string[]): number;
  /** In CSS pixels from the element's top left, once the mouse has been there. */
  readonly pointer: Readonly<Vec2> | undefined;
}

/** `MouseEvent.buttons` has these in another order than `MouseEvent.button` numbers them. */
const BUTTON_BITS = [1, 4, 2, 8, 16];

/** Maps the page's keys, and the mouse over `element`, to controls. Typing in a text box does not count. */
export function keyboardAndPointer<Input extends Fields>(
  element: HTMLElement,
  map: (device: KeyboardAndPointer) => InputChanges<Input>,
): InputAdapter<Input> {
  const page = element.ownerDocument.defaultView!;
  const held = new Set<string>();
  const down = (...codes: string[]): boolean => codes.some((code) => held.has(code));
  const device = {
    down,
    axis: (negative: readonly string[], positive: readonly string[]) =>
      Number(down(...positive)) - Number(down(...negative)),
    pointer: undefined as Vec2 | undefined,
  };
  const followMouse = ({ pointerType, buttons, clientX, clientY, target }: PointerEvent): void => {
    if (pointerType === "touch") return;
    const { left, top } = element.getBoundingClientRect();
    device.pointer = { x: clientX - left, y: clientY - top };
    BUTTON_BITS.forEach((bit, button) => {
      // A button goes down only over the element, but comes up anywhere.
      if ((buttons & bit) === 0) held.delete(`Mouse${button}`);
      else if (target === element) held.add(`Mouse${button}`);
    });
  };
  return mappedAdapter(() => map(device), [
    [page, "keydown", ({ code, target }: KeyboardEvent) => isTextBox(target) || held.add(code)],
    [page, "keyup", ({ code }: KeyboardEvent) => held.delete(code)],
    // No keyup comes for a key that is let go elsewhere.
    [page, "blur", () => held.clear()],
    [page, "pointerdown", followMouse],
    [page, "pointermove", followMouse],
    [page, "pointerup", followMouse],
  ]);
}

function isTextBox(target: EventTarget | null): boolean {
  const element = target as HTMLElement | null;
  return element?.isContentEditable ||
    (element?.matches?.("textarea, input:not([type=range], [type=checkbox], [type=radio], [type=button])") ?? false);
}
