import assert from "node:assert/strict";
import { test } from "node:test";
import { BitReader, BitWriter } from "../../../proto/bit_stream.ts";
import { MalformedError } from "../../../proto/malformed.ts";
import { readMail, type RegionMail, writeMail } from "../../../sim/cluster/regions/region_mail.ts";

const sender = { worldId: 2 ** 36, originTick: -5, lastId: 2 ** 52, lastPlayerId: 7, columnsHash: -(2 ** 31) };
const quiet = { tick: 2 ** 33, run: 2 ** 40, number: 3, taken: 2, saved: 1, wantsEverything: true, batches: [] };
const entry = { id: 9, name: "Zoë", user: undefined, secret: "s", region: 3, crossingCount: 2 };

const MAILS: RegionMail[] = [
  { to: "main", from: 255, playerId: 2 ** 32, fromClient: Uint8Array.of(1, 2, 3) },
  {
    ...{ to: "main.1-0", from: 0, sender: { ...sender, readOnGhosts: [] } },
    message: { ...quiet, ghosts: undefined, players: undefined },
  },
  {
    ...{ to: "main.15-15", from: 1, sender: { ...sender, originTick: 2 ** 36, readOnGhosts: ["Drift", "Größe"] } },
    message: {
      ...{ ...quiet, wantsEverything: false, batches: [[0, 4, Uint8Array.of(5)], [4, 6, new Uint8Array(300)]] },
      players: { isFull: true, entries: new Map([[9, entry], [10, null]]) },
      ghosts: {
        ...{ isFull: true, hasOneShots: false, entered: [2 ** 40, 0, 8, 1], snapped: [8], died: [12, 16] },
        released: [[20, true], [24, false]],
        whereabouts: new Map([[28, 2]]),
        rows: [
          { component: "Transform", count: 2, objects: [], removed: [] },
          { component: "Nameplate", count: 2, objects: [["a", "b"]], removed: [32] },
        ],
        columns: Uint8Array.from({ length: 200 }, (_, i) => i),
      },
    },
  },
];

function encode(mail: RegionMail): Uint8Array {
  const writer = new BitWriter();
  writeMail(writer, mail);
  return writer.toBytes();
}

test("regions' mail comes back as it was, whatever a later release adds to its end", () => {
  for (const mail of MAILS) {
    assert.deepEqual(readMail(new BitReader(encode(mail))), mail);
    assert.deepEqual(readMail(new BitReader(Uint8Array.of(...encode(mail), 1, 2))), mail);
  }
});

test("mail that is cut short anywhere is refused", () => {
  for (const bytes of MAILS.map(encode)) {
    for (let length = 0; length < bytes.length; length++) {
      assert.throws(() => readMail(new BitReader(bytes.subarray(0, length))), MalformedError);
    }
  }
});
