import { type BytesType, describeValue, type Field, isNumberRecord, type LaneType } from "./field.ts";
import { laneProblem } from "./lane.ts";

/** The most that one text or bytes field may hold. */
export const MAX_FIELD_BYTES = 65_535;
const MAX_LANES = 64;
const AUDIENCES = ["all", "owner"];

/** Throws if a field is declared wrongly, so that the mistake shows when the game loads. */
export function checkField(path: string, field: Field): void {
  const problem = fieldProblem(field);
  if (problem !== undefined) throw new TypeError(`Cannot declare ${path}: ${problem}`);
}

function fieldProblem(field: Field): string | undefined {
  if (typeof field === "function") return "call its type, as in t.uint8()";
  if (typeof field?.type !== "object") return `expected a field such as t.uint8(), not ${describeValue(field)}`;
  const { type, sendTo } = field;
  if (typeof type.name !== "string" || type.name === "") return "its type has no name";
  if (type.default === undefined) return `type ${type.name} has no default`;
  if (!AUDIENCES.includes(sendTo)) return `sendTo must be one of ${AUDIENCES.join(", ")}, not ${describeValue(sendTo)}`;
  return "lanes" in type ? laneTypeProblem(type) : bytesTypeProblem(type);
}

function laneTypeProblem(type: LaneType<unknown>): string | undefined {
  const names = Object.keys(type.lanes);
  if (names.length === 0 || names.length > MAX_LANES) return `type ${type.name} needs 1 to ${MAX_LANES} lanes`;
  for (const name of names) {
    const problem = laneProblem(type.lanes[name]);
    if (problem !== undefined) return names.length === 1 ? problem : `in lane ${name}, ${problem}`;
  }
  if (!type.toLanes !== !type.fromLanes) return `type ${type.name} needs both toLanes and fromLanes, or neither`;
  if (type.toLanes) return;
  const keys = typeof type.default === "number" ? ["value"] : isNumberRecord(type.default) && Object.keys(type.default);
  if (!keys) return `type ${type.name} is not made of plain numbers, so it needs toLanes and fromLanes`;
  if (keys.length !== names.length || !keys.every((key) => names.includes(key))) {
    return `type ${type.name} needs the lanes ${keys.join(", ")} to match its default, or toLanes and fromLanes`;
  }
}

function bytesTypeProblem(type: BytesType<unknown>): string | undefined {
  if (!type.toBytes || !type.fromBytes) return `type ${type.name} needs either lanes, or toBytes and fromBytes`;
  if (!Number.isInteger(type.maxBytes) || type.maxBytes < 1 || type.maxBytes > MAX_FIELD_BYTES) {
    return `maxBytes must be a whole number from 1 to ${MAX_FIELD_BYTES}, not ${type.maxBytes}`;
  }
}
