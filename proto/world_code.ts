import { mixBytes } from "../base/hash.ts";
import { encodeUtf8 } from "./bit_stream.ts";

// A world that `create` makes is named by its kind and its code, so a code needs no table, and lasts as its world does.

/** With no vowel a code spells no word, and with no digit none is mistaken for a letter, or for a world's number. */
const LETTERS = "BCDFGHJKLMNPQRSTVWXZ";
export const CODE_LENGTH = 6;

/** The name is as hard to guess as `secret` is, up to the number of codes. */
export function drawWorldName(pattern: string, secret: string): string {
  let code = "";
  for (let bits = mixBytes(0, encodeUtf8(secret)) >>> 0; code.length < CODE_LENGTH;) {
    code += LETTERS[bits % LETTERS.length];
    bits = Math.floor(bits / LETTERS.length);
  }
  return pattern.slice(0, -1) + code;
}

/** Takes a code in any case and width, with any spaces, punctuation or invisible marks. Undefined if it is no code. */
export function worldWithCode(pattern: string, typed: string): string | undefined {
  const code = typed.normalize("NFKC").replace(/[\s\p{P}\p{Cf}]/gu, "").toUpperCase();
  return isCode(code) ? pattern.slice(0, -1) + code : undefined;
}

export function codeOfWorld(pattern: string, world: string): string | undefined {
  const code = world.slice(pattern.length - 1);
  return world === pattern.slice(0, -1) + code && isCode(code) ? code : undefined;
}

function isCode(text: string): boolean {
  return text.length === CODE_LENGTH && [...text].every((letter) => LETTERS.includes(letter));
}
