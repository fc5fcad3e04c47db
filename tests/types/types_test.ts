import { test } from "node:test";
import { runDeno } from "../support/deno_tool.ts";

test("a wrong field name or value does not compile, and a right one has the type that it should", async () => {
  await runDeno("check", "tests/types/api.ts", "tests/types/lobby.ts");
});
