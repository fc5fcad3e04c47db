import { test } from "node:test";
import { needRedis } from "../support/needs.ts";
import { COMPOUND_FAULTS, runCompoundFault } from "./compound.ts";
import { FAULTS, runFault } from "./faults.ts";

const { path, skip } = needRedis();

for (const name of Object.keys(FAULTS)) {
  test(`${name}: with real processes, every client plays on as the same player`, { skip }, async () => {
    await runFault(name, path, 4);
  });
}

for (const name of Object.keys(COMPOUND_FAULTS)) {
  test(`${name}: with real processes, the rest go on and nothing is lost in silence`, { skip }, async () => {
    await runCompoundFault(name, path);
  });
}
