import assert from "node:assert/strict";
import { test } from "node:test";
import { client } from "../../bench/client.ts";
import type { CreateContender } from "../../bench/contender.ts";
import { bitecs } from "../../bench/contenders/bitecs.ts";
import { colyseusBroadcast, colyseusViews } from "../../bench/contenders/colyseus.ts";
import { sightline } from "../../bench/contenders/sightline.ts";
import { detail } from "../../bench/detail.ts";
import { Field } from "../../bench/field.ts";
import { latency } from "../../bench/latency.ts";
import { measure } from "../../bench/measure.ts";
import { playPhysics } from "../../bench/physics.ts";
import { parseRecording } from "../../bench/recording.ts";
import { nextFrame } from "../../bench/town/frame_numbers.ts";
import { MAX_LEAD_SECONDS } from "../../shared/input/input_buffer.ts";
import { generateRecording } from "../support/generated_recording.ts";
import { Cli } from "../support/processes.ts";

const smallField = () =>
  [1, 2].map((seed) => new Field({ size: 200, entities: 600, viewers: 8, radius: 40, steer: true, idle: 50 }, seed));
const run = (create: CreateContender) => measure(create, smallField, { warmTicks: 40, ticks: 40, settleMs: 0 });

test("every contender matches brute force, and Sightline takes under a quarter of the bytes", () => {
  const [ours, ...peers] = [sightline, colyseusViews, bitecs].map(run);
  for (const { checked, mismatches } of [ours, ...peers]) assert.deepEqual([checked, mismatches], [ours.checked, 0]);
  assert.ok(ours.checked > 10_000);
  for (const peer of peers) assert.ok(ours.bytesPerViewerTick < peer.bytesPerViewerTick / 4);
});

test("the check notices a contender that loses a packet", () => {
  let packets = 0;
  const lossy: CreateContender = (workload) => {
    const real = sightline(workload);
    return {
      ...real,
      collect: (deliver) =>
        real.collect((viewer, ...parts) => viewer === 0 && ++packets === 50 || deliver(viewer, ...parts)),
    };
  };
  assert.ok(run(lossy).mismatches > 0);
});

test("the command ends with its results as JSON", async () => {
  await using resources = new AsyncDisposableStack();
  const bench = new Cli(
    ["trace", "--trace", await generateRecording(resources), "--quick", "--json"],
    {},
    "bench/main.ts",
  );
  assert.equal(await bench.ended, 0, bench.stderr);
  const { workload, results } = JSON.parse(bench.stdout.trim().split("\n").at(-1)!);
  assert.deepEqual([workload, Object.keys(results)], ["trace", ["sightline", "colyseus-views", "bitecs"]]);
  for (const key of ["cpuMsPerTick", "bytesPerViewerTick", "rssMb", "checked", "mismatches"]) {
    assert.equal(typeof results.sightline[key], "number");
  }
});

test("the fields workload ends with its figures as JSON, and a custom int3 takes the built-in one's bytes", async () => {
  const bench = new Cli(["fields", "--quick", "--json"], {}, "bench/main.ts");
  assert.equal(await bench.ended, 0, bench.stderr);
  const { workload, figures } = JSON.parse(bench.stdout.trim().split("\n").at(-1)!);
  assert.deepEqual([workload, typeof figures.customToBuiltIn, figures.customToBuiltInBytes], ["fields", "number", 1]);
});

test("over a virtual minute at 150 ms, input is on time, nothing is corrected, and shots hit what was drawn", async () => {
  const figures = await latency();
  const { corrections, backwardSteps, firstFrameMoves, inputsOnTime, meanMarginTicks, hitRate, hitRateUncompensated } =
    figures;
  assert.deepEqual([corrections, backwardSteps, firstFrameMoves], [0, 0, 1]);
  assert.ok(
    inputsOnTime >= 0.99 && meanMarginTicks < 2 && hitRate >= 0.99 && hitRateUncompensated < 0.5,
    JSON.stringify(figures),
  );
});

