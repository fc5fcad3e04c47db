import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "../gateway/http.ts";
import { type AnyGame, type Game, isGame } from "../shared/game.ts";
import { SetupError } from "../shared/service/setup_error.ts";
import type { Server } from "../sim/api/server.ts";
import { readText, userPath } from "./environment.ts";
import { PACKAGE_ROOT } from "./package.ts";

const STORES_URL = new URL("../stores/mod.ts", import.meta.url).href;

const ARENA = join(PACKAGE_ROOT, "examples/arena");

/** The game's own code is at fault. */
export class GameMistake extends SetupError {}

/** A game on disk: game.ts, server.ts, main.ts, index.html, and perhaps a `public` folder of other files to serve. */
export class GameFolder {
  readonly #path: string;

  constructor(path: string | undefined) {
    // A task may be run from below its project's root, which is then the working folder.
    const usual = [userPath("."), Deno.cwd(), ARENA].find((folder) => existsSync(join(folder, "game.ts")));
    this.#path = path === undefined && usual !== undefined ? usual : userPath(path ?? ".");
  }

  /** Throws if there is no game there. */
  realPath(): string {
    return realpathSync(dirname(this.#file("server.ts")));
  }

  async loadGame(): Promise<Game> {
    const { game } = await this.#import("game.ts");
    if (isGame(game)) return game as AnyGame as Game;
    throw new GameMistake(`${this.#file("game.ts")} must have: export const game = defineGame(…).`);
  }

  async loadServer(): Promise<Server> {
    const server = (await this.#import("server.ts")).default as Server | undefined;
    if (isGame(server?.game)) return server;
    throw new GameMistake(`${this.#file("server.ts")} must have: export default defineServer(…).`);
  }

  /** A game need not have one, if its page is built elsewhere. */
  get hasPage(): boolean {
    return ["index.html", "main.ts"].every((name) => existsSync(join(this.#path, name)));
  }

  /** Of the game's folder, only `public` is served as it is. The rest holds its server's secrets. */
  async buildPage({ withSourceMap = false } = {}): Promise<Page> {
    const [html, main, folder] = [
      this.#file("index.html"),
      realpathSync(this.#file("main.ts")),
      join(this.#path, "public"),
    ];
    const [script, graph] = await Promise.all([
      runDeno(main, "bundle", "--platform=browser", withSourceMap ? "--sourcemap=inline" : "--minify"),
      runDeno(main, "info", "--json"),
    ]);
    const importer = importerOf(pathToFileURL(join(realpathSync(this.#path), "server.ts")).href, JSON.parse(graph));
    if (importer !== undefined) {
      throw new GameMistake(
        `${importer} imports server.ts, which every player could then read: move what it needs to game.ts.`,
      );
    }
    const storeUser = importerOf(STORES_URL, JSON.parse(graph));
    if (storeUser !== undefined) {
      throw new GameMistake(
        `${storeUser} imports sightline/stores, so every player could read your database's address: move that to server.ts.`,
      );
    }
    return { script, html: readText(html, "the game's folder"), folder: existsSync(folder) ? folder : undefined };
  }

  #import(name: string): Promise<Record<string, unknown>> {
    return import(pathToFileURL(this.#file(name)).href).catch((error) => {
      throw new GameMistake(withoutOurFrames(error));
    });
  }

  #file(name: string): string {
    const path = join(this.#path, name);
    if (existsSync(path)) return path;
    throw new SetupError(
      `There is no ${name} in ${this.#path}: name a game's folder, or make one with the init command.`,
    );
  }
}

/** An error's stack. Our own frames would only hide the game's. */
export function withoutOurFrames(error: unknown): string {
  const stack = String((error as Error | undefined)?.stack ?? error).replace(/^TypeError: (?=SyntaxError)/, "");
  return stack.split("\n").filter((line) => !/^\s+at /.test(line) || isGames(line)).join("\n");
}

function isGames(frame: string): boolean {
  const ours = frame.split(pathToFileURL(PACKAGE_ROOT).href)[1];
  return frame.includes("file:") && !/\/(npm|node_modules)\//.test(frame) &&
    !/^\/(dist|proto|shared|sim|client|cli)\//.test(ours ?? "");
}

async function runDeno(file: string, command: string, ...flags: string[]): Promise<string> {
  // A permission to run "deno" is for the one on PATH, which may be a wrapper of this one.
  const mayRunSelf = Deno.permissions.querySync({ name: "run", command: Deno.execPath() }).state === "granted";
  const args = [command, "--quiet", ...flags, file];
  const { success, stdout, stderr } = await new Deno.Command(mayRunSelf ? Deno.execPath() : "deno", { args }).output();
  if (success) return new TextDecoder().decode(stdout);
  throw new GameMistake(`Cannot bundle ${file}: ${new TextDecoder().decode(stderr).trim()}`);
}

/** What `deno info` prints. A dependency on types alone has no `code`. */
interface ModuleGraph {
  readonly roots: readonly string[];
  readonly modules: readonly { specifier: string; dependencies?: { code?: { specifier: string } }[] }[];
}

function importerOf(url: string, { roots, modules }: ModuleGraph): string | undefined {
  const bySpecifier = new Map(modules.map((module) => [module.specifier, module]));
  const reached = new Set(roots);
  for (const specifier of reached) {
    for (const { code } of bySpecifier.get(specifier)?.dependencies ?? []) {
      if (code?.specifier === url) return specifier;
      if (code) reached.add(code.specifier);
    }
  }
}
