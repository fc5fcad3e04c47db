const TEXT_LENGTH = 96;
/** Where each text is, after the count. Each begins with its length. */
const WORLD_AT = 1, STEP_AT = WORLD_AT + 1 + TEXT_LENGTH;

/** What the sim's thread is doing, in memory that the watchdog's thread can read while the sim's is stuck. */
export class Progress {
  readonly #cells: Uint16Array;
  #world = "";

  constructor(readonly buffer: SharedArrayBuffer = new SharedArrayBuffer(2 * (STEP_AT + 1 + TEXT_LENGTH))) {
    this.#cells = new Uint16Array(buffer);
  }

  /** It changes with each `enter` and `beat`. */
  get count(): number {
    return Atomics.load(this.#cells, 0);
  }

  /** Both are empty outside the game's systems and hooks. */
  get place(): { readonly world: string; readonly step: string } {
    return { world: this.#read(WORLD_AT), step: this.#read(STEP_AT) };
  }

  enter(world: string = "", step: string): void {
    if (world !== this.#world) this.#write(WORLD_AT, this.#world = world);
    this.#write(STEP_AT, step);
    this.beat();
  }

  beat(): void {
    Atomics.add(this.#cells, 0, 1);
  }

  #write(at: number, text: string): void {
    const length = this.#cells[at] = Math.min(text.length, TEXT_LENGTH);
    for (let i = 0; i < length; i++) this.#cells[at + 1 + i] = text.charCodeAt(i);
  }

  #read(at: number): string {
    return String.fromCharCode(...this.#cells.subarray(at + 1, at + 1 + this.#cells[at]));
  }
}
