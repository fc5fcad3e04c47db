import { readdirSync, statSync } from "node:fs";
import { join, relative, sep } from "node:path";

/** An editor saves in several steps. */
const SETTLE_MS = 100;
/** What tools write, editors' own files, and what a running game may write itself. */
const IGNORED = /(^|[\\/])(node_modules|vendor|dist|replays|\.(?!env$)[^\\/]*)([\\/]|$)/;
const SOURCE = /^public[\\/]|(^\.env|\.([cm]?[jt]sx?|json|html|css|wasm))$/;

/** Watches a game's folder. `changed` resolves to the name of a source file that has been written. */
export function watchGame(folder: string): Disposable & { readonly changed: Promise<string> } {
  const { promise: changed, resolve } = Promise.withResolvers<string>();
  const watchers = new Map<string, Deno.FsWatcher>();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const note = (names: readonly string[]): void => {
    const source = names.find((name) => SOURCE.test(name) && !IGNORED.test(name));
    if (source === undefined) return;
    clearTimeout(timer);
    timer = setTimeout(() => resolve(source), SETTLE_MS);
  };
  const isFolder = (name: string): boolean =>
    !IGNORED.test(name) && (statSync(join(folder, name), { throwIfNoEntry: false })?.isDirectory() ?? false);
  const watch = async (inner: string): Promise<void> => {
    const watcher = Deno.watchFs(join(folder, inner), { recursive: inner !== "" });
    watchers.get(inner)?.close();
    watchers.set(inner, watcher);
    for await (const { kind, paths } of watcher) {
      if (kind === "access") continue;
      const names = paths.map((path) => relative(folder, path));
      note(names);
      for (const name of names) if (name !== "" && isFolder(name)) void adopt(name).catch(() => {});
    }
  };
  /** A new folder may have been given its files before it could be watched. It may also be gone again. */
  const adopt = async (name: string): Promise<void> => {
    const watching = name.includes(sep) ? undefined : watch(name).catch(() => {});
    note(readdirSync(join(folder, name), { recursive: true, encoding: "utf8" }).map((file) => join(name, file)));
    await watching;
  };
  // Folder by folder, since node_modules alone may use up the system's watches.
  for (const name of ["", ...readdirSync(folder).filter(isFolder)]) void watch(name);
  return { changed, [Symbol.dispose]: () => watchers.forEach((watcher) => watcher.close()) };
}
