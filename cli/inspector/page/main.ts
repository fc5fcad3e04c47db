import type { Question, SimReport, WorldReport } from "../../../sim/inspector/reports.ts";
import { WorldMap } from "./map.ts";

const POLL_MS = 200;

interface Row {
  readonly cells: readonly (string | number)[];
  readonly style?: string;
  readonly choose?: () => void;
}

const form = document.querySelector("form")!;
const status = document.getElementById("status")!;
const map = new WorldMap(document.querySelector("canvas")!, (entity) => chosen = { ...chosen, entity });
let chosen: Question = { world: "" };

form.onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("inspector", form.querySelector("input")!.value.trim());
  form.hidden = true;
};

async function ask<Answer>(path: string): Promise<Answer> {
  const token = sessionStorage.getItem("inspector") ?? "";
  const response = await fetch(`/inspector/api/${path}`, { headers: { Authorization: `Bearer ${token}` } });
  form.hidden = response.status !== 401;
  if (!response.ok) throw new Error(await response.text());
  return await response.json();
}

/** Rows are kept, so that a click or a selection of text outlives a refresh. */
function fill(id: string, rows: readonly Row[]): void {
  const table = document.getElementById(id) as HTMLTableElement;
  while (table.rows.length > rows.length) table.deleteRow(-1);
  rows.forEach(({ cells, style = "", choose }, index) => {
    const row = table.rows[index] ?? table.insertRow();
    row.className = `${style} ${choose ? "choice" : ""}`;
    row.onclick = choose ?? null;
    cells.forEach((text, column) => {
      const cell = row.cells[column] ?? row.insertCell();
      if (cell.textContent !== `${text}`) cell.textContent = `${text}`;
    });
  });
}

function showWorlds(sims: readonly SimReport[]): void {
  const rows = sims.flatMap(({ id, version, worlds, listings }) => {
    const seats = new Map(
      listings.map(({ name, players, maxPlayers, state }) => [name, `${players}/${maxPlayers} ${state}`]),
    );
    return (worlds.length > 0 ? worlds : [""]).map((world) => ({
      cells: [world || "(none)", id, version, seats.get(world) ?? ""],
      style: world === chosen.world ? "chosen" : "",
      choose: () => chosen = { world },
    }));
  });
  fill("worlds", [{ cells: ["World", "Sim", "Version", "Seats"], style: "head" }, ...rows]);
}

function showWorld(report: WorldReport): void {
  status.textContent = `Tick ${report.tick}, ${report.entityCount} entities`;
  map.draw(report, chosen);
  fill("listing", Object.entries(report.listing).map((cells) => ({ cells })));
  fill("groups", [
    ...report.groups.map(({ players, state }) => ({ cells: [players.join(", "), state] })),
    ...report.keptSeats > 0 ? [{ cells: [`${report.keptSeats} seats`, "kept for players on their way"] }] : [],
  ]);
  fill("players", [
    { cells: ["Player", "Sees", "Round trip", "Late", "Resyncs"], style: "head" },
    ...report.players.map(({ id, name, connected, seenCount, roundTripMs, lateInputs, resyncs }) => ({
      cells: [`${id} ${name}`, seenCount, connected ? `${roundTripMs} ms` : "away", lateInputs, resyncs],
      style: id === chosen.player ? "chosen" : "",
      choose: () => chosen = { ...chosen, player: id === chosen.player ? undefined : id },
    })),
  ]);
  fill("entity", Object.entries(report.components ?? { "Click one on the map.": "" }).map((cells) => ({ cells })));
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
  const sims = await ask<SimReport[]>("sims");
  const worlds = sims.flatMap(({ worlds }) => worlds);
  if (!worlds.includes(chosen.world)) chosen = { world: worlds[0] ?? "" };
  showWorlds(sims.sort((a, b) => a.id.localeCompare(b.id)));
  const { world, player = "", entity = "" } = chosen;
  const report = world === ""
    ? null
    : await ask<WorldReport | null>(`worlds/${world}?player=${player}&entity=${entity}`);
  if (report) showWorld(report);
  else status.textContent = world ? `No sim answers for ${world}.` : "No world is running.";
}

for (;;) {
  if (!document.hidden && form.hidden) await refresh().catch((error) => status.textContent = error.message);
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
