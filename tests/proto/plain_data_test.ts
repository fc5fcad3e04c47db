import assert from "node:assert/strict";
import { test } from "node:test";
import { pack, unpack } from "../../proto/msgpack.ts";
import { fromPackable, toPackable } from "../../proto/plain_data.ts";

test("any text can be a key of plain data, and none changes a prototype", () => {
  const value = JSON.parse(`{ "__proto__": { "isAdmin": true }, "constructor": 1, "toString": [2], "name": "ada" }`);
  for (const sent of [value, Object.assign(Object.create(null), value)]) {
    const received = fromPackable(unpack(pack(toPackable(sent)))) as object;
    assert.deepEqual(Object.entries(received), Object.entries(value));
    assert.equal(Object.getPrototypeOf(received), Object.getPrototypeOf(sent));
  }
});
