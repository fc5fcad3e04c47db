import type { Vec2 } from "sightline";
import { connectPage } from "sightline/page";
import { FrameSyncStrategy } from "sightline/sync";
import { Army, FIELD, General, type Order } from "./components.ts";
import { draw } from "./draw.ts";
import { game } from "./game.ts";

const canvas = document.querySelector("canvas")!;
const joinButton = document.querySelector("button")!;
const show = (id: string, text: string): string => document.getElementById(id)!.textContent = text;

function spotOf({ clientX, clientY }: PointerEvent): Vec2 {
  const { left, top, width } = canvas.getBoundingClientRect();
  const scaled = (pixels: number, most: number): number => Math.min(most, Math.max(0, pixels * FIELD.width / width));
  return { x: scaled(clientX - left, FIELD.width), y: scaled(clientY - top, FIELD.height) };
}

const name = new URLSearchParams(location.search).get("name") ?? "";
const client = await connectPage(location.origin, game, {
  name,
  strategy: new FrameSyncStrategy({ mode: "rollback" }),
});
const { view } = client;
const mode = document.querySelector("select")!;
mode.onchange = () => client.sync.setStrategy(new FrameSyncStrategy({ mode: mode.value as "lockstep" | "rollback" }));

let box: Vec2[] | undefined;
const give = (order: Order): unknown => client.input.controls.orders.length < 4 && client.input.emit("orders", order);
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  box = [spotOf(event), spotOf(event)];
};
canvas.onpointermove = (event) => box &&= [box[0], spotOf(event)];
canvas.onpointerup = (event) => {
  const [from, to] = [box?.[0] ?? spotOf(event), spotOf(event)];
  give({ kind: Math.hypot(to.x - from.x, to.y - from.y) < 2 ? "move" : "select", from, to });
  box = undefined;
};

requestAnimationFrame(function frame() {
  client.update();
  const team = client.entity && view.get(client.entity, General).team;
  draw(canvas, view, team, box);
  for (const entity of view.query(Army)) {
    const army = view.get(entity, Army);
    show(`army${army.team}`, `${army.general || "Bot"}${army.team === team ? " (you)" : ""}: ${army.points}`);
  }
  requestAnimationFrame(frame);
});
let lastBytes = client.stats.bytesReceived;
setInterval(() => {
  const { bytesReceived, rollbacks, mismatches } = client.stats;
  show("figures", `${bytesReceived - lastBytes} bytes a second, ${rollbacks} rollbacks, ${mismatches} desyncs`);
  lastBytes = bytesReceived;
}, 1000);

// To look around from the browser's console.
Object.assign(globalThis, { client, game });
client.onTick(() => {
  const isFree = [...view.query(Army)].some((army) => view.get(army, Army).general === "");
  const watching = isFree ? "A team is free." : "Both teams are taken.";
  show("help", client.entity ? "Drag to select, click to move. Hold the beacons to score." : watching);
  joinButton.hidden = client.entity !== undefined || !isFree;
});
// One who has said goodbye comes back as a new player, and so is given a team.
joinButton.onclick = () => client.close().then(() => location.reload());
