import { type Cancel, every, systemClock } from "../../shared/clock.ts";

const CHECK_MS = 250;
/** A client that has had no tick for this many checks is waiting, as for another sim to take its world. */
const QUIET_CHECKS = 6;

/** Set from here, since a page's policy may forbid any other way. */
const STYLE = `position: fixed; top: 12px; left: 50%; translate: -50%; z-index: 1000; width: max-content;
  max-width: 80vw; padding: 8px 16px; border-radius: 8px; background: #222e; color: #fff; font: 15px system-ui`;

/** A line over the page, that is there only while something is wrong with the connection. */
export class StatusNotice {
  readonly #element = document.createElement("div");
  #stopChecking: Cancel | undefined;

  constructor(signal: AbortSignal | undefined) {
    const element = this.#element;
    [element.id, element.role, element.style.cssText] = ["sightline-notice", "status", STYLE];
    document.getElementById(element.id)?.remove();
    if (signal?.aborted) return;
    signal?.addEventListener("abort", () => element.remove());
    // Beside the body, which a page may empty on each frame.
    document.documentElement.append(element);
    this.#show("Connecting…");
  }

  follow(client: { readonly status: string; readonly stats: { readonly ticks: number } }): void {
    let [lastTicks, quietChecks] = [0, 0];
    this.#show("");
    this.#stopChecking = every(systemClock, CHECK_MS, () => {
      const { status, stats: { ticks } } = client;
      [lastTicks, quietChecks] = [ticks, ticks === lastTicks ? quietChecks + 1 : 0];
      this.#show(
        status === "reconnecting" ? "Reconnecting…" : quietChecks >= QUIET_CHECKS ? "Waiting for the server…" : "",
      );
    });
  }

  /** With no text, it goes. Otherwise it stays, and offers to reload. */
  end(text: string): void {
    this.#stopChecking?.();
    if (text === "") return this.#element.remove();
    this.#show(`${text}. `);
    const button = this.#element.appendChild(document.createElement("button"));
    [button.textContent, button.onclick] = ["Try again", () => location.reload()];
  }

  #show(text: string): void {
    if (this.#element.textContent !== text) this.#element.textContent = text;
    this.#element.style.visibility = text === "" ? "hidden" : "visible";
  }
}
