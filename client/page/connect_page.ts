import { CloseCode } from "../../proto/close_code.ts";
import type { Fields } from "../../proto/fields/field.ts";
import type { Game } from "../../shared/game.ts";
import type { Client } from "../client.ts";
import { connect, type ConnectOptions, type GatewayAddress } from "../connect.ts";
import { StatusNotice } from "./status_notice.ts";
import { keepAcrossReload } from "./tab_storage.ts";

/** What `connectPage` takes. */
export interface PageOptions extends Omit<ConnectOptions, "resume"> {
  /** Whether the page says when it is connecting, reconnecting or disconnected. Default true. */
  readonly notice?: boolean;
}

/**
 * `connect`, for a web page. It shows the state of the connection in a notice, and after a reload it is the same player
 * again, if it is given the same `name` and `world`. A duplicated tab is a new player.
 */
export async function connectPage<Input extends Fields>(
  gateway: GatewayAddress,
  game: Game<Input>,
  { notice: hasNotice = true, ...options }: PageOptions = {},
): Promise<Client<Input>> {
  const notice = hasNotice ? new StatusNotice(options.signal) : undefined;
  let client: Client<Input> | undefined;
  const key = `sightline ${JSON.stringify([game.name, options.name, options.world])}`;
  const token = keepAcrossReload(key, () => client?.resumeToken);
  try {
    client = await connect(gateway, game, { ...options, resume: token.kept });
  } catch (error) {
    if (!options.signal?.aborted) notice?.end((error as Error).message);
    throw error;
  }
  notice?.follow(client);
  client.closed.then(({ code, reason }) => {
    // After any other end, the player may still be there to come back to.
    if (code === CloseCode.Goodbye) token.forget();
    notice?.end(code === CloseCode.Goodbye ? "" : `Disconnected: ${reason}`);
  });
  return client;
}
