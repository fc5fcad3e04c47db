import type { Question, WorldReport } from "../../../sim/inspector/reports.ts";

const PICK_PIXELS = 12;

/** A world from above. It keeps all in sight until it is zoomed with the wheel; a double click brings that back. */
export class WorldMap {
  readonly #canvas: HTMLCanvasElement;
  #view = { x: 0, z: 0, scale: 1 };
  #isZoomed = false;
  #entities: WorldReport["entities"] = [];

  constructor(canvas: HTMLCanvasElement, onPick: (entity: number | undefined) => void) {
    this.#canvas = canvas;
    canvas.onclick = ({ offsetX, offsetY }) => onPick(this.#nearest(offsetX, offsetY));
    canvas.ondblclick = () => this.#isZoomed = false;
    canvas.onwheel = ({ offsetX, offsetY, deltaY }) => {
      const [{ x, z, scale }, factor] = [this.#view, deltaY < 0 ? 1.25 : 0.8];
      const shift = (pixels: number): number => pixels / scale * (1 - 1 / factor);
      this.#view = {
        x: x + shift(offsetX - canvas.width / 2),
        z: z + shift(offsetY - canvas.height / 2),
        scale: scale * factor,
      };
      this.#isZoomed = true;
    };
  }

  draw({ entities, players }: WorldReport, chosen: Question): void {
    const canvas = this.#canvas, pen = canvas.getContext("2d")!;
    [canvas.width, canvas.height, this.#entities] = [canvas.clientWidth, canvas.clientHeight, entities];
    if (!this.#isZoomed) this.#fit();
    const circle = (x: number, z: number, pixels: number): void => {
      pen.beginPath();
      pen.arc(...this.#place(x, z), pixels, 0, 2 * Math.PI);
    };
    for (const { id, centre, radius } of players) {
      if (centre === null) continue;
      pen.strokeStyle = id === chosen.player ? "#6fe39b" : "#7fb8ff55";
      circle(...centre, radius * this.#view.scale);
      pen.stroke();
      circle(...centre, 5);
      pen.stroke();
    }
    for (const [entity, x, z, isSeen] of entities) {
      pen.fillStyle = entity === chosen.entity ? "#ffd166" : isSeen ? "#6fe39b" : "#8793a8";
      circle(x, z, entity === chosen.entity ? 5 : 2);
      pen.fill();
    }
  }

  /** To whole steps, so that the picture does not tremble as things move. */
  #fit(): void {
    const [[x, width], [z, depth]] = [1, 2].map((axis) => {
      const values = this.#entities.map((entity) => entity[axis] as number);
      const [low, high] = [Math.floor(Math.min(...values) / 16) * 16, Math.ceil(Math.max(...values) / 16) * 16];
      return values.length > 0 ? [(low + high) / 2, high - low + 16] : [0, 16];
    });
    this.#view = { x, z, scale: Math.min(this.#canvas.width / width, this.#canvas.height / depth) };
  }

  #place(x: number, z: number): [number, number] {
    const view = this.#view;
    return [(x - view.x) * view.scale + this.#canvas.width / 2, (z - view.z) * view.scale + this.#canvas.height / 2];
  }

  #nearest(left: number, top: number): number | undefined {
    let [nearest, least] = [undefined as number | undefined, PICK_PIXELS];
    for (const [entity, x, z] of this.#entities) {
      const [across, down] = this.#place(x, z);
      const distance = Math.hypot(across - left, down - top);
      if (distance < least) [nearest, least] = [entity, distance];
    }
    return nearest;
  }
}
