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

/** Those who ask for any world of a kind are put in these, from 1 up. Worlds with other names are found only by name. */
export function numberedWorld(pattern: string, number: number): string {
  return `${pattern.slice(0, -1)}${number}`;
}
