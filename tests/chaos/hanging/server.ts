import { system } from "sightline";
import { Players } from "sightline/server";
import { cavesServer } from "../../support/caves.ts";

/** A player called "hang" stops the sim for good, two seconds in, by when it is in a checkpoint. */
const spin = system("spin", (world) => {
  const isWanted = world.resource(Players).values().some(({ name }) => name === "hang");
  if (isWanted && world.tick > 60) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120_000);
});

export default cavesServer({ systems: [spin] });
