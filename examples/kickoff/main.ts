import { CloseCode, connect, type ConnectOptions, gamepad, keyboardAndPointer, touch } from "sightline/client";
import { game } from "./game.ts";
import { element, setText } from "./page/dom.ts";
import { startHud } from "./page/hud.ts";
import { chooseWorld, logIn, playerName } from "./page/menu.ts";
import { Scene } from "./page/scene.ts";
import { playSounds } from "./page/sounds.ts";

const canvas = element<HTMLCanvasElement>("canvas"), scene = new Scene(canvas);

/** Plays until the player leaves, or the connection ends. */
async function play(options: ConnectOptions): Promise<void> {
  setText("#notice", "Connecting…");
  // Two ticks of delay are too few to feel, and make each correction much smaller.
  const client = await connect(location.origin, game, {
    ...options,
    name: playerName(),
    auth: logIn,
    inputDelayTicks: 2,
  });
  setText("#notice", "");
  onpagehide = () => sessionStorage.setItem("resume", client.resumeToken);

  client.input.use(keyboardAndPointer(canvas, ({ axis, down }) => ({
    throttle: axis(["KeyS", "ArrowDown"], ["KeyW", "ArrowUp"]),
    steer: axis(["KeyA", "ArrowLeft"], ["KeyD", "ArrowRight"]),
    boost: down("ShiftLeft", "ShiftRight"),
    jump: down("Space"),
  })));
  client.input.use(gamepad(({ left, down }) => ({
    throttle: Number(down(7)) - Number(down(6)),
    steer: left.x,
    boost: down(1),
    jump: down(0),
  })));
  client.input.use(touch(canvas, ({ left, right }) => ({
    throttle: left.down ? (left.y > 0.5 ? -1 : 1) : 0,
    steer: left.x,
    boost: right.down,
    jump: right.y < -0.5,
  })));
  playSounds(client);

  const drawHud = startHud(client);
  let request = requestAnimationFrame(function frame(nowMs) {
    request = requestAnimationFrame(frame);
    client.update();
    scene.draw(client, nowMs);
    drawHud();
  });
  element("#hud").hidden = false;
  // To look around from the browser's console.
  Object.assign(globalThis, { client, game });

  const { code, reason } = await client.closed;
  cancelAnimationFrame(request);
  scene.draw(undefined, performance.now());
  element("#hud").hidden = true;
  onpagehide = null;
  setText("#notice", code === CloseCode.Goodbye ? "" : `Disconnected: ${reason}`);
}

// A reload comes back to the same car.
let resume = sessionStorage.getItem("resume");
sessionStorage.removeItem("resume");
for (;; resume = null) {
  await play(resume ? { resume } : { world: await chooseWorld() }).catch((error) => setText("#notice", error.message));
}
