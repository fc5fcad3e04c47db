import assert from "node:assert/strict";
import { test } from "node:test";
import { GatewayEntryWriter, openEntry } from "../../proto/bus_entry.ts";
import { CloseCode } from "../../proto/close_code.ts";
import { gatewayStream } from "../../shared/service/bus/bus.ts";
import { cavesServer, game } from "../support/caves.ts";
import { Fleet } from "../support/fleet.ts";

test("once a gateway knows of a world's next sim, nothing that the last one sent reaches a client", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 2, 1);
  const { client, news } = await fleet.join();
  await fleet.wait(1.2);
  const [[old], startMs] = [fleet.holdersOf("main"), fleet.clock.now()];
  // Two seconds of its entries are spread over ten, so the gateway never misses it.
  fleet.delaysOf = (_, entry) => [openEntry(entry).writerId === old.id ? 1 + 4 * (fleet.clock.now() - startMs) : 1];
  await fleet.wait(2);
  old.kill();
  await fleet.wait(3);
  assert.deepEqual(news, []);
  await fleet.join();
  let staleTicks = 0;
  client.onTick(() => staleTicks += Number(news.length === 0));
  await fleet.wait(1);
  assert.deepEqual([news, staleTicks], [["rewound"], 0]);
});

test("a welcome from an epoch that is over is not passed on", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  const held: [string, Uint8Array][] = [];
  fleet.delaysOf = (stream, entry) => stream.startsWith("gateway") ? (held.push([stream, entry]), []) : [1];
  const { wire, connecting } = fleet.dial();
  await fleet.waitFor(() => held.length > 0);
  const { epoch } = fleet.hostOf();
  fleet.hub.registry.forgetAll();
  await fleet.waitFor(() => fleet.hostOf().epoch > epoch);
  await fleet.wait(0.3);
  fleet.hub.publish(...held[0]);
  await fleet.wait(0.1);
  assert.ok(!wire.carried('"welcome"'));
  fleet.delaysOf = () => [1];
  await fleet.until(connecting);
  assert.ok(wire.carried('"welcome"'));
});

test("no sim but a client's own may speak to it", async () => {
  const fleet = await Fleet.start(game, cavesServer(), 1, 1);
  const { client } = await fleet.join();
  const closeAs = async (simId: string, sequence: number) => {
    const writer = new GatewayEntryWriter(simId);
    writer.close(1, CloseCode.Kicked, "out");
    fleet.hub.publish(gatewayStream(fleet.gateways[0].id), writer.finish(sequence));
    await fleet.wait(0.1);
    return client.status;
  };
  assert.deepEqual([await closeAs("another", 1), await closeAs(fleet.sims[0].id, 1e6)], ["connected", "closed"]);
});
