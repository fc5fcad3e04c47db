import { gamepad, keyboardAndPointer, NetworkConditioner, touch, WebTransportAdapter } from "sightline/client";
import { connectPage } from "sightline/page";
import { game } from "./game.ts";
import { element, showChat, showName, showPanel, showStatus } from "./hud.ts";
import { Scene } from "./scene.ts";
import { tapDetector } from "./tap.ts";

// A real game would pass location.origin itself. This one lets you make the network worse.
const network = new NetworkConditioner(new WebTransportAdapter(location.origin));
const name = new URLSearchParams(location.search).get("name") ?? "";
const client = await connectPage(network, game, { name });
const canvas = element<HTMLCanvasElement>("canvas");
const scene = new Scene(canvas, client);

// The player is always in the middle of the canvas.
client.input.use(keyboardAndPointer(canvas, ({ axis, down, pointer }) => ({
  move: {
    x: axis(["KeyA", "ArrowLeft"], ["KeyD", "ArrowRight"]),
    y: axis(["KeyW", "ArrowUp"], ["KeyS", "ArrowDown"]),
  },
  aim: pointer && Math.atan2(pointer.x - canvas.clientWidth / 2, pointer.y - canvas.clientHeight / 2),
  rail: down("Mouse0"),
  rocket: down("Mouse2", "Space"),
})));
client.input.use(gamepad(({ left, right, down }) => ({
  move: left,
  aim: right.x || right.y ? Math.atan2(right.x, right.y) : undefined,
  rail: down(7),
  rocket: down(6),
})));
const wasTapped = tapDetector();
client.input.use(touch(canvas, ({ left, right }) => ({
  move: left,
  aim: right.x || right.y ? Math.atan2(right.x, right.y) : undefined,
  rail: Math.hypot(right.x, right.y) > 0.9,
  rocket: wasTapped(right),
})));
canvas.oncontextmenu = (event) => event.preventDefault();

showPanel(client, network, scene);
showName(client, name);
showChat(client);
showStatus(client);
requestAnimationFrame(function frame(nowMs) {
  client.update();
  scene.draw(nowMs);
  requestAnimationFrame(frame);
});

// To look around from the browser's console.
Object.assign(globalThis, { client, game });