test("the client workload runs as planned, and the client's bundle is under 40 KB gzipped, and 4 more for WebTransport", async () => {
  const { bundleGzipKb, webTransportGzipKb } = await client(true);
  assert.ok(bundleGzipKb < 44 && webTransportGzipKb <= 4, `${bundleGzipKb} KB, of which ${webTransportGzipKb}`);
});

test("after a stall, a thin client has a frame for every tick again, and none so far ahead that the sim ignores it", () => {
  for (const rates of [{ tickRate: 30, sendRate: 30 }, { tickRate: 60, sendRate: 20 }]) {
    let tick = 0, last = 0;
    for (const stallTicks of [0, 6, 3 * rates.tickRate, 9]) {
      for (const tickCount of [stallTicks, ...Array(20).fill(rates.tickRate / rates.sendRate)]) {
        const before = last;
        tick += tickCount;
        for (let i = 0; i < tickCount; i++) last = nextFrame(last, tick, rates) ?? last;
        assert.ok(last - tick < MAX_LEAD_SECONDS * rates.tickRate, `${last - tick} ticks ahead`);
        assert.ok(tickCount === 0 || (last > tick && last - before >= tickCount), `after a stall of ${stallTicks}`);
      }
    }
  }
});

test("a recording reads the same however a spreadsheet saved it, and a bad line is named", () => {
  const parse = (text: string) => parseRecording(new TextEncoder().encode(text));
  const expected = [[{ id: "7", x: 1.5, y: 0, z: -2, yaw: 0.25 }], [], [{ id: "7", x: 2, y: 0, z: -2, yaw: 0 }]];
  for (
    const text of [
      "# a comment\n# another\ntick,id,x,y,z,yaw\n3,7,1.5,0,-2,0.25\n5,7,2,0,-2,0",
      '\ufeffMy walk\r\n\r\n"Tick";ID;X;Y;Z;Yaw\r\n5;7;2;0;-2;0\r\n;;;;;\r\n3;7;1,5;0;-2;0,25\r\n',
      "yaw\tnote\tz\ty\tx\tid\ttick\n0.25\ta\t-2\t0\t 1.5 \t7\t3\n0\tb\t-2\t0\t2\t7\t5\n",
    ]
  ) assert.deepEqual(parse(text), expected);
  assert.throws(() => parse("a,b\n1,2"), /needs a header line/);
  assert.throws(() => parse("tick,id,x,y,z,yaw\n0,1,,0,0,0"), /line 2 has "" for x/);
  assert.throws(() => parse("tick,id,x,y,z,yaw\n0,1,0,0,0,0\n0,1,0,0,0,0"), /line 3 lists id 1 a second time/);
});

test("in a crowd whose first sync is spread over ticks, Sightline and a broadcast match brute force", () => {
  const crowd =
    () => [new Field({ size: 128, entities: 150, viewers: 150, radius: 192, steer: false, neverRest: true })];
  for (const create of [sightline, colyseusBroadcast]) {
    assert.equal(measure(create, crowd, { warmTicks: 10, ticks: 10, settleMs: 0 }).mismatches, 0);
  }
});

test("level of detail cuts the bytes of field by a third, and a budget holds, with every checksum right", () => {
  const { detailToFull, budgetBytesPerSecond, checks, mismatches } = detail(true);
  assert.deepEqual([detailToFull < 2 / 3, budgetBytesPerSecond <= 1500, checks > 0, mismatches], [true, true, true, 0]);
});

test("four cars and a ball at 120 ms are predicted with few and small corrections, in few bytes", async () => {
  const figures = await playPhysics(1, 2), { largestJump, corrections, bytesPerClientSecond, mismatches } = figures;
  assert.ok(
    largestJump <= 0.1 && corrections <= 80 && bytesPerClientSecond <= 6000 && mismatches === 0,
    JSON.stringify(figures),
  );
});
