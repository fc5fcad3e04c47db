import { sameValue } from "../base/values.ts";
import type { StoreChange, StoreDriver, StoreKey, StoreRow } from "../sim/api/store.ts";

const RIVALS = 8;
const ROUNDS = 10;
const AWKWARD_IDS = ["ada", "Ada", "ada ", "é", "e\u0301", "%", "_", "NULL", "'); --", '"{,}\\', "🗡", "x".repeat(2000)];

/**
 * Checks that a driver keeps the promises of `StoreDriver`, and rejects with the first that it breaks. It writes a few
 * thousand rows under a game's name of its own, and deletes them if all goes well. It cannot check what a power cut does.
 */
export async function checkStore(driver: StoreDriver): Promise<void> {
  const game = `check-${crypto.randomUUID()}`, used = new Map<string, StoreKey>();
  const keyOf = (id: string, kind = "user", suffix = ""): StoreKey => {
    const key = { game: game + suffix, kind, id };
    used.set(JSON.stringify(key), key);
    return key;
  };
  const rowOf = (version: string, data: unknown = {}): StoreRow => ({ version, data: JSON.stringify(data) });
  const change = (key: StoreKey, expected?: string, row?: StoreRow): StoreChange => ({ key, expected, row });
  const expectRows = async (promise: string, keys: StoreKey[], rows: (StoreRow | undefined)[]): Promise<void> =>
    expect(promise, (await driver.read(keys)).map(comparable), rows.map(comparable));
  const [a, b, c] = ["a", "b", "c"].map((id) => keyOf(id));

  await expectRows("give undefined for a row that is not there", [a, b], [undefined, undefined]);
  const first = rowOf("1", { z: 1, a: [0.1, 1e300, 2 ** 53], text: "🗡\n'\"\\" });
  expect("add rows", await driver.write([change(a, undefined, first), change(b, undefined, rowOf("1"))]), true);
  await expectRows("give rows back as they were, in the order asked", [b, c, a], [rowOf("1"), undefined, first]);

  const misfits = [
    change(b, "0", rowOf("2")),
    change(b, undefined, rowOf("2")),
    change(c, "1", rowOf("2")),
    change(b, "0"),
    change(c, "1"),
  ];
  for (const misfit of misfits) {
    const others = [change(a, "1", rowOf("2")), change(keyOf("d"), undefined, rowOf("2"))];
    expect("refuse a write if one row is not as expected", await driver.write([...others, misfit]), false);
    await expectRows("make none of a refused write's changes", [a, b, c, keyOf("d")], [
      first,
      rowOf("1"),
      undefined,
      undefined,
    ]);
  }
  expect("write a row with the version that it has", await driver.write([change(a, "1", first)]), true);
  const large = { ...rowOf("2"), bytes: Uint8Array.from({ length: 1 << 20 }, (_, i) => i * 7) };
  expect("replace and delete rows", await driver.write([change(a, "1", large), change(b, "1")]), true);
  await expectRows("keep bytes, and forget a deleted row", [a, b], [large, undefined]);
  await driver.write([change(a, "2", rowOf("3"))]);
  await expectRows("drop a row's bytes when it is replaced without any", [a], [rowOf("3")]);

  const keys = [
    ...AWKWARD_IDS.map((id) => keyOf(id)),
    ...[keyOf("ada", "inbox"), keyOf("ada", "user", "2")],
    ...Array.from({ length: 3000 }, (_, i) => keyOf(`user ${i}`)),
  ];
  const rows = keys.map((_, i) => rowOf(`${i} of many`, i));
  expect("take any text as a key", await driver.write(keys.map((key, i) => change(key, undefined, rows[i]))), true);
  await expectRows("keep different keys apart", keys, rows);

  const pair = [keyOf("left"), keyOf("right")];
  for (let round = 0, expected: string | undefined; round < ROUNDS; round++) {
    const versions = Array.from({ length: RIVALS }, (_, rival) => `${round} ${rival}`);
    const writes = versions.map((version) => driver.write(pair.map((key) => change(key, expected, rowOf(version)))));
    const [results, reads] = await Promise.all([
      Promise.all(writes),
      Promise.all(versions.map(() => driver.read(pair))),
    ]);
    expect("let just one of several rival writes through", results.filter(Boolean).length, 1);
    expect("read all rows as of one moment", reads.every(([left, right]) => left?.version === right?.version), true);
    expected = versions[results.indexOf(true)];
    await expectRows("keep the write that it let through", pair, [rowOf(expected), rowOf(expected)]);
  }

  const all = [...used.values()], left = await driver.read(all);
  await driver.write(all.flatMap((key, i) => left[i] ? change(key, left[i].version) : []));
}

function comparable(row: StoreRow | undefined): unknown {
  return row && [row.version, JSON.parse(row.data), row.bytes];
}

function expect(promise: string, actual: unknown, expected: unknown): void {
  if (!sameValue(actual, expected)) throw new Error(`A store must ${promise}, and this one does not`);
}
