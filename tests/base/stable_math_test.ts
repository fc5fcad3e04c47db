import assert from "node:assert/strict";
import { test } from "node:test";
import { stableMath } from "sightline";
import { seededRandom } from "../../shared/random.ts";

type Name = keyof typeof stableMath;

test("each stable function is within a few last bits of the engine's own", () => {
  const random = seededRandom(1);
  const anywhere = (reach: number) => () => (random() * 2 - 1) * reach * 10 ** -Math.floor(random() * 8);
  const cases: [Name, () => number, (() => number)?][] = [
    ...(["sin", "cos", "tan", "atan"] as const).map((name): [Name, () => number] => [name, anywhere(1e6)]),
    ["asin", anywhere(1)],
    ["acos", anywhere(1)],
    ["exp", anywhere(700)],
    ["log", () => Math.exp(anywhere(700)())],
    ["atan2", anywhere(100), anywhere(100)],
    ["hypot", anywhere(100), anywhere(100)],
    ["pow", () => random() * 100, anywhere(20)],
    ["pow", anywhere(10), () => Math.round(anywhere(30)())],
  ];
  for (const [name, first, second] of cases) {
    for (let i = 0; i < 5000; i++) {
      const args = (second ? [first(), second()] : [first()]) as [number, number];
      const [ours, theirs] = [stableMath[name](...args), Math[name](...args)];
      assert.ok(
        Math.abs(ours - theirs) <= (name === "pow" ? 1e-13 : 1e-15) * Math.abs(theirs),
        `${name}(${args}) is ${ours}`,
      );
    }
  }
});

test("zeros, infinities and NaN go as they do in Math", () => {
  const edges = [0, -0, Infinity, -Infinity, NaN];
  for (const x of edges) {
    for (const name of ["sin", "cos", "tan", "asin", "acos", "atan", "exp", "log"] as const) {
      assert.equal(stableMath[name](x), Math[name](x), `${name}(${x})`);
    }
    for (const y of [...edges, 1, -1]) {
      assert.deepEqual(
        [stableMath.atan2(y, x), stableMath.atan2(x, y)],
        [Math.atan2(y, x), Math.atan2(x, y)],
        `${y}, ${x}`,
      );
    }
  }
  assert.deepEqual([stableMath.exp(710), stableMath.exp(-745), stableMath.log(1), stableMath.pow(0, 0.5)], [
    Infinity,
    5e-324,
    0,
    0,
  ]);
  assert.ok(Math.abs(stableMath.sin(1e300)) <= 1);
});
