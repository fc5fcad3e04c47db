/** By key: what this page load has taken out of storage, and what gives the value to put back. */
const taken = /* @__PURE__ */ new Map<string, () => string | undefined>();

/**
 * Carries a value over a reload. It is in `sessionStorage` only between two pages, since a duplicated tab gets a copy of
 * what is there. Until `current` gives a value, the one that was `kept` is carried on.
 */
export function keepAcrossReload(
  key: string,
  current: () => string | undefined,
): { readonly kept: string | undefined; forget(): void } {
  const isFirst = !taken.has(key), kept = isFirst ? take(key) : taken.get(key)!();
  const latest = (): string | undefined => current() ?? kept;
  taken.set(key, latest);
  if (isFirst) {
    addEventListener("pagehide", () => put(key, taken.get(key)!()));
    addEventListener("pageshow", () => take(key));
  }
  return { kept, forget: () => taken.get(key) === latest && taken.set(key, () => undefined) };
}

function take(key: string): string | undefined {
  return withStorage((storage) => {
    const value = storage.getItem(key);
    storage.removeItem(key);
    return value ?? undefined;
  });
}

function put(key: string, value: string | undefined): void {
  if (value !== undefined) withStorage((storage) => storage.setItem(key, value));
}

/** A sandboxed frame has none, and its player is then new after a reload. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}
