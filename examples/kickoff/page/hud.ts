import type { Entity, Frozen, ValuesOf } from "sightline";
import type { Client } from "sightline/client";
import { Car, Career, Driver, FULL_BOOST, Match, TICK_RATE } from "../components.ts";
import { type game, Queue, Ready, Room, Sit } from "../game.ts";
import { TEAMS } from "../pitch.ts";
import { create, element, setText } from "./dom.ts";

export type KickoffClient = Client<typeof game.input.fields>;
type MatchValues = Frozen<ValuesOf<typeof Match.fields>>;

const TEAM_NAMES = { blue: "Blue", orange: "Orange" };

/** Returns what to call on each frame. */
export function startHud(client: KickoffClient): () => void {
  const { view } = client;
  const act = (selector: string, action: () => unknown): void => {
    element(selector).onclick = () => {
      // Or the space bar would press it again, and not jump.
      element(selector).blur();
      action();
    };
  };
  const isReady = (): boolean => client.entity !== undefined && view.get(client.entity, Driver).isReady;
  act("#ready", () => client.send(Ready, { isReady: !isReady() }));
  act("#leave", () => client.close());
  for (const place of [...TEAMS, "stands"] as const) act(`#${place} button`, () => client.send(Sit, { place }));

  let shownRoster = "";
  return () => {
    const matchEntity = view.query(Match).first(), match = matchEntity && view.get(matchEntity, Match);
    const car = client.entity && view.tryGet(client.entity, Car);
    element("#lineup").hidden = !match || match.phase === "play" || match.phase === "goal";
    element("#board").hidden = !match;
    element("#ready").hidden = element("#boost").hidden = !car;
    setText("#banner", bannerOf(client, match || undefined));
    if (!match) return;
    for (const team of TEAMS) setText(`#board .${team}`, `${match.score[team]}`);
    const [minutes, seconds] = [Math.floor(match.secondsLeft / 60), `${match.secondsLeft % 60}`.padStart(2, "0")];
    setText("#clock", match.secondsLeft === 0 && match.phase === "play" ? "Next goal wins" : `${minutes}:${seconds}`);
    setText("#ready", isReady() ? "Not ready" : match.phase === "over" ? "Rematch" : "Ready");
    setText("#room-code", Room.codeOf(client.world) ?? "");
    setText("#room-goals", `${Room.paramsOf(client).goals}`);
    if (car) element<HTMLMeterElement>("#boost").value = car.boost / FULL_BOOST;

    const rows = Array.from(view.query(Driver), (entity) => rowOf(client, entity));
    if (shownRoster === (shownRoster = JSON.stringify(rows))) return;
    for (const place of [...TEAMS, "stands"]) {
      const items = rows.filter((row) => row.place === place)
        .map(({ name, note, isOwn }) =>
          create("li", isOwn ? "own" : "", create("bdi", "", name), create("small", "", note))
        );
      element(`#${place} ul`).replaceChildren(...items);
    }
  };
}

function rowOf({ view, entity: own }: KickoffClient, entity: Entity) {
  const { name, isBot, isReady } = view.get(entity, Driver), wins = view.tryGet(entity, Career)?.wins ?? 0;
  const place = view.tryGet(entity, Car)?.team ?? "stands";
  const note = isBot
    ? "bot"
    : `${wins} ${wins === 1 ? "win" : "wins"}${isReady && place !== "stands" ? " · ready" : ""}`;
  return { name, note, place, isOwn: entity === own };
}

function bannerOf(client: KickoffClient, match: MatchValues | undefined): string {
  if (client.status === "reconnecting") return "Reconnecting…";
  if (Queue.has(client.world)) return `Finding a match: ${client.view.query(Driver).size} of 4`;
  if (match?.phase === "goal") return `${TEAM_NAMES[match.lastScorer]} scores!`;
  if (match?.phase === "over") return `${match.score.blue > match.score.orange ? "Blue" : "Orange"} wins`;
  if (match?.phase !== "play") return "";
  // The cars are drawn at the input's time, which is ahead of the view's.
  const seconds = Math.ceil((match.kickoffTick - client.input.frame) / TICK_RATE);
  return seconds > 0 ? `${seconds}` : seconds === 0 ? "Go!" : "";
}
