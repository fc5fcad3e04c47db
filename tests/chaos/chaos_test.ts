import assert from "node:assert/strict";
import { test } from "node:test";
import { needPostgres, needRedis } from "../support/needs.ts";
import { COMPOUND_FAULTS, runCompoundFault } from "./compound.ts";
import { runEconomy } from "./economy.ts";
import { FAULTS, runFault } from "./faults.ts";
import { runRegions } from "./regions.ts";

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

test("with real processes, traders lose nothing when Redis goes back, Postgres crashes and sims are killed", {
  skip: skip || needPostgres().skip,
}, async () => {
  const options = { users: 8, rounds: 1, only: /Redis goes back|the store is away/ };
  const { figures, breaches } = await runEconomy(path, needPostgres().path, options);
  assert.deepEqual([breaches, figures.faults, figures.trades > 0], [[], 2, true]);
});

test(
  "with real processes and a Cluster, a sim is killed under clients who cross, and nothing is lost",
  { skip },
  async () => {
    const { figures, breaches } = await runRegions(path, { clients: 8, kills: 1, cluster: true });
    assert.deepEqual([breaches, figures.clientCrossings > 8], [[], true]);
  },
);
