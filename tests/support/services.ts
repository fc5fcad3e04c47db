import { Transform } from "sightline";
import { defineServer, type Guest, type Server } from "sightline/server";
import { startGateway, startSim } from "../../cli/services.ts";
import type { Settings } from "../../cli/settings.ts";
import type { Page } from "../../gateway/http.ts";
import { systemClock } from "../../shared/clock.ts";
import { InProcessBus } from "../../shared/service/bus/in_process_bus.ts";
import { RecordingLog } from "./log.ts";
import { game } from "./small_game.ts";

/** A sim and a gateway in this process, on a real port. */
export async function startServices(
  resources: AsyncDisposableStack,
  settings: Settings = {},
  page?: Page,
  ownServer?: Server,
) {
  const [bus, log, guests] = [new InProcessBus(systemClock), new RecordingLog(), [] as Guest[]];
  const server = ownServer ?? defineServer(game, {
    graceSeconds: 0,
    beforeJoin: (guest) => guests.push(guest),
    onJoin: (world) => world.spawn(Transform()),
  });
  const surroundings = { resources, settings: { PORT: 0, ...settings }, bus, log };
  await startSim(surroundings, server, "close");
  return { bus, log, guests, url: (await startGateway(surroundings, page)).url };
}
