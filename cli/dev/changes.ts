import { readdirSync } from "node:fs";
import { join, relative } from "node:path";

/** An editor saves in several steps. */
const SETTLE_MS = 100;
/** What tools write, editors' own files, and what a running game may write itself. */
const IGNORED = /(^|[\\/])(node_modules|vendor|dist|replays|\.(?!env$)[^\\/]*)([\\/]|$)/;
const SOURCE = /^public[\\/]|(^\.env|\.([cm]?[jt]sx?|json|html|css|wasm))$/;

/** Watches a game's folder. `changed` resolves once one of its source files has been written. */
export function watchGame(folder: string): Disposable & { readonly changed: Promise<void> } {
  const { promise: changed, resolve } = Promise.withResolvers<void>();
  // Folder by folder, since node_modules alone may use up the system's watches.
  const inner = readdirSync(folder, { withFileTypes: true }).filter((entry) =>
    entry.isDirectory() && !IGNORED.test(entry.name)
  );
  const watchers = [
    Deno.watchFs(folder, { recursive: false }),
    ...inner.map(({ name }) => Deno.watchFs(join(folder, name))),
  ];
  let timer: ReturnType<typeof setTimeout> | undefined;
  const follow = async (watcher: Deno.FsWatcher): Promise<void> => {
    for await (const { kind, paths } of watcher) {
      const names = paths.map((path) => relative(folder, path));
      if (kind === "access" || !names.some((name) => SOURCE.test(name) && !IGNORED.test(name))) continue;
      clearTimeout(timer);
      timer = setTimeout(resolve, SETTLE_MS);
    }
  };
  watchers.forEach(follow);
  return { changed, [Symbol.dispose]: () => watchers.forEach((watcher) => watcher.close()) };
}
