import type { ReadonlyWorld, Vec2 } from "sightline";
import { Aim, Beacon, BEACON_RADIUS, FIELD, Place, Unit } from "./components.ts";

const COLOURS = ["#4db2ff", "#ff6257"];

/** Draws the field over the whole canvas. `team` is the player's, and `box` the corners that are being dragged. */
export function draw(canvas: HTMLCanvasElement, view: ReadonlyWorld, team: number | undefined, box?: Vec2[]): void {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  if (canvas.width !== width) [canvas.width, canvas.height] = [width, width * FIELD.height / FIELD.width];
  const pen = canvas.getContext("2d")!;
  pen.setTransform(width / FIELD.width, 0, 0, width / FIELD.width, 0, 0);
  pen.clearRect(0, 0, FIELD.width, FIELD.height);
  pen.lineWidth = 0.25;
  const circle = ({ x, y }: Readonly<Vec2>, radius: number): void => {
    pen.moveTo(x + radius, y);
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  };

  for (const beacon of view.query(Beacon)) {
    const colour = COLOURS[view.get(beacon, Beacon).heldBy ?? -1] ?? "#8892a6";
    [pen.strokeStyle, pen.fillStyle] = [colour, `${colour}22`];
    pen.beginPath();
    circle(view.get(beacon, Place).at, BEACON_RADIUS);
    pen.fill();
    pen.stroke();
  }

  // A path for each colour, since a thousand fills would be most of a frame.
  const units = [...view.query(Unit)];
  COLOURS.forEach((colour, side) => {
    const own = units.filter((unit) => view.get(unit, Unit).team === side);
    pen.beginPath();
    for (const unit of own) {
      const [{ at }, { target }] = [view.get(unit, Place), view.get(unit, Aim)];
      if (target === null || (view.tick + unit) % 8 > 1) continue;
      pen.moveTo(at.x, at.y);
      pen.lineTo(view.get(target, Place).at.x, view.get(target, Place).at.y);
    }
    pen.strokeStyle = "#ffe9a8";
    pen.stroke();
    for (const selected of [false, true]) {
      pen.beginPath();
      for (const unit of own) {
        const state = view.get(unit, Unit);
        if ((state.selected && side === team) === selected) circle(view.get(unit, Place).at, 0.35 + state.health / 280);
      }
      pen.fillStyle = selected ? "#ffffff" : colour;
      pen.fill();
    }
  });

  pen.strokeStyle = "#ffffff";
  if (box) pen.strokeRect(box[0].x, box[0].y, box[1].x - box[0].x, box[1].y - box[0].y);
}
