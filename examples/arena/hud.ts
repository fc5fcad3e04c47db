// The page around the canvas. Names and chat come from other players, so they are only ever set as text.
import { Nameplate, NetworkId } from "sightline";
import type { Client, NetworkConditioner } from "sightline/client";
import { Chat, Down, Fighter, type game, RELOAD_TICKS, Say, Scoreboard, Tally, Weapons } from "./game.ts";
import type { Scene } from "./scene.ts";

export type ArenaClient = Client<typeof game.input.fields>;

const CHAT_LINES = 7;
const SMALL_SCREEN = "(max-width: 800px), (max-height: 500px)";

export function element<Kind extends HTMLElement = HTMLInputElement>(selector: string): Kind {
  return document.querySelector(selector)!;
}

function create(tag: string, ...children: (string | Node)[]): HTMLElement {
  const created = document.createElement(tag);
  created.append(...children);
  return created;
}

export function showPanel(client: ArenaClient, network: NetworkConditioner, scene: Scene): void {
  const apply = (): void => {
    const [roundTripMs, jitterMs, lossPercent, radius] = ["#latency", "#jitter", "#loss", "#radius"].map((id) => {
      element(`${id} + output`).value = element(id).value;
      return element(id).valueAsNumber;
    });
    // Without datagrams, it shows what the same loss does to a WebSocket.
    const transport = element("#datagrams").checked ? undefined : "websocket";
    network.set({ roundTripMs, jitterMs, loss: lossPercent / 100, transport });
    client.requestViewRadius(scene.viewRadius = radius);
    client.prediction = element("#prediction").checked;
    client.interpolation = element("#interpolation").checked;
    scene.outlines = element("#outlines").checked;
  };
  element("#panel").oninput = apply;
  // After a click the keys are the game's again. One who came by Tab keeps the control, and the keys that work it.
  element("#panel").onpointerup = ({ target }) =>
    (target as Element).matches("#name") || setTimeout(() => (document.activeElement as HTMLElement).blur());
  element("#panel").onkeydown = (event) => {
    if (/^(Arrow|Space|Enter|NumpadEnter)/.test(event.code)) event.stopPropagation();
  };
  element<HTMLDetailsElement>("#panel").open = !matchMedia(SMALL_SCREEN).matches;
  apply();

  let before = client.stats;
  const showFigures = (): void => {
    const { stats } = client;
    element("#transport").value = stats.transport === "websocket"
      ? "WebSocket"
      : `WebTransport, ${(100 * stats.loss).toFixed(0)}% lost`;
    element("#bandwidth").value = `${((stats.bytesReceived - before.bytesReceived) / 1000).toFixed(1)} kB/s`;
    element("#round-trip").value = `${client.network.roundTripMs.toFixed(0)} ± ${
      client.network.jitterMs.toFixed(0)
    } ms`;
    element("#corrections").value = `${stats.corrections - before.corrections} /s`;
    element("#late").value = `${stats.lateInputs - before.lateInputs} /s`;
    before = stats;
  };
  setInterval(showFigures, 1000);
}

/** A new name is a new fighter. */
export function showName(client: ArenaClient, name: string): void {
  const box = element("#name");
  box.value = name;
  box.onchange = () =>
    client.close().then(() => location.search = `${new URLSearchParams({ name: box.value.trim() })}`);
}

export function showChat(client: ArenaClient): void {
  const [lines, box] = [element("#lines"), element("#say")];
  client.onMessage(Chat, ({ name, text }) => {
    lines.append(name ? create("li", create("strong", name), " ", text) : create("li", create("em", text)));
    if (lines.children.length > CHAT_LINES) lines.firstElementChild!.remove();
  });
  // What is sent while the connection is down would be lost, if the player came back as a new one.
  const unsent: string[] = [];
  const sendAll = (): void => {
    while (client.status === "connected" && unsent.length > 0) client.send(Say, { text: unsent.shift()! });
    box.placeholder = unsent.length > 0 ? `${unsent.length} waiting to be sent` : "Chat";
  };
  client.onResume(sendAll);
  addEventListener("keydown", ({ key, isComposing, keyCode }) => {
    // That Enter is the input method's. Safari has ended the composition by then, and shows it only in the code.
    if (isComposing || keyCode === 229) return;
    if (key === "Enter" && document.activeElement !== box) return box.focus();
    if (key === "Enter" && unsent.length === CHAT_LINES) return;
    if (key === "Enter" && box.value.trim()) unsent.push(box.value.trim()), sendAll();
    if (key !== "Enter" && key !== "Escape") return;
    box.value = "";
    box.blur();
  });
}

export function showStatus(client: ArenaClient): void {
  const { view } = client;
  client.onTick((tick) => {
    const own = client.entity;
    if (own === undefined) return;
    const { railReadyTick, rocketReadyTick } = view.get(own, Weapons);
    const now = client.predicts(own) ? client.input.frame : tick;
    element<HTMLProgressElement>("#health").value = view.get(own, Fighter).health / 100;
    element<HTMLProgressElement>("#rail").value = 1 - (railReadyTick - now) / RELOAD_TICKS.rail;
    element<HTMLProgressElement>("#rocket").value = 1 - (rocketReadyTick - now) / RELOAD_TICKS.rocket;
    element("#notice").textContent = view.has(own, Down) ? "You are down. Respawning…" : "";
  });
  const showScores = (): void => {
    const board = view.query(Scoreboard).first();
    const rows = board === undefined ? [] : view.get(board, Scoreboard).rows;
    const own = client.entity, ownId = own && view.get(own, NetworkId).id, shown = [...rows];
    // The board has only the best.
    if (own && !rows.some(({ id }) => id === ownId)) {
      shown.push({
        id: ownId!,
        name: view.get(own, Nameplate).text,
        hue: view.get(own, Fighter).hue,
        ...view.read(own, Tally),
      });
    }
    element("#scores").replaceChildren(...shown.map(({ id, name, hue, kills, deaths }) => {
      const row = create("tr", ...[name, kills, deaths].map((cell) => create("td", String(cell))));
      if (id === ownId) row.ariaCurrent = "true";
      row.style.setProperty("--hue", String(hue));
      return row;
    }));
  };
  client.onChange(Scoreboard, showScores);
  client.onChange(Tally, showScores);
  client.onResume(showScores);
  showScores();
}
