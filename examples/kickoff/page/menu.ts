import type { WorldRequest } from "sightline";
import { watchWorlds } from "sightline/lobby";
import { game, Queue, Room } from "../game.ts";
import { create, element, setText } from "./dom.ts";

element("#name").value = sessionStorage.getItem("name") ?? localStorage.getItem("name") ?? "";
element("#code").value = new URLSearchParams(location.search).get("code") ?? "";

export function playerName(): string {
  return element("#name").value.trim();
}

/** A token for the user that this name stands for in this browser. */
export async function logIn(): Promise<string> {
  const secret = localStorage.getItem("secret") ?? crypto.getRandomValues(new Uint32Array(8)).join();
  localStorage.setItem("secret", secret);
  const response = await fetch("/api/login", { method: "POST", body: `${secret} ${playerName()}` });
  if (!response.ok) throw new Error(await response.text());
  return await response.text();
}

/** Shows the menu until the player has chosen a way in. */
export function chooseWorld(): Promise<WorldRequest> {
  const { promise, resolve } = Promise.withResolvers<WorldRequest>();
  const choose = (request: () => WorldRequest) => (event: Event): void => {
    event.preventDefault();
    try {
      resolve(request());
    } catch (error) {
      setText("#notice", (error as Error).message);
    }
  };
  const params = () => ({ goals: Number(element("#goals").value) });
  element("#quick").onclick = choose(() => Room.joinOrCreate());
  element("#queue").onclick = choose(() => Queue.join());
  element("#public").onclick = choose(() => Room.create({ params: params() }));
  element("#private").onclick = choose(() => Room.create({ params: params(), private: true }));
  element("#by-code").onsubmit = choose(() => Room.join({ code: element("#code").value }));

  const button = (text: string, request: () => WorldRequest): HTMLElement =>
    Object.assign(create("button", "", text), { onclick: choose(request) });
  // A new list, since the buttons of the last visit's would do nothing.
  const rooms = Object.assign(create("ul", ""), { id: "rooms" });
  element("#rooms").replaceWith(rooms);
  const browser = watchWorlds(location.origin, game, Room, { order: "fullest", auth: logIn }, ({ worlds }) => {
    rooms.replaceChildren(
      ...worlds.filter(({ players }) => players > 0).map(({ name, params, listing: { host, drivers, status } }) =>
        create(
          "li",
          "",
          create("span", "", create("b", "", host), ` ${drivers}/4 · first to ${params.goals} · ${status}`),
          ...drivers < 4 ? [button("Join", () => Room.join({ name }))] : [],
          button("Watch", () => Room.join({ name, joinParams: { place: "stands" } })),
        )
      ),
    );
  }).catch((error) => setText("#notice", error.message));

  element("#menu").hidden = false;
  return promise.finally(() => {
    element("#menu").hidden = true;
    for (const storage of [sessionStorage, localStorage]) storage.setItem("name", playerName());
    browser.then((watch) => watch?.close());
  });
}
