import assert from "node:assert/strict";
import { AlwaysVisible, component, defineGame, message, t, worldKind } from "sightline";
import { defineServer, defineWorld, playReplay } from "sightline/server";
import { startHarness } from "sightline/testing";
import { concatenate } from "../../base/arrays.ts";
import { Fleet } from "./fleet.ts";

// A town, and duels with params. Each test adds what it needs.

export const Duel = worldKind("duel.*", {
  params: { map: t.enum(["ice", "sand"]), skill: t.uint16(), title: t.string({ maxBytes: 40 }) },
  joinParams: { team: t.uint8({ max: 3 }), skin: t.string({ maxBytes: 8 }) },
  listing: { round: t.uint8() },
});
export const Label = component("Label", { text: t.string(), friend: t.entity() });
export const Say = message("Say", { text: t.string() });
export const game = defineGame({ name: "duels", components: [Label, AlwaysVisible], messages: [Say] });

export const label = (world, text) => world.spawn(AlwaysVisible(), Label({ text }));
export const labelsOf = (world) => Array.from(world.query(Label), (entity) => world.get(entity, Label).text).sort();

export function duelServer(ofDuel = {}, { worlds = ["main"], ...ofServer }: Record<string, unknown> = {}) {
  return defineServer(game, {
    onJoin: (world, { name }) => label(world, name),
    worlds: [...worlds, defineWorld(Duel, { maxPlayers: 2, ...ofDuel })],
    ...ofServer,
  });
}

export function startDuels(ofDuel = {}, ofServer = {}) {
  return Fleet.start(game, duelServer(ofDuel, ofServer));
}

/** Resolves to the code and the reason with which a join is refused. */
export async function refusalOf(fleet, options) {
  const { code, reason } = await fleet.join(options).then(
    ({ client }) => assert.fail(`it is in ${client.world}`),
    (error) => error,
  );
  return [code, reason];
}

/** A harness that records. `replays` plays all that it has, and resolves to the last world of each name. */
export async function startRecorded(server, options = {}, played = game) {
  const files = [];
  const record = (world) => {
    const parts = [];
    files.push([world, parts]);
    return (bytes) => parts.push(bytes);
  };
  const harness = await startHarness(played, server, { ...options, record });
  async function replays() {
    await harness.tick(2 * played.tickRate);
    const worlds = {}, warnings = [];
    for (const [name, parts] of files) {
      const { world, desync } = await playReplay(server, concatenate(...parts), {
        onWarning: (text) => warnings.push(text),
      });
      assert.deepEqual([name, desync, warnings], [name, undefined, []]);
      worlds[name] = world;
    }
    return worlds;
  }
  return { harness, replays };
}
