import { describeValue, wrongType } from "../../../base/values.ts";
import { type Field, fieldType, type SendTo } from "../field.ts";
import { MAX_FIELD_BYTES } from "../field_check.ts";
import { CellCodec, type Cells, HEADER_BYTES } from "./cell_codec.ts";
import { CopyOnWriteGrid, type Grid, type GridIndex, type GridShape } from "./grid.ts";

/** What `grid` takes beside its size. */
export interface GridOptions {
  /** The largest value of a cell, up to 65,535. Default 255. */
  readonly max?: number;
  /** Default `"all"`. */
  readonly sendTo?: SendTo;
}

type Grid2 = Grid<[x: number, y: number]>;
type Grid3 = Grid<[x: number, y: number, z: number]>;

/**
 * Declares a field that holds a tile map or a chunk of voxels: a whole number in each cell, at first 0. Change it in
 * place, and only the changed cells are sent. It is not in `t`, so that a game without one does not bundle it.
 *
 * ```ts
 * const Chunk = component("Chunk", { blocks: grid([32, 32, 32]) });
 * world.get(chunk, Chunk).blocks.set(4, 0, 9, STONE);
 * ```
 */
export function grid(size: readonly [width: number, height: number], options?: GridOptions): Field<Grid2, Grid2[]>;
export function grid(
  size: readonly [width: number, height: number, depth: number],
  options?: GridOptions,
): Field<Grid3, Grid3[]>;
export function grid(givenSize: Readonly<GridIndex>, { max = 255, ...options }: GridOptions = {}): Field {
  checkSize(givenSize, max);
  const size = Object.freeze([...givenSize] as const), codec = new CellCodec(size, max);
  const maxBytes = HEADER_BYTES + Math.ceil(codec.count * codec.bits / 8);
  if (maxBytes > MAX_FIELD_BYTES) {
    throw new RangeError(
      `A grid of ${size.join(" × ")} with a max of ${max} could take ${maxBytes} bytes, and the limit is ` +
        `${MAX_FIELD_BYTES}: make it smaller, or lower its max`,
    );
  }

  // An edit is compared, encoded and decoded several times on its way. With these, each is done once.
  const encoded = new WeakMap<Cells, Uint8Array>(), decoded = new WeakMap<Uint8Array, Cells>();
  const encode = (cells: Cells): Uint8Array => {
    if (!encoded.has(cells)) encoded.set(cells, codec.encode(cells));
    decoded.set(encoded.get(cells)!, cells);
    return encoded.get(cells)!;
  };
  const decode = (bytes: Uint8Array): Cells => {
    if (!decoded.has(bytes)) decoded.set(bytes, codec.decode(bytes));
    return decoded.get(bytes)!;
  };
  const shape: GridShape = { size, codec, encode };
  const copy = (value: unknown): CopyOnWriteGrid => (value as CopyOnWriteGrid).copy();

  return fieldType<CopyOnWriteGrid>({
    name: "grid",
    signature: `${size.join(" by ")} up to ${max}`,
    default: new CopyOnWriteGrid(shape, codec.create()),
    maxBytes,
    accept(value, path) {
      if (!(value instanceof CopyOnWriteGrid && `${value.size}` === `${size}`)) {
        throw wrongType(path, `a grid of ${size.join(" × ")}`, value);
      }
      if (value.hasShape(shape)) return value.copy();
      const accepted = new CopyOnWriteGrid(shape, codec.create());
      accepted.fill(value.cells);
      return accepted;
    },
    toBytes: (value) => value.toBytes(),
    fromBytes: (bytes) => new CopyOnWriteGrid(shape, decode(bytes)),
    writeDelta: (writer, bytes, baseline) => codec.writeDelta(writer, decode(bytes), decode(baseline)),
    readDelta: (reader, baseline) => encode(codec.readDelta(reader, decode(baseline))),
    backup: copy,
    restore: copy,
  })(options);
}

function checkSize(size: Readonly<GridIndex>, max: number): void {
  const isCount = (value: number): boolean => Number.isInteger(value) && value >= 1;
  if (!Array.isArray(size) || size.length < 2 || size.length > 3 || !size.every(isCount)) {
    throw new TypeError(`A grid's size is two or three whole numbers, as in [16, 16], not ${describeValue(size)}`);
  }
  if (!isCount(max) || max > 0xffff) {
    throw new RangeError(`A grid's max must be a whole number from 1 to 65535, not ${describeValue(max)}`);
  }
}
