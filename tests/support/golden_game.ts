import { component, defineGame, fieldType, message, Nameplate, request, system, t, Transform } from "sightline";

// Every built-in type and option that shapes the wire.

const falling = fieldType({
  name: "falling",
  default: 0,
  lanes: { value: { predict: (latest, previous, earliest) => 3 * latest - 3 * previous + earliest } },
});

export const Numbers = component("Numbers", {
  on: t.bool(),
  small: t.int8({ default: -3 }),
  count: t.uint32(),
  big: t.int64(),
  when: t.tick(),
  mood: t.enum(["calm", "wary", "angry"]),
  flags: t.flags(["wet", "lit"], { composite: true }),
  single: t.float32(),
  double: t.float64(),
  far: t.float64({ step: 0.25 }),
  height: falling(),
});

export const Shapes = component("Shapes", {
  cell: t.int3({ composite: true }),
  flat: t.vec3({ step: 0.5, min: -100, max: 100, axes: ["x", "z"] }),
  exact: t.dvec2(),
  turn: t.quaternion(),
  heading: t.quaternion({ axis: "y", bits: 8 }),
});

export const Holdings = component("Holdings", {
  data: t.bytes(),
  friend: t.entity(),
  goal: t.optional(t.vec2({ step: 1 })),
  items: t.list(t.struct({ name: t.string(), count: t.uint16() })),
  scores: t.map(t.string(), t.int32()),
  pings: t.oneShots(t.uint8()),
});

export const Hand = component("Hand", {
  card: t.uint8({ sendTo: "owner" }),
  tell: t.uint8({ sendTo: "others" }),
  plan: t.uint8({ sendTo: "none" }),
});

export const Marked = component("Marked");
export const Say = message("Say", { text: t.string(), about: t.entity() });
export const Buy = request("Buy", { item: t.enum(["rope", "crown"]) }, { price: t.uint16() });

const walk = system("walk", (world): void => {
  for (const player of world.query(Transform, game.input)) {
    world.get(player, Transform).position.z += world.get(player, game.input).move / 7;
  }
});

export const game = defineGame({
  name: "golden",
  components: [Transform, Nameplate, Numbers, Shapes, Holdings, Hand, Marked],
  input: { move: t.int8(), fire: t.press(), aim: t.entity(), orders: t.oneShots(t.uint8()) },
  systems: [walk],
  messages: [Say, Buy],
});
