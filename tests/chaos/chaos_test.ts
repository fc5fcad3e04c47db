import { test } from "node:test";
import { needRedis } from "../support/needs.ts";
import { FAULTS, runFault } from "./faults.ts";

const { path, skip } = needRedis();

for (const name of Object.keys(FAULTS)) {
  test(`${name}: with real processes, every client plays on as the same player`, { skip }, async () => {
    await runFault(name, path, 4);
  });
}
