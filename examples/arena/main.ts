import { connect } from "sightline/client";
import { game } from "./game.ts";
import { Scene } from "./scene.ts";

const status = document.querySelector("#status")!;

try {
  const name = new URLSearchParams(location.search).get("name") ?? "";
  const client = await connect(location.origin, game, { name });

  const held = new Set<string>();
  const steer = (): void => {
    const axis = (...codes: string[]): number => Number(codes.some((code) => held.has(code)));
    client.input.set({
      moveX: axis("KeyD", "ArrowRight") - axis("KeyA", "ArrowLeft"),
      moveZ: axis("KeyS", "ArrowDown") - axis("KeyW", "ArrowUp"),
    });
  };
  addEventListener("keydown", ({ code }) => held.add(code));
  addEventListener("keyup", ({ code }) => held.delete(code));
  addEventListener("blur", () => held.clear());
  for (const type of ["keydown", "keyup", "blur"]) addEventListener(type, steer);

  const scene = new Scene(document.querySelector("canvas")!, client);
  let entered = 0;
  let left = 0;
  client.onEnter(() => entered++);
  client.onLeave(() => left++);

  let countedBytes = client.stats.bytesReceived;
  let kilobytesPerSecond = "…";
  client.onTick((tick) => {
    if (tick % game.tickRate === 0) {
      kilobytesPerSecond = ((client.stats.bytesReceived - countedBytes) / 1000).toFixed(1);
      countedBytes = client.stats.bytesReceived;
    }
    status.textContent = `${entered - left} in view · ${entered} entered · ${left} left · ${kilobytesPerSecond} kB/s`;
  });

  requestAnimationFrame(function frame(nowMs) {
    scene.draw(nowMs);
    requestAnimationFrame(frame);
  });
  status.textContent = `Disconnected: ${(await client.closed).reason}. Reload to join again.`;
} catch (error) {
  status.textContent = (error as Error).message;
}
