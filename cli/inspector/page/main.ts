import type { GridReport, Question, SimReport, WorldReport } from "../../../sim/inspector/reports.ts";
import { ask, keepToken, NeedsToken } from "./api.ts";
import { WorldMap } from "./map.ts";
import { fill, setText } from "./tables.ts";
import { showTree } from "./tree.ts";

const POLL_MS = 200;
/** A world whose tick has not changed for this long is said to stand still. */
const STILL_MS = 1500;
const NO_ENTITY = "Choose one in the list, or on the map.";

const byId = (id: string): HTMLElement => document.getElementById(id)!;
const [form, entityNote, search] = [
  document.querySelector("form")!,
  byId("entity-note"),
  byId("search") as HTMLInputElement,
];
const map = new WorldMap(document.querySelector("canvas")!, {
  pickEntity: (entity) => choose({ ...chosen, entity }),
  pickRegion: (world) => choose({ world }),
});
let chosen: Question = { world: "" };
/** Of the chosen world: its latest report, and when its tick last changed. */
let latest: { readonly epoch: number; readonly tick: number; readonly atMs: number } | undefined;

form.onsubmit = (event) => {
  event.preventDefault();
  try {
    keepToken(form.querySelector("input")!.value.trim());
    form.hidden = true;
  } catch (error) {
    showFault(error as Error);
  }
};

function choose(question: Question): void {
  if (question.world !== chosen.world) latest = undefined;
  if (question.entity === undefined) setText(entityNote, NO_ENTITY);
  chosen = question;
}

function showStatus(text: string, isStale: boolean): void {
  const age = isStale && latest
    ? ` What you see is ${Math.round((performance.now() - latest.atMs) / 1000)} s old.`
    : "";
  setText(byId("status"), text + age);
  document.body.classList.toggle("stale", isStale);
}

function showFault(error: Error): void {
  showStatus(error.message, true);
  if (!(error instanceof NeedsToken)) return;
  form.hidden = false;
  form.querySelector("input")!.select();
}

function showWorlds(sims: readonly SimReport[]): void {
  const rows = sims.flatMap(({ id, version, worlds, listings }) => {
    const seats = new Map(
      listings.map(({ name, players, maxPlayers, state }) => [name, `${players}/${maxPlayers} ${state}`]),
    );
    return (worlds.length > 0 ? worlds : [""]).map((world) => ({
      cells: [world || "(none)", id, version, seats.get(world) ?? ""],
      style: world === chosen.world ? "chosen" : "",
      choose: () => choose({ world }),
    }));
  });
  fill("worlds", [{ cells: ["World", "Sim", "Version", "Seats"], style: "head" }, ...rows]);
}

function showEntities({ found, foundCount, components }: WorldReport): void {
  fill("entities", [
    ...found.map(([entity, label]) => ({
      cells: [entity, label],
      style: entity === chosen.entity ? "chosen" : "",
      choose: () => choose({ ...chosen, entity }),
    })),
    ...foundCount > found.length ? [{ cells: ["", `and ${foundCount - found.length} more`], style: "head" }] : [],
    ...foundCount === 0 ? [{ cells: ["", "No entity matches."], style: "head" }] : [],
  ]);
  if (components) setText(entityNote, `Entity ${chosen.entity}`);
  else if (chosen.entity !== undefined) setText(entityNote, `Entity ${chosen.entity} has gone.`);
  showTree(
    byId("entity"),
    Object.fromEntries(Object.entries(components ?? {}).map(([name, text]) => [name, parse(text)])),
  );
}

/** A very large component is cut short, and then is shown as text. */
function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return `${text}…`;
  }
}

function showWorld(report: WorldReport): void {
  map.show(report, chosen);
  fill("listing", Object.entries(report.listing).map((cells) => ({ cells })));
  fill("groups", [
    ...report.groups.map(({ players, state }) => ({ cells: [players.join(", "), state] })),
    ...report.keptSeats > 0 ? [{ cells: [`${report.keptSeats} seats`, "kept for players on their way"] }] : [],
  ]);
  fill("players", [
    { cells: ["Player", "Sees", "Round trip", "Late", "Resyncs"], style: "head" },
    ...report.players.map(({ id, name, connected, entity, seenCount, roundTripMs, lateInputs, resyncs }) => ({
      cells: [`${id} ${name}`, seenCount, connected ? `${roundTripMs} ms` : "away", lateInputs, resyncs],
      style: id === chosen.player ? "chosen" : "",
      choose: () => choose({ ...chosen, player: id === chosen.player ? undefined : id, entity }),
    })),
  ]);
  showEntities(report);
  const largestFirst = (figures: [string, number][]): [string, number][] => figures.sort((a, b) => b[1] - a[1]);
  fill(
    "systems",
    largestFirst(Object.entries(report.systemMs)).map(([name, ms]) => ({ cells: [name, ms.toFixed(3)] })),
  );
  const fields = Map.groupBy(largestFirst(Object.entries(report.bytesPerSecond)), ([path]) => path.split(".")[0]);
  const totals = largestFirst(
    Array.from(fields, ([name, parts]) => [name, parts.reduce((sum, [, bytes]) => sum + bytes, 0)]),
  );
  fill(
    "bytes",
    totals.flatMap(([name, total]) => [
      { cells: [name, Math.round(total)] },
      ...fields.get(name)!.filter(([path]) => path !== name)
        .map(([path, bytes]) => ({ cells: [path.slice(name.length + 1), Math.round(bytes)], style: "part" })),
    ]),
  );
}

async function refresh(): Promise<void> {
  const sims = await ask<SimReport[]>("sims"), worlds = sims.flatMap(({ worlds }) => worlds);
  if (worlds.length > 0 && !worlds.includes(chosen.world)) choose({ world: worlds[0] });
  showWorlds(sims.sort((a, b) => a.id.localeCompare(b.id)));
  if (worlds.length === 0) return showStatus("No world is running.", true);
  const question = chosen, { world, player = "", entity = "" } = question;
  const query = new URLSearchParams({ player: `${player}`, entity: `${entity}`, search: search.value });
  const report = await ask<WorldReport | null>(`worlds/${world}?${query}`);
  if (question !== chosen) return;
  if (report === null) return showStatus(`No sim answers for ${world}. Its sim may be hanging.`, true);
  const { epoch, tick, entityCount, ghostCount } = report,
    hasRestarted = latest !== undefined && latest.epoch !== epoch;
  if (hasRestarted || tick !== latest?.tick) latest = { epoch, tick, atMs: performance.now() };
  if (hasRestarted && entity !== "") {
    choose({ world });
    return setText(entityNote, `The world has started again, so entity ${entity} is no longer chosen.`);
  }
  showWorld(report);
  if (performance.now() - latest.atMs > STILL_MS) showStatus(`The world stands still at tick ${tick}.`, true);
  else showStatus(`Tick ${tick}, ${entityCount} entities${ghostCount > 0 ? ` and ${ghostCount} ghosts` : ""}`, false);
}

/** By itself, since it asks every region, and waits for any that is down. */
async function refreshGrid(): Promise<void> {
  const { world } = chosen, grid = world ? await ask<GridReport | null>(`grids/${world}`) : null;
  if (world === chosen.world) map.grid = grid ?? undefined;
}

async function poll(periodMs: number, action: () => Promise<unknown>): Promise<never> {
  for (;;) {
    if (!document.hidden && form.hidden) await action();
    await new Promise((resolve) => setTimeout(resolve, periodMs));
  }
}

void poll(POLL_MS, () => refresh().catch(showFault));
// The other poll reports any fault.
void poll(5 * POLL_MS, () => refreshGrid().catch(() => {}));
