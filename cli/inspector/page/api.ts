const TOKEN_KEY = "inspector";
/** Longer than one sim waits for another. */
const ANSWER_LIMIT_MS = 3000;

/** Its message is for the user to read. */
export class NeedsToken extends Error {}

/** Throws a `NeedsToken` for one that no header could carry. */
export function keepToken(token: string): void {
  const [odd] = token.match(/[^ -~]/u) ?? [];
  if (odd) throw new NeedsToken(`A token cannot have ${odd} in it. Was it pasted with its quotes?`);
  sessionStorage.setItem(TOKEN_KEY, token);
}

/** Rejects with the reason in plain words. */
export async function ask<Answer>(path: string): Promise<Answer> {
  const token = sessionStorage.getItem(TOKEN_KEY) ?? "";
  const options = { headers: { Authorization: `Bearer ${token}` }, signal: AbortSignal.timeout(ANSWER_LIMIT_MS) };
  const [status, text] = await fetch(`/inspector/api/${path}`, options)
    .then(async (response) => [response.status, await response.text()] as const)
    .catch(({ name }) => {
      throw new Error(
        name === "TimeoutError"
          ? "The sim does not answer. One of its systems may be hanging."
          : "The sim cannot be reached. It may have stopped.",
      );
    });
  if (status === 401) throw new NeedsToken(token ? "That token is wrong." : "Enter the sim's INSPECTOR_TOKEN.");
  if (status !== 200) throw new Error(`The sim could not answer: ${text.trim()}.`);
  return JSON.parse(text);
}
