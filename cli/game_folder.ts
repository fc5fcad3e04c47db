import { existsSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { type AnyGame, type Game, isGame } from "../shared/game.ts";
import { SetupError } from "../shared/service/setup_error.ts";
import type { Server } from "../sim/server.ts";
import { userPath } from "./settings.ts";

const DEFAULT_GAME = fileURLToPath(new URL("../examples/arena", import.meta.url));

/** A game on disk: game.ts, server.ts, main.ts, index.html, and perhaps a `public` folder of other files to serve. */
export class GameFolder {
  readonly #path: string;

  constructor(path: string | undefined) {
    this.#path = path === undefined ? DEFAULT_GAME : userPath(path);
  }

  async loadGame(): Promise<Game> {
    const { game } = await this.#import("game.ts");
    if (isGame(game)) return game as AnyGame as Game;
    throw new SetupError(`${this.#file("game.ts")} must have: export const game = defineGame(…).`);
  }

  async loadServer(): Promise<Server> {
    const server = (await this.#import("server.ts")).default as Server | undefined;
    if (isGame(server?.game)) return server;
    throw new SetupError(`${this.#file("server.ts")} must have: export default defineServer(…).`);
  }

  /** Builds the page in a new folder, which lasts as long as `resources`. The game's own holds its server's secrets. */
  async buildPage(resources: AsyncDisposableStack): Promise<string> {
    const [html, main] = [this.#file("index.html"), this.#file("main.ts")];
    const built = await Deno.makeTempDir({ prefix: "sightline-page-" });
    resources.defer(() => Deno.remove(built, { recursive: true }));
    if (existsSync(join(this.#path, "public"))) await cp(join(this.#path, "public"), built, { recursive: true });
    await Deno.copyFile(html, join(built, "index.html"));
    const { success, stderr } = await new Deno.Command(Deno.execPath(), {
      args: ["bundle", "--quiet", "--platform=browser", "--output", join(built, "main.js"), main],
    }).output();
    if (!success) throw new SetupError(`Cannot bundle ${main}: ${new TextDecoder().decode(stderr).trim()}`);
    return built;
  }

  #import(name: string): Promise<Record<string, unknown>> {
    return import(pathToFileURL(this.#file(name)).href);
  }

  #file(name: string): string {
    const path = join(this.#path, name);
    if (existsSync(path)) return path;
    throw new SetupError(`There is no ${name} in ${this.#path}: name a game's folder, such as examples/arena.`);
  }
}
