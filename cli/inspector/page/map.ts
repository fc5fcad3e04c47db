import type { GridReport, Question, WorldReport } from "../../../sim/inspector/reports.ts";

const PICK_PIXELS = 12;
/** A pointer that moves less than this has clicked, and not dragged. */
const DRAG_PIXELS = 4;
const KEY_PIXELS = 40;
const ZOOM_STEP = 1.25;

interface MapListener {
  pickEntity(entity: number | undefined): void;
  pickRegion(name: string): void;
}

/** A world from above. It keeps all in sight until it is zoomed or dragged; a double click or Home brings that back. */
export class WorldMap {
  grid: GridReport | undefined;
  readonly #canvas: HTMLCanvasElement;
  readonly #listener: MapListener;
  #view = { x: 0, z: 0, scale: 1 };
  #isFitted = true;
  #report: Pick<WorldReport, "entities" | "players"> = { entities: [], players: [] };
  #chosen: Question = { world: "" };

  constructor(canvas: HTMLCanvasElement, listener: MapListener) {
    [this.#canvas, this.#listener] = [canvas, listener];
    canvas.onpointerdown = (event) => this.#follow(event);
    new ResizeObserver(() => this.#draw()).observe(canvas);
    canvas.ondblclick = () => this.#refit();
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(ZOOM_STEP ** -Math.sign(event.deltaY), event.offsetX, event.offsetY);
    };
    const keys: Record<string, () => void> = {
      "ArrowLeft": () => this.#pan(KEY_PIXELS, 0),
      "ArrowRight": () => this.#pan(-KEY_PIXELS, 0),
      "ArrowUp": () => this.#pan(0, KEY_PIXELS),
      "ArrowDown": () => this.#pan(0, -KEY_PIXELS),
      "+": () => this.#zoom(ZOOM_STEP),
      "=": () => this.#zoom(ZOOM_STEP),
      "-": () => this.#zoom(1 / ZOOM_STEP),
      "Home": () => this.#refit(),
    };
    canvas.onkeydown = (event) => {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      keys[event.key]();
    };
  }

  show(report: WorldReport, chosen: Question): void {
    [this.#report, this.#chosen] = [report, chosen];
    this.#draw();
  }

  #draw(): void {
    const canvas = this.#canvas, pen = canvas.getContext("2d")!, chosen = this.#chosen;
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight];
    if (this.#isFitted) this.#fit();
    if (this.grid) this.#drawGrid(pen, this.grid);
    const circle = (x: number, z: number, pixels: number): void => {
      pen.beginPath();
      pen.arc(...this.#place(x, z), pixels, 0, 2 * Math.PI);
    };
    for (const { id, centre, radius } of this.#report.players) {
      if (centre === null) continue;
      pen.strokeStyle = id === chosen.player ? "#6fe39b" : "#7fb8ff55";
      circle(...centre, radius * this.#view.scale);
      pen.stroke();
      circle(...centre, 5);
      pen.stroke();
    }
    for (const [entity, x, z, isSeen, isGhost] of this.#report.entities) {
      pen.fillStyle = entity === chosen.entity ? "#ffd166" : isSeen ? "#6fe39b" : isGhost ? "#c792ea" : "#8793a8";
      circle(x, z, entity === chosen.entity ? 5 : 2);
      pen.fill();
    }
  }

  /** The busier a region, the redder. */
  #drawGrid(pen: CanvasRenderingContext2D, { size, columns, regions }: GridReport): void {
    const most = Math.max(...regions.map(({ load }) => load?.load ?? 1)), side = size * this.#view.scale;
    pen.font = "11px system-ui, sans-serif";
    regions.forEach(({ name, load }, index) => {
      const [left, top] = this.#place(index % columns * size, Math.floor(index / columns) * size);
      pen.fillStyle = `rgb(255 90 70 / ${0.2 * (load?.load ?? 0) / most})`;
      pen.fillRect(left, top, side, side);
      pen.strokeStyle = name === this.#chosen.world ? "#d5dbe6" : "#8793a844";
      pen.strokeRect(left, top, side, side);
      const lines = load
        ? [`load ${load.load}`, `players ${load.playerCount}`, `entities ${load.entityCount}`]
        : ["down"];
      pen.fillStyle = "#d5dbe6";
      [name, ...lines].slice(0, side / 20).forEach((line, i) =>
        pen.fillText(line, left + 4, top + 14 * (i + 1), side - 8)
      );
    });
  }

  #follow({ pointerId, offsetX, offsetY }: PointerEvent): void {
    const canvas = this.#canvas;
    let [left, top, isDragging] = [offsetX, offsetY, false];
    canvas.setPointerCapture(pointerId);
    canvas.onpointermove = (event) => {
      isDragging ||= Math.hypot(event.offsetX - left, event.offsetY - top) >= DRAG_PIXELS;
      if (!isDragging) return;
      this.#pan(event.offsetX - left, event.offsetY - top);
      [left, top] = [event.offsetX, event.offsetY];
    };
    canvas.onpointerup = () => isDragging || this.#pick(left, top);
    canvas.onlostpointercapture = () => canvas.onpointermove = canvas.onpointerup = null;
  }

  #pan(right: number, down: number): void {
    const { x, z, scale } = this.#view;
    [this.#view, this.#isFitted] = [{ x: x - right / scale, z: z - down / scale, scale }, false];
    this.#draw();
  }

  /** The point under those pixels stays where it is. */
  #zoom(factor: number, left = this.#canvas.width / 2, top = this.#canvas.height / 2): void {
    this.#view.scale *= factor;
    this.#pan((left - this.#canvas.width / 2) * (1 - factor), (top - this.#canvas.height / 2) * (1 - factor));
  }

