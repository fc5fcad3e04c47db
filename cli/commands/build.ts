import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { userPath } from "../environment.ts";
import { GameFolder } from "../game_folder.ts";

export async function build(game: string | undefined, { out }: { readonly out: string }): Promise<void> {
  const [{ folder, html, script }, target] = [await new GameFolder(game).buildPage(), userPath(out)];
  await mkdir(target, { recursive: true });
  if (folder !== undefined) await cp(folder, target, { recursive: true });
  await writeFile(join(target, "index.html"), html!);
  await writeFile(join(target, "main.js"), script!);
  console.log(`Wrote the page to ${target}.`);
}
