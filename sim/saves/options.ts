import { describeValue } from "../../base/values.ts";
import { Owner } from "../../shared/components/owner.ts";
import { type ComponentType, definitionOf } from "../../shared/ecs/component.ts";
import type { AnyGame } from "../../shared/game.ts";
import { numberWithin } from "../api/option_checks.ts";
import type { SaveOptions } from "../api/saves.ts";

export function checkOptions(game: AnyGame, options: SaveOptions): Required<SaveOptions> {
  const {
    components,
    store,
    secondLogin = "takeOver",
    outageSeconds = 300,
    keepsWorlds = true,
    onLoad = () => {},
    ...rest
  } = options;
  if (Object.keys(rest).length > 0) throw new TypeError(`saves has no option ${Object.keys(rest)[0]}`);
  if (game.frameSync) throw new TypeError("A frame-sync game cannot have saves, since its clients make its players");
  if (!Array.isArray(components)) {
    throw new TypeError(`saves.components must be a list of components, not ${describeValue(components)}`);
  }
  if (secondLogin !== "takeOver" && secondLogin !== "refuse") {
    throw new TypeError(`saves.secondLogin must be "takeOver" or "refuse", not ${describeValue(secondLogin)}`);
  }
  if (typeof keepsWorlds !== "boolean") {
    throw new TypeError(`saves.keepsWorlds must be true or false, not ${describeValue(keepsWorlds)}`);
  }
  if (typeof onLoad !== "function" || onLoad.constructor.name === "AsyncFunction") {
    throw new TypeError("saves.onLoad must be a function, and cannot be async");
  }
  const types = [...new Set<ComponentType>(components)];
  for (const type of types) {
    const obstacle = obstacleTo(game, type, types);
    if (obstacle) throw new TypeError(`Cannot save ${type.name}: ${obstacle}`);
  }
  numberWithin(15, 3600, "saves.outageSeconds", outageSeconds);
  return { components: types, store, secondLogin, outageSeconds, keepsWorlds, onLoad };
}

function obstacleTo(game: AnyGame, type: ComponentType, all: readonly ComponentType[]): string | undefined {
  const { managed, shouldSerialize, layout } = definitionOf(type);
  if (managed || [Owner, game.input].includes(type)) return "the engine gives each player a new one";
  if (!shouldSerialize) return "it has shouldSerialize: false, so no checkpoint has it";
  if (all.some((other) => other !== type && other.name === type.name)) return "another component has that name";
  if (layout.fields.some(({ type }) => "mapEntities" in type && type.mapEntities)) {
    return "it refers to an entity, which will be gone by the next login. Move that field to another component";
  }
}