  #refit(): void {
    this.#isFitted = true;
    this.#draw();
  }

  /** To whole steps, so that the picture does not tremble as things move. */
  #fit(): void {
    const { grid } = this;
    const [[x, width], [z, depth]] = [1, 2].map((axis) => {
      const values = this.#report.entities.map((entity) => entity[axis] as number);
      if (grid) values.push(0, grid.size * (axis === 1 ? grid.columns : grid.rows));
      const [low, high] = [Math.floor(Math.min(...values) / 16) * 16, Math.ceil(Math.max(...values) / 16) * 16];
      return values.length > 0 ? [(low + high) / 2, high - low + 16] : [0, 16];
    });
    this.#view = { x, z, scale: Math.min(this.#canvas.width / width, this.#canvas.height / depth) };
  }

  #place(x: number, z: number): [number, number] {
    const view = this.#view;
    return [(x - view.x) * view.scale + this.#canvas.width / 2, (z - view.z) * view.scale + this.#canvas.height / 2];
  }

  #pick(left: number, top: number): void {
    let [nearest, least] = [undefined as number | undefined, PICK_PIXELS];
    for (const [entity, x, z] of this.#report.entities) {
      const [across, down] = this.#place(x, z), distance = Math.hypot(across - left, down - top);
      if (distance < least) [nearest, least] = [entity, distance];
    }
    const region = nearest === undefined ? this.#regionAt(left, top) : undefined;
    if (region !== undefined && region !== this.#chosen.world) this.#listener.pickRegion(region);
    else this.#listener.pickEntity(nearest);
  }

  #regionAt(left: number, top: number): string | undefined {
    if (this.grid === undefined) return undefined;
    const { size, columns, rows, regions } = this.grid, [originLeft, originTop] = this.#place(0, 0);
    const cell = (pixels: number, count: number): number =>
      Math.max(0, Math.min(count - 1, Math.floor(pixels / this.#view.scale / size)));
    return regions[cell(top - originTop, rows) * columns + cell(left - originLeft, columns)].name;
  }
}
