/** Names of games and worlds become parts of Redis keys, so they are kept plain. */
export const NAME_RULE = "1 to 64 letters, digits, dots, dashes or underscores";

export function isPlainName(name: unknown): name is string {
  return typeof name === "string" && /^[\w.-]{1,64}$/.test(name);
}

/** A kind of world, such as `duel.*`. It leaves room for a number. */
export function isWorldPattern(name: unknown): name is string {
  return typeof name === "string" && /^[\w.-]{1,56}\.\*$/.test(name);
}

/** `pattern` is a kind of world, or one world's name. */
export function matchesWorld(pattern: string, world: string): boolean {
  return isWorldPattern(pattern) ? world.startsWith(pattern.slice(0, -1)) : world === pattern;
}

/** The worlds that are made for those who ask for any of a kind are named so, from 1 up. */
export function numberedWorld(pattern: string, number: number): string {
  return `${pattern.slice(0, -1)}${number}`;
}

/** The inverse of `numberedWorld`. */
export function numberOfWorld(pattern: string, world: string): number | undefined {
  const number = Number(world.slice(pattern.length - 1));
  return Number.isSafeInteger(number) && number > 0 && world === numberedWorld(pattern, number) ? number : undefined;
}
