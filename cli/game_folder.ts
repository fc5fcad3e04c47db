import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Page } from "../gateway/http.ts";
import { type AnyGame, type Game, isGame } from "../shared/game.ts";
import { SetupError } from "../shared/service/setup_error.ts";
import type { Server } from "../sim/server.ts";
import { readText, userPath } from "./environment.ts";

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

  /** Of the game's folder, only `public` is served as it is. The rest holds its server's secrets. */
  async buildPage(): Promise<Page> {
    const [html, main, folder] = [this.#file("index.html"), this.#file("main.ts"), join(this.#path, "public")];
    // A permission to run "deno" is for the one on PATH, which may be a wrapper of this one.
    const mayRunSelf = Deno.permissions.querySync({ name: "run", command: Deno.execPath() }).state === "granted";
    const { success, stdout, stderr } = await new Deno.Command(mayRunSelf ? Deno.execPath() : "deno", {
      args: ["bundle", "--quiet", "--platform=browser", main],
    }).output();
    const [script, complaint] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
    if (!success) throw new SetupError(`Cannot bundle ${main}: ${complaint.trim()}`);
    return { script, html: readText(html, "the game's folder"), folder: existsSync(folder) ? folder : undefined };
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
