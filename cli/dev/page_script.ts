// What `dev` adds to a page. It is served with its types stripped, and imports nothing.

interface RunState {
  /** Another means that the game has been started again. */
  readonly run: string;
  readonly problems: readonly string[];
}

const POLL_MS = 400;
const MOST_PROBLEMS = 10;

const ownRun = new URL((document.currentScript as HTMLScriptElement).src).searchParams.get("run");
const shown = new Set<string>();
let overlay: HTMLElement | undefined;

/** Styles are set from here, since the page's own policy may forbid any other. */
function make(tag: string, text: string, style: string): HTMLElement {
  const element = document.createElement(tag);
  [element.textContent, element.style.cssText] = [text, style];
  return element;
}

function show(text: string): void {
  if (shown.has(text) || shown.size === MOST_PROBLEMS) return;
  shown.add(text);
  if (!overlay?.isConnected) {
    overlay = make(
      "div",
      "",
      "position: fixed; inset: auto 0 0; z-index: 2147483647; max-height: 50vh; overflow: auto; padding: 12px 16px; " +
        "background: #1b1216; color: #fdd; border-top: 3px solid #f66; font: 13px system-ui; text-align: left",
    );
    [overlay.id, overlay.role] = ["sightline-problems", "alert"];
    const close = overlay.appendChild(make("button", "Close", "float: right"));
    close.onclick = () => overlay!.remove();
    // Beside the body, which a page may empty on each frame.
    document.documentElement.append(overlay);
  }
  overlay.append(make("pre", text, "margin: 0 0 8px; white-space: pre-wrap; overflow-wrap: anywhere"));
}

function showThrown(thrown: unknown): void {
  const [text, stack = ""] = [String(thrown), (thrown as Error | undefined)?.stack];
  show(
    `In the page, ${
      stack.startsWith(text) ? stack : `${text}\n${stack}`
    }\nThe browser's console has the file and line.`,
  );
}

addEventListener("error", ({ error, message }) => showThrown(error ?? message));
addEventListener("unhandledrejection", ({ reason }) => showThrown(reason));
setInterval(async () => {
  const state: RunState | undefined = await fetch("/__dev/run").then((response) => response.json()).catch(() => {});
  if (state && state.run !== ownRun) location.reload();
  else state?.problems.forEach(show);
}, POLL_MS);
