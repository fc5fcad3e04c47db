import { statSync } from "node:fs";
import type { Page } from "../gateway/http.ts";
import { SetupError } from "../shared/service/setup_error.ts";
import { userPath } from "./environment.ts";
import { GameFolder } from "./game_folder.ts";

/** `--static` and `--no-page`. */
export interface PageFlags {
  readonly static?: string;
  readonly page: boolean;
}

export function checkPageFlags(flags: PageFlags): void {
  const folder = folderOf(flags);
  if (folder !== undefined && !statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new SetupError(`There is no folder ${folder}: set --static to one.`);
  }
}

/** What a production gateway serves. Afterwards the process may start no program: that is only for the bundler. */
export async function preparePage(game: string | undefined, flags: PageFlags): Promise<Page> {
  const folder = folderOf(flags);
  const page = folder === undefined && flags.page ? await new GameFolder(game).buildPage() : { folder };
  await Deno.permissions.revoke({ name: "run" });
  return page;
}

function folderOf(flags: PageFlags): string | undefined {
  return flags.static === undefined ? undefined : userPath(flags.static);
}
