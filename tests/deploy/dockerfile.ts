import { ROOT } from "../support/processes.ts";

export function stage(name: string) {
  const stages = Deno.readTextFileSync(`${ROOT}Dockerfile`).split(/^FROM /m);
  return stages.find((text) => text.match(/ AS (\w+)/)?.[1] === name)!;
}

export function entrypoint(stage: string): string[] {
  return JSON.parse(stage.match(/^ENTRYPOINT (.*)/m)![1]);
}
