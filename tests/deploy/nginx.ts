import { freePort } from "../../cli/private_redis.ts";
import { temporaryFolder } from "../support/deno_tool.ts";
import { needNginx } from "../support/needs.ts";
import { eventually, Program, ROOT } from "../support/processes.ts";
import { entrypoint, stage } from "./dockerfile.ts";
import { startNameServer } from "./name_server.ts";

const nginxProgram = needNginx();
/** Each gateway needs a loopback address of its own, and only Linux has more than one from the start. */
export const skipNginx = nginxProgram.skip || Deno.build.os !== "linux";

export interface NginxOptions {
  /** The addresses may change while it runs. */
  readonly gateways: { readonly addresses: string[]; readonly port: number };
  readonly sims?: NginxOptions["gateways"];
  readonly port?: number;
  readonly page?: string;
  readonly environment?: Record<string, string>;
  /** The soft limit that it starts with. */
  readonly openFiles?: number;
}

/** Runs the web image's entry point and files on loopback, with one worker. Resolves to its URL once it serves. */
export async function startNginx(resources: AsyncDisposableStack, options: NginxOptions) {
  const { gateways, sims, port = freePort(), environment, openFiles = 1024 } = options;
  const folder = await temporaryFolder(resources);
  await Deno.chmod(folder, 0o755);
  const dnsPort = await startNameServer(resources, (name) => ({ gateways, sims })[name]?.addresses ?? []);
  Deno.writeTextFileSync(`${folder}/resolv.conf`, `# A comment\nnameserver 127.0.0.1:${dnsPort}\noptions ndots:0\n`);
  const localize = (text: string) =>
    text.replace(/\/tmp\/|\/etc\/(?=resolv)|\/etc\/nginx\/(?!mime)/g, `${folder}/`)
      .replace("/srv/page", options.page ?? `${folder}/page`)
      .replace("listen 8080", `listen 127.0.0.1:${port}`)
      .replace("gateways:8080", `gateways:${gateways.port}`)
      .replace("sims:8081", `sims:${sims?.port ?? 1}`)
      .replace("worker_processes auto", "worker_processes 1");
  for (const [, source, target] of stage("web").matchAll(/^COPY (deploy\S+) (\S+)$/gm)) {
    Deno.writeTextFileSync(localize(target), localize(Deno.readTextFileSync(ROOT + source)));
  }
  const command = entrypoint(stage("web")).map((word) => word === "nginx" ? nginxProgram.path : localize(word));
  const limited = ["-c", `ulimit -S -n ${openFiles} && exec "$@"`, "sh", ...command, "-p", ".", "-c", "nginx.conf"];
  const nginx = resources.use(new Program("sh", limited, environment, folder));
  const url = `http://127.0.0.1:${port}/`;
  await eventually("nginx serves", () => {
    if (nginx.stderr.includes("[emerg]")) throw new Error(nginx.stderr);
    return fetch(url, { method: "HEAD" }).catch(() => undefined);
  });
  return url;
}
