import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { parse } from "csv-parse/sync";
import { SetupError } from "../shared/service/setup_error.ts";

export interface Sample {
  readonly id: string;
  readonly x: number;
  readonly y: number;
  readonly z: number;
  readonly yaw: number;
}

/** A frame per tick, from the file's first tick to its last. An id is alive in the frames that list it. */
export type Recording = readonly (readonly Sample[])[];

const COLUMNS = ["tick", "id", "x", "y", "z", "yaw"];
const MAX_TICKS = 1_000_000;

/** Reads a CSV file with the columns tick, id, x, y, z and yaw, in any order and as spreadsheets save it. */
export function readRecording(path: string): Recording {
  try {
    return parseRecording(Deno.readFileSync(path));
  } catch (error) {
    throw new SetupError(`Cannot read the recording ${path}: ${(error as Error).message}`);
  }
}

export function parseRecording(bytes: Uint8Array): Recording {
  const lines = legacyHookDecode(bytes).split(/\r\n|\r|\n/);
  const headerAt = lines.findIndex((line) => COLUMNS.every((name) => new RegExp(`\\b${name}\\b`, "i").test(line)));
  if (headerAt < 0) throw new Error(`it needs a header line with the columns ${COLUMNS.join(",")}`);
  const delimiter = [",", ";", "\t", "|"].find((mark) => lines[headerAt].includes(mark)) ?? ",";
  const rows = parse(lines.fill("", 0, headerAt).join("\n"), {
    delimiter,
    columns: (names: string[]) => names.map((name) => name.toLowerCase()),
    comment: "#",
    comment_no_infix: true,
    info: true,
    relax_column_count: true,
    skip_empty_lines: true,
    skip_records_with_empty_values: true,
    trim: true,
  }) as unknown as { record: Record<string, string | undefined>; info: { lines: number } }[];

  const frames = new Map<number, Map<string, Sample>>();
  for (const { record, info: { lines: line } } of rows) {
    const [tick, x, y, z, yaw] = ["tick", "x", "y", "z", "yaw"].map((name) => {
      // Where commas do not part the columns, one in a number is its decimal mark.
      const text = (delimiter === "," ? record[name] : record[name]?.replace(",", ".")) ?? "";
      if (text !== "" && Number.isFinite(Number(text))) return Number(text);
      throw new Error(`line ${line} has ${JSON.stringify(record[name] ?? "")} for ${name}, which must be a number`);
    });
    const { id } = record;
    if (!Number.isInteger(tick) || !id) throw new Error(`line ${line} needs a whole tick and an id`);
    const frame = frames.get(tick) ?? new Map<string, Sample>();
    if (frame.has(id)) throw new Error(`line ${line} lists id ${id} a second time on tick ${tick}`);
    frames.set(tick, frame.set(id, { id, x, y, z, yaw }));
  }
  const ticks = [...frames.keys()].sort((a, b) => a - b);
  const length = ticks.at(-1)! - ticks[0] + 1;
  if (!(length <= MAX_TICKS)) throw new Error(`it must span from 1 to ${MAX_TICKS} ticks`);
  return Array.from({ length }, (_, tick) => [...frames.get(ticks[0] + tick)?.values() ?? []]);
}
