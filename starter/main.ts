// The page. It is served as main.js.
import { Nameplate, Transform } from "sightline";
import { keyboardAndPointer, touch } from "sightline/client";
import { connectPage } from "sightline/page";
import { Coin, EDGE, game, Score } from "./game.ts";

const canvas = document.querySelector("canvas")!;
const pen = canvas.getContext("2d")!;
// This shows a notice while the connection is down, and keeps the player across a reload.
const client = await connectPage(location.origin, game);
const { view } = client;

client.input.use(keyboardAndPointer(canvas, ({ axis }) => ({
  x: axis(["KeyA", "ArrowLeft"], ["KeyD", "ArrowRight"]),
  z: axis(["KeyW", "ArrowUp"], ["KeyS", "ArrowDown"]),
})));
client.input.use(touch(canvas, ({ left, right }) => {
  const { x, y } = left.down ? left : right;
  return { x: Math.round(x), z: Math.round(y) };
}));

requestAnimationFrame(function frame() {
  client.update();
  const scale = canvas.width / (2 * EDGE + 4);
  pen.reset();
  pen.translate(canvas.width / 2, canvas.height / 2);
  pen.font = "14px system-ui";
  pen.textAlign = "center";
  for (const entity of view.query(Transform)) {
    const { x, z } = view.get(entity, Transform).position;
    const isCoin = view.has(entity, Coin);
    pen.fillStyle = isCoin ? "gold" : entity === client.entity ? "deepskyblue" : "salmon";
    pen.beginPath();
    pen.arc(x * scale, z * scale, (isCoin ? 0.3 : 0.7) * scale, 0, 2 * Math.PI);
    pen.fill();
    if (!view.has(entity, Score)) continue;
    pen.fillText(`${view.get(entity, Nameplate).text}: ${view.get(entity, Score).coins}`, x * scale, (z - 1) * scale);
  }
  requestAnimationFrame(frame);
});
