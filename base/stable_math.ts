// Engines may differ in the last bits of Math.sin and its kind, but not in +, -, *, / or Math.sqrt, which IEEE 754 fixes.
// So these are series in those alone, each on a range that is small enough for it to reach a double's precision.

// π/2 and ln 2 in parts. All but the last have spare low bits, so a whole multiple of them is exact.
const HALF_PI = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21];
const LN2 = [0.6931471803691238, 1.9082149292705877e-10];
const TAN_EIGHTH_TURN = Math.SQRT2 - 1;

/** Takes as many quarter turns off an angle as leave it nearest zero, and gives the sine of it plus `extra` of them. */
function sineAfterQuarters(radians: number, extra: number): number {
  // Beyond this the parts of π/2 are no longer exact. The remainder is, and keeps the result a sine of something near.
  const angle = Math.abs(radians) < 1e6 ? radians : radians % (2 * Math.PI);
  const quarters = Math.round(angle / (Math.PI / 2));
  const x = quarters === 0 ? angle : angle - quarters * HALF_PI[0] - quarters * HALF_PI[1] - quarters * HALF_PI[2];
  const isCosine = (quarters + extra) & 1;
  let sum = 1;
  for (let power = 19 - isCosine; power > 1; power -= 2) sum = 1 - sum * x * x / (power * (power - 1));
  return (isCosine ? sum : x * sum) * ((quarters + extra) & 2 ? -1 : 1);
}

export function sin(radians: number): number {
  return sineAfterQuarters(radians, 0);
}

export function cos(radians: number): number {
  return sineAfterQuarters(radians, 1);
}

/** The sum of `ratio^n / (2n + 1)`. Times x, that is the arctangent for a ratio of -x², and the hyperbolic one for x². */
function oddSeries(ratio: number, terms: number): number {
  let sum = 0;
  for (let n = terms - 1; n >= 0; n--) sum = sum * ratio + 1 / (2 * n + 1);
  return sum;
}

function atan(x: number): number {
  if (x < 0) return -atan(-x);
  if (x > 1) return Math.PI / 2 - atan(1 / x);
  const near = x > TAN_EIGHTH_TURN ? (x - 1) / (x + 1) : x;
  const angle = near * oddSeries(-near * near, 22);
  return x > TAN_EIGHTH_TURN ? Math.PI / 4 + angle : angle;
}

function isNegative(x: number): boolean {
  return x < 0 || Object.is(x, -0);
}

export function atan2(y: number, x: number): number {
  const [rise, run] = [Math.abs(y), Math.abs(x)];
  const acute = atan(rise === run ? Number(rise !== 0) : rise / run);
  return (isNegative(x) ? Math.PI - acute : acute) * (isNegative(y) ? -1 : 1);
}

/** Exactly, by squaring, which `**` does not promise. */
function wholePower(base: number, exponent: number): number {
  let result = 1;
  for (let rest = Math.abs(exponent); rest > 0; rest = Math.floor(rest / 2), base *= base) {
    if (rest % 2 === 1) result *= base;
  }
  return exponent < 0 ? 1 / result : result;
}

/** In two steps, because the power of two alone may be out of range. */
function timesPowerOfTwo(x: number, exponent: number): number {
  return x * wholePower(2, exponent >> 1) * wholePower(2, exponent - (exponent >> 1));
}

function exp(x: number): number {
  if (Math.abs(x) > 750) return x > 0 ? Infinity : 0;
  const doublings = Math.round(x / Math.LN2);
  const rest = x - doublings * LN2[0] - doublings * LN2[1];
  let sum = 1;
  for (let power = 15; power > 0; power--) sum = 1 + sum * rest / power;
  return timesPowerOfTwo(sum, doublings | 0);
}

function log(x: number): number {
  if (!(x > 0 && x < Infinity)) return x === 0 ? -Infinity : x > 0 ? x : NaN;
  let doublings = 0;
  for (; x > Math.SQRT2; x /= 2) doublings++;
  for (; x < Math.SQRT1_2; x *= 2) doublings--;
  const near = (x - 1) / (x + 1);
  return doublings * LN2[0] + (doublings * LN2[1] + 2 * near * oddSeries(near * near, 12));
}

/**
 * Like `Math`, but with the same bits on every engine. Each is within about 10^-15 of the truth, relatively; `pow` is
 * within 10^-13, and a sine is that good up to a million radians. The rest of `Math` that is safe needs no stand-in:
 * `sqrt`, `abs`, `floor`, `ceil`, `round`, `trunc`, `sign`, `min`, `max`, `fround`, `imul` and `clz32`.
 */
export const stableMath = {
  sin,
  cos,
  tan: (radians: number): number => sin(radians) / cos(radians),
  asin: (x: number): number => atan2(x, Math.sqrt((1 - x) * (1 + x))),
  acos: (x: number): number => atan2(Math.sqrt((1 - x) * (1 + x)), x),
  atan,
  atan2,
  exp,
  log,
  pow: (base: number, exponent: number): number =>
    Number.isInteger(exponent) ? wholePower(base, exponent) : exp(exponent * log(base)),
  /** The squares must not overflow. */
  hypot: (x: number, y: number, z = 0): number => Math.sqrt(x * x + y * y + z * z),
} as const;
