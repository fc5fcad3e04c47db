import assert from "node:assert/strict";
import type { Entity } from "sightline";
import { CloseCode } from "sightline/client";
import { defineServer, playReplay, ReplayError } from "sightline/server";
import {
  createStateSnapshot,
  decodeSnapshot,
  encodeSnapshot,
  SnapshotError,
  updateStateFromSnapshot,
} from "sightline/snapshots";
import { FrameSyncStrategy, StateCompressionStrategy } from "sightline/sync";
import { concatenate } from "../../base/arrays.ts";
import { mixBytes } from "../../base/hash.ts";
import { settingsFrom } from "../../client/connect.ts";
import { createClient } from "../../client/create_client.ts";
import { BaseAdapter } from "../../client/network/network_adapter.ts";
import { BitReader, BitWriter } from "../../proto/bit_stream.ts";
import { openEntry, readGatewayRecords, readSimRecords, SimEntryWriter } from "../../proto/bus_entry.ts";
import { decodeClientControl, decodeServerControl, encodeControl } from "../../proto/control.ts";
import { DatagramChannel } from "../../proto/datagrams/datagram_channel.ts";
import { deflate, inflate } from "../../proto/deflate.ts";
import { refuse } from "../../proto/fields/fault.ts";
import { Layout } from "../../proto/fields/layout.ts";
import { ValueCodec } from "../../proto/fields/value_codec.ts";
import { decodeLobbyRequest, encodeLobbyControl } from "../../proto/lobby_control.ts";
import { MalformedError } from "../../proto/malformed.ts";
import { pack, type Packable, unpack } from "../../proto/msgpack.ts";
import { frameRecord, readRecords } from "../../proto/record_file.ts";
import { checkListQuery } from "../../proto/search.ts";
import { schemaOf } from "../../shared/game.ts";
import { PlainClient } from "../../sim/players/messages/plain_client.ts";
import { VirtualClock } from "../../testing/virtual_clock.ts";
import { DirectHost } from "../support/direct_host.ts";
import { game, Say } from "../support/golden_game.ts";
import { goldenServer, playGolden } from "../support/golden_play.ts";
import { specimenMaker } from "../support/random_schema.ts";
import { COMPONENTS, village } from "../support/village.ts";
import { recordVillage } from "../support/village_play.ts";
import { server as villageServer } from "../support/village_server.ts";
import { Gift, randomOrder, startWar } from "../support/war.ts";

/** What a target is handed for one case. */
export interface Case {
  random(): number;
  pick<T>(items: readonly T[]): T;
  /** One of `valid`, with something wrong. */
  corrupt(valid: Uint8Array, others?: readonly Uint8Array[]): Uint8Array;
}

/** Feeds a decoder one corrupt input. It returns whether that was refused, and throws if anything else went wrong. */
export type Target = (given: Case) => boolean | Promise<boolean>;

class DeadEnd extends BaseAdapter {
  code = 0;
  open() {}
  send() {}
  close(code: number) {
    this.code = code;
  }
  deliver(bytes: Uint8Array) {
    this.received(bytes);
  }
}

function refuses(decode: () => unknown) {
  try {
    decode();
    return false;
  } catch (error) {
    if (error instanceof MalformedError) return true;
    throw error;
  }
}

