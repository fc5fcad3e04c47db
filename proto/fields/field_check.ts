import { describeValue, isNumberRecord, isObject, wrongType } from "../../base/values.ts";
import { type Field, type Fields, isOneShot } from "./field.ts";
import type { BytesType, LaneType, StructType } from "./field_type.ts";
import { laneProblem } from "./lane.ts";
import { LaneMapping, takesRange, takesStep } from "./lane_mapping.ts";

/** The most that one text, bytes, list or map field may take on the wire. */
export const MAX_FIELD_BYTES = 65_535;
const MAX_LANES = 64;

const CHOICES = {
  sendTo: ["all", "owner", "others", "none"],
  smoothing: ["clamp", "interpolate", "extrapolate"],
  composite: [true, false],
};
const LANE_KEYS = ["min", "max", "step", "wraps", "predict"];
const TYPE_KEYS = [
  ...["name", "default", "signature", "ownOptions", "smoothing", "accept", "changed", "interpolate", "distanceSquared"],
  ...["backup", "restore", "predictionErrors", "lanes", "toLanes", "fromLanes", "write", "read", "writeDelta"],
  ...["readDelta", "maxBytes", "oneShot", "toBytes", "fromBytes", "mapEntities", "mapParts", "item"],
];
const PAIRS = [["toLanes", "fromLanes"], ["write", "read"], ["writeDelta", "readDelta"], ["backup", "restore"]];

/** Throws if a field is declared wrongly, so that the mistake shows when the game loads. */
export function checkField(path: string, field: Field): void {
  const problem = fieldProblem(field);
  if (problem !== undefined) throw new TypeError(`Cannot declare ${path}: ${problem}`);
  if (!("fields" in field.type)) return;
  for (const [key, part] of Object.entries(field.type.fields)) checkPart(`${path}.${key}`, part);
}

export function checkFields(name: string, fields: Fields): Fields {
  if (!isObject(fields)) throw wrongType(`The fields of ${name}`, "an object", fields);
  for (const [key, field] of Object.entries(fields)) checkField(`${name}.${key}`, field);
  return fields;
}

/** `checkField`, for a field within another. */
export function checkPart(path: string, part: Field): void {
  checkField(path, part);
  if (isOneShot(part)) {
    throw new TypeError(`Cannot declare ${path}: a one-shot field cannot be part of another`);
  }
}

function fieldProblem(field: Field): string | undefined {
  if (typeof field === "function") return "call its type, as in t.uint8()";
  if (typeof field?.type !== "object" || field.type === null) {
    return `expected a field such as t.uint8(), not ${describeValue(field)}`;
  }
  const { type, options } = field;
  if (typeof type.name !== "string" || type.name === "") return "its type has no name";
  if (!isObject(options)) return `its options must be an object, as in { default: 1 }, not ${describeValue(options)}`;
  if ("fields" in type) return structProblem(type) ?? optionsProblem(field, []);
  const unknown = Object.keys(type).find((key) => !TYPE_KEYS.includes(key));
  if (unknown) return `type ${type.name} has ${unknown}, which is none of: ${TYPE_KEYS.join(", ")}`;
  if (type.default === undefined) return `type ${type.name} has no default`;
  const halfPair = PAIRS.find(([first, second]) => !Reflect.get(type, first) !== !Reflect.get(type, second));
  if (halfPair) return `type ${type.name} needs both ${halfPair.join(" and ")}, or neither`;
  return "lanes" in type ? laneTypeProblem(type) ?? laneFieldProblem(type, field) : bytesFieldProblem(type, field);
}

function optionsProblem({ type, options }: Field, ownOptions: readonly string[]): string | undefined {
  const known = ["default", ...Object.keys(CHOICES), "snapDistance", ...ownOptions];
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!known.includes(name)) return `type ${type.name} has no option ${name}; it has: ${known.join(", ")}`;
    const choices: unknown[] | undefined = CHOICES[name as keyof typeof CHOICES];
    if (choices?.includes(value) === false) {
      return `${name} must be one of ${choices.join(", ")}, not ${describeValue(value)}`;
    }
    if (name === "snapDistance" && !(typeof value === "number" && value > 0)) {
      return `snapDistance must be a positive number, not ${describeValue(value)}`;
    }
  }
}

function structProblem({ name, fields }: StructType<unknown>): string | undefined {
  if (!isObject(fields) || Object.keys(fields).length === 0) return `a ${name} needs at least one field`;
}

function laneTypeProblem(type: LaneType<unknown>): string | undefined {
  const names = isObject(type.lanes) ? Object.keys(type.lanes) : [];
  const sent = names.filter((name) => type.lanes[name] !== null);
  if (sent.length === 0 || names.length > MAX_LANES) return `type ${type.name} needs 1 to ${MAX_LANES} lanes`;
  for (const name of type.toLanes ? names : sent) {
    const lane = type.lanes[name];
    if (!isObject(lane)) return `lane ${name} must be an object such as { min: 0, max: 9 }, not ${describeValue(lane)}`;
    const unknown = Object.keys(lane).find((key) => !LANE_KEYS.includes(key));
    if (unknown) return `lane ${name} has no setting ${unknown}; it has: ${LANE_KEYS.join(", ")}`;
    if (lane.predict && type.writeDelta) return `lane ${name} cannot predict, because writeDelta replaces prediction`;
  }
  if (type.toLanes) return;
  const keys = typeof type.default === "number" ? ["value"] : isNumberRecord(type.default) && Object.keys(type.default);
  if (!keys) return `type ${type.name} is not made of plain numbers, so it needs toLanes and fromLanes`;
  if (keys.length !== names.length || !keys.every((key) => names.includes(key))) {
    return `type ${type.name} needs the lanes ${keys.join(", ")} to match its default, or toLanes and fromLanes`;
  }
}

function laneFieldProblem(type: LaneType<unknown>, field: Field): string | undefined {
  const { names, lanes } = new LaneMapping(type, field);
  const ownOptions = [...type.ownOptions ?? []];
  if (lanes.some((lane) => takesStep(type, lane))) ownOptions.push("step");
  if (lanes.some((lane) => takesRange(type, lane))) ownOptions.push("min", "max");
  for (const [index, lane] of lanes.entries()) {
    const { min = -Infinity, max = Infinity } = type.lanes[names[index]]!;
    const widened = lane.min! < min || lane.max! > max;
    const problem = widened ? `min and max must be within the type's own ${min} to ${max}` : laneProblem(lane);
    if (problem !== undefined) return lanes.length === 1 ? problem : `in lane ${names[index]}, ${problem}`;
  }
  return optionsProblem(field, ownOptions);
}

function bytesFieldProblem(type: BytesType<unknown>, field: Field): string | undefined {
  if (!type.toBytes || !type.fromBytes) return `type ${type.name} needs either lanes, or toBytes and fromBytes`;
  if (!Number.isInteger(type.maxBytes) || type.maxBytes < 1 || type.maxBytes > MAX_FIELD_BYTES) {
    return `maxBytes must be a whole number from 1 to ${MAX_FIELD_BYTES}, not ${type.maxBytes}`;
  }
  const { smoothing = "clamp" } = field.options;
  return optionsProblem(field, type.ownOptions ?? []) ??
    (smoothing !== "clamp" && !type.interpolate ? `type ${type.name} cannot ${smoothing}` : undefined);
}
