import { readFile } from "node:fs/promises";
import type { Fields } from "../../proto/fields/field.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import { SetupError } from "../../shared/service/setup_error.ts";
import { checksumOf } from "../../shared/snapshots/checksum.ts";
import { asJson } from "../../sim/inspector/plain_json.ts";
import { playReplay, ReplayError } from "../../sim/replay/playback.ts";
import { userPath } from "../environment.ts";
import { GameFolder } from "../game_folder.ts";

export async function replay(
  file: string,
  game: string | undefined,
  { tick }: { readonly tick?: number },
): Promise<void> {
  const bytes = await readFile(userPath(file)).catch((error) => {
    throw new SetupError(
      `Cannot read ${file}: ${error.code ?? error.message}. Record one with: deno task dev --record FOLDER`,
    );
  });
  const server = await new GameFolder(game).loadServer();
  const onWarning = (message: string, details: object): void => console.error(message, details);
  const { world, checks, desync, cutShort } = await playReplay(server, bytes, { untilTick: tick, onWarning }).catch(
    (error) => {
      throw error instanceof ReplayError ? new SetupError(`${error.message}.`) : error;
    },
  );

  // The state alone goes to stdout, so that it can be piped.
  const say = tick === undefined ? console.log : console.error;
  if (cutShort) say("The file was cut short, so it was played to its last whole frame.");
  if (desync) {
    throw new SetupError(`By tick ${world.tick}, the replay differs from the recording in: ${desync.join(", ")}.`);
  }
  if (tick !== undefined && world.tick !== tick) {
    throw new SetupError(
      `The replay has no tick ${tick}: it ${world.tick < tick ? "ends" : "starts"} at ${world.tick}.`,
    );
  }
  say(`Played to tick ${world.tick}. ${checks} checksums matched, and the last state's is ${checksumOf(world)}.`);
  if (tick !== undefined) console.log(JSON.stringify(describe(world as Ecs), asJson, 2));
}

function describe(world: Ecs): object {
  const types = [...world.storage.stores.keys()];
  const resources = [...world.resources].filter(([{ shouldSerialize }]) => shouldSerialize).map((
    [{ name }, value],
  ) => [name, value]);
  return {
    tick: world.tick,
    resources: Object.fromEntries([...world.unclaimedResources ?? [], ...resources]),
    entities: Object.fromEntries(Array.from(world.query(), (entity) => [
      entity,
      Object.fromEntries(
        types.filter((type) => world.has(entity, type)).map((type) => [type.name, world.read<Fields>(entity, type)]),
      ),
    ])),
  };
}