/** Between them, they reach every decoder. Their valid inputs come from a real exchange. */
export async function createTargets(): Promise<Record<string, Target>> {
  const lines = await playGolden();
  const [fromServer, fromClient] = (["server", "client"] as const).map((from) => {
    return lines.filter((line) => line[from]).map((line) => Uint8Array.fromHex(line[from]!));
  });
  const isControl = (bytes: Uint8Array) => bytes[0] === 0;
  const schemaMessage = encodeControl({ type: "schema", declarations: schemaOf(game).declarations.slice(0, 4) });
  const controls = [...fromServer, ...fromClient, schemaMessage].filter(isControl);
  const commands = fromClient.filter((bytes) => !isControl(bytes));
  const batches = commands.filter((bytes) => bytes[0] === 2);
  const startHost = () => new DirectHost(defineServer(game, goldenServer()));

  const recorder = startHost();
  const toGateway = [1, 2, 3].map(() => (recorder.join(), recorder.join(), recorder.tick(), recorder.entry));
  const toSim = new SimEntryWriter("gateway");
  toSim.join(1, { world: "main", schemaHash: 7, name: "Ada", secret: "s", generation: 0 });
  toSim.input(1, commands[0]);
  toSim.leave(1, "clear");
  const entries = [...toGateway, toSim.finish(1)];
  const ignore = () => {};
  const stored = encodeSnapshot(createStateSnapshot(village(12)));
  const replay = [...readRecords((await recordVillage(1, 25)).bytes)];
  const envelope = unpack(stored) as Record<string, Packable>;

  const war = await startWar();
  const soldiers = [
    await war.enlist("frames", { mode: "rollback" }),
    await war.join({ strategy: new StateCompressionStrategy() }),
  ];
  soldiers[0].client.input.emit("orders", randomOrder(() => 0.5));
  soldiers[1].client.input.set({ shoot: true });
  war.world.emit(Gift, { amount: 1 });
  await war.tick(8);
  const plain = { ack: 1, input: { walk: 2, shoot: true, orders: [randomOrder(() => 0.5)] }, messages: [] };

  return {
    "frames and view states, into a client"({ random, corrupt }) {
      const socket = new DeadEnd();
      const isFrames = random() < 0.5;
      const strategy = isFrames
        ? new FrameSyncStrategy({ mode: "rollback", onDesync: ignore, onError: ignore })
        : new StateCompressionStrategy();
      createClient(war.game, socket, settingsFrom({ clock: new VirtualClock(), strategy }));
      const packets = soldiers[isFrames ? 0 : 1].wire.downstream;
      const bad = Math.floor(random() * packets.length);
      packets.forEach((bytes, i) => {
        if (i !== bad) return socket.deliver(bytes);
        // Damage to what is deflated would seldom get past inflating.
        const start = isFrames || i === 0 ? 0 : 4 + bytes[3];
        const state = start > 0 ? deflate(corrupt(inflate(bytes.subarray(start), 1e6))) : corrupt(bytes, packets);
        socket.deliver(concatenate(bytes.subarray(0, start), state));
      });
      return socket.code === CloseCode.Malformed;
    },

    "MessagePack input, into a sim"({ corrupt }) {
      return refuses(() => new PlainClient(war.game).read(concatenate(Uint8Array.of(3), corrupt(pack(plain)))));
    },

    "packets, into a client"({ random, corrupt }) {
      const socket = new DeadEnd();
      const client = createClient(
        game,
        socket,
        settingsFrom({ clock: new VirtualClock(), interpolation: random() < 0.5 }),
      );
      client.onMessage(Say, ignore);
      const bad = Math.floor(random() ** 2 * fromServer.length);
      fromServer.slice(0, bad + 8).forEach((bytes, i) =>
        socket.deliver(i === bad ? corrupt(bytes, fromServer) : bytes)
      );
      return socket.code === CloseCode.Malformed;
    },

    "inputs and messages, into a sim"({ random, pick, corrupt }) {
      const host = startHost();
      const [sender, bystander] = [host.join(), host.join()];
      host.tick();
      host.link.input(sender.connection, corrupt(pick(random() < 0.5 ? batches : commands), commands));
      host.tick();
      assert.equal(bystander.view.tick, 2);
      return sender.view.tick !== 2;
    },

    "control messages"({ pick, corrupt }) {
      const bytes = corrupt(pick(controls), controls);
      return [decodeClientControl, decodeServerControl].map((decode) => refuses(() => decode(bytes))).every(Boolean);
    },

    "segments, into a datagram channel"({ random, pick, corrupt }) {
      const segments: [way: "fromStream" | "fromDatagram", Uint8Array][] = [];
      const sender = new DatagramChannel({
        stream: (bytes) => segments.push(["fromStream", bytes]),
        datagram: (bytes) => segments.push(["fromDatagram", bytes]),
        message: ignore,
      });
      for (let i = 0; i < 8; i++) {
        if (i === 4) sender.loseStream();
        sender.send(pick(commands));
        sender.flush(i);
      }
      const bad = pick(segments)[1], sound = (bytes: Uint8Array) => assert.ok(bytes.length <= 4096);
      const receiver = new DatagramChannel({ stream: sound, datagram: sound, message: sound }, 4096);
      return refuses(() =>
        segments.forEach(([way, bytes], i) => {
          receiver.send(pick(commands));
          receiver.poll(200 * i);
          if (random() < 0.1) receiver.loseStream();
          receiver[way](bytes === bad ? corrupt(bytes) : bytes, 200 * i);
        })
      );
    },

    "searches and lists"({ pick, corrupt }) {
      const where = { map: "ice", skill: { min: 1, max: 9 } }, kind = "duel.*";
      const valid = [
        encodeControl({ type: "search", kind, action: "joinOrCreate", where, params: { map: "ice" }, joinParams: {} }),
        encodeLobbyControl({
          type: "list",
          protocol: 1,
          game: "g",
          kind,
          live: true,
          query: checkListQuery({ where, after: "1 a" }),
        }),
      ];
      return refuses(() => decodeLobbyRequest(corrupt(pick(valid), valid)));
    },

    "stored snapshots"({ random, corrupt }) {
      // Mostly with a checksum that is right for the damage, or that would be all that is tried.
      const body = corrupt(envelope.body as Uint8Array);
      const bytes = random() < 0.1 ? corrupt(stored) : pack({ ...envelope, body, checksum: mixBytes(0, body) });
      try {
        updateStateFromSnapshot(village(), decodeSnapshot(bytes, { components: COMPONENTS }));
        return false;
      } catch (error) {
        if (error instanceof SnapshotError) return true;
        throw error;
      }
    },

    async "replays"({ random, corrupt }) {
      // As with snapshots, the damage is mostly inside a record whose hashes are right.
      const bad = Math.floor(random() * replay.length);
      const file = concatenate(
        ...replay.map((content, i) => frameRecord(i === bad ? corrupt(content, replay) : content)),
      );
      try {
        await playReplay(villageServer, random() < 0.1 ? corrupt(file) : file);
        return false;
      } catch (error) {
        if (error instanceof ReplayError) return true;
        throw error;
      }
    },

    "bus entries"({ pick, corrupt }) {
      const bytes = corrupt(pick(entries), entries);
      const records = {
        accept: ignore,
        message: ignore,
        packet: ignore,
        close: ignore,
        join: ignore,
        input: ignore,
        leave: ignore,
        move: ignore,
        inquiry: ignore,
        peer: ignore,
        region: ignore,
        redirect: ignore,
        adopt: ignore,
      };
      return [readSimRecords, readGatewayRecords].map((read) => refuses(() => read(openEntry(bytes).records, records)))
        .every(Boolean);
    },

    "values of a random schema, whole and as deltas"({ random, corrupt }) {
      const specimen = specimenMaker(random, { pick: () => 300 as Entity, matches: Object.is })(3);
      const codec = new ValueCodec(new Layout("Fuzzed", { value: specimen.field }));
      const before = specimen.next(specimen.next(specimen.field.default));
      const after = specimen.next(before);
      const baseline = codec.toSnapshot({ value: before }, refuse);
      const delta = new BitWriter();
      codec.writeDelta(delta, codec.toSnapshot({ value: after }, refuse), baseline);
      // What is let through must be fit to send on.
      return [
        () => codec.decode(corrupt(codec.encode({ value: after }))),
        () => codec.fromSnapshot(codec.readDelta(new BitReader(corrupt(delta.toBytes())), baseline)),
      ].map((decode) => refuses(() => codec.encode(codec.layout.root.accept(decode())))).some(Boolean);
    },
  };
}
