// The whole game. The sim and every page run all of it, so it uses world.random and stableMath, and never the time.
import { defineGame, type Entity, stableMath, system, t, type Vec2, type World } from "sightline";
import { fight } from "./battle.ts";
import {
  Aim,
  Army,
  Beacon,
  BEACON_RADIUS,
  BLUE,
  FIELD,
  General,
  type Order,
  order,
  Place,
  RED,
  Unit,
} from "./components.ts";

const UNITS_PER_TEAM = 500;
const BOT_ORDER_TICKS = 75;
const GOLDEN_ANGLE = 2.399963;

function unitsOf(world: World, team: number): Entity[] {
  return [...world.query(Unit)].filter((unit) => world.get(unit, Unit).team === team);
}

function obey(world: World, team: number, { kind, from, to }: Readonly<Order>): void {
  let rank = 0;
  for (const entity of unitsOf(world, team)) {
    const unit = world.get(entity, Unit);
    const { x, y } = world.get(entity, Place).at;
    if (kind === "select") unit.selected = (x - from.x) * (x - to.x) <= 0 && (y - from.y) * (y - to.y) <= 0;
    else if (unit.selected) unit.goal = inSpiral(to, rank++);
  }
}

/** Packs any number of units evenly around a spot. */
function inSpiral(centre: Vec2, rank: number): Vec2 {
  const [radius, angle] = [1.05 * Math.sqrt(rank), rank * GOLDEN_ANGLE];
  return { x: centre.x + radius * stableMath.cos(angle), y: centre.y + radius * stableMath.sin(angle) };
}

const command = system("command", (world: World): void => {
  for (const general of world.query(General, game.input)) {
    for (const given of world.get(general, game.input).orders) obey(world, world.get(general, General).team, given);
  }
});

/** The bot gives the same orders as a player: a box around one of its units, and a beacon. */
const bot = system("bot", (world) => {
  if (world.tick % BOT_ORDER_TICKS !== 0) return;
  const pick = (entities: Entity[]): Vec2 =>
    world.read(entities[Math.floor(world.random() * entities.length)], Place).at;
  for (const army of world.query(Army)) {
    const { team, general } = world.get(army, Army);
    if (general !== "") continue;
    const wanted = [...world.query(Beacon)].filter((beacon) => world.get(beacon, Beacon).heldBy !== team);
    const { x, y } = pick(unitsOf(world, team));
    obey(world, team, { kind: "select", from: { x: x - 14, y: y - 14 }, to: { x: x + 14, y: y + 14 } });
    obey(world, team, {
      kind: "move",
      from: { x, y },
      to: pick(wanted.length > 0 ? wanted : [...world.query(Beacon)]),
    });
  }
});

const reinforce = system("reinforce", (world) => {
  for (const team of [BLUE, RED]) {
    for (let count = unitsOf(world, team).length; count < UNITS_PER_TEAM; count++) {
      const depth = 3 + 22 * world.random();
      const at = { x: team === BLUE ? depth : FIELD.width - depth, y: FIELD.height * (0.1 + 0.8 * world.random()) };
      world.spawn(Place({ at }), Unit({ team, goal: at }), Aim());
    }
  }
});

const score = system("score", (world) => {
  if (world.tick % 30 !== 0) return;
  for (const entity of world.query(Beacon)) {
    const [beacon, { x, y }] = [world.get(entity, Beacon), world.get(entity, Place).at];
    const [blue, red] = [BLUE, RED].map((team) =>
      unitsOf(world, team).map((unit) => world.get(unit, Place).at)
        .filter((at) => stableMath.hypot(at.x - x, at.y - y) < BEACON_RADIUS).length
    );
    if (blue !== red) beacon.heldBy = blue > red ? BLUE : RED;
    for (const army of world.query(Army)) {
      if (world.get(army, Army).team === beacon.heldBy) world.get(army, Army).points++;
    }
  }
});

export const game = defineGame({
  name: "skirmish",
  components: [Place, Unit, Aim, Beacon, Army, General],
  input: { orders: t.oneShots(order, { maxLength: 4 }) },
  systems: [reinforce, command, bot, fight, score],
  frameSync: {
    // The first two players each take a team from the bot. Any more watch.
    onJoin(world, { id, name }) {
      const army = [...world.query(Army)].map((army) => world.get(army, Army)).find(({ general }) => general === "");
      if (army === undefined) return null;
      army.general = name.trim() || `Player ${id}`;
      for (const unit of unitsOf(world, army.team)) world.get(unit, Unit).selected = false;
      return world.spawn(General({ team: army.team }));
    },
    onLeave(world, { entity }) {
      const team = entity && world.get(entity, General).team;
      for (const army of world.query(Army)) if (world.get(army, Army).team === team) world.get(army, Army).general = "";
    },
  },
});
