// The town as a Colyseus server. It is bundled, and run by Node beside the packages that colyseus.ts installs.
import process from "node:process";
import { type Client, Room, Server } from "@colyseus/core";
import { Encoder, schema, StateView, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";
import { seededRandom } from "../../shared/random.ts";
import { Grid } from "../contenders/grid.ts";
import * as rules from "./rules.ts";

const { SPAN, withinTown } = rules;
const [port, playerCount, otherCount, tickRate, sendRate] = process.argv.slice(2).map(Number);
const count = playerCount + otherCount;

const coordinate = () => t.quantized({ min: 0, max: SPAN, bits: 16 });
const Person = schema({ x: coordinate(), z: coordinate(), yaw: t.angle(), hp: t.uint8(), name: t.string() }, "Person");
const State = schema({ people: t.map(Person).view() }, "State");
Encoder.BUFFER_SIZE = 64 * (count + 400 * playerCount) + 8192;

const random = seededRandom(1);
// Players come first, as the grid expects. A quantized field rounds what it is given, so exact positions are kept here.
const [x, y, z, stepX, stepZ, ticksLeft] = Array.from({ length: 6 }, () => new Float64Array(count));
const alive = new Uint8Array(count);
const grid = new Grid({
  ...{ x, y, z, alive, despawned: [], activeCount: count, viewerCount: playerCount },
  ...{ radius: rules.VIEW_RADIUS, lowest: 0, span: SPAN },
});

class Town extends Room {
  override state = new State();
  /** In seconds. A server that is behind takes long to let a crowd in. */
  override seatReservationTimeout = 120;
  readonly #people: InstanceType<typeof Person>[] = [];
  readonly #players: { view: StateView; heading: number; aim: number }[] = [];
  #tickCount = 0;

  onCreate() {
    for (let i = playerCount; i < count; i++) this.#spawn(i, `Townsfolk ${i}`);
    this.onMessageBytes(0, ({ userData: player }: Client, bytes: Uint8Array) => {
      player.heading = bytes[0];
      player.aim = bytes[1] | bytes[2] << 8;
    });
    // A fixed timestep would run ticks back to back once it is behind, and leave no time to let players in.
    this.setTimestep(() => this.#tick(), 1000 / tickRate);
    // A tick sends each patch. Set any sooner, this starts a second timer, which takes the time of the first.
    this.patchRate = null;
  }

  onJoin(client: Client) {
    this.#spawn(this.#players.length, `Player ${this.#players.length + 1}`);
    this.#players.push(client.userData = { view: client.view = new StateView(), heading: 0, aim: 0 });
  }

  #spawn(i: number, name: string) {
    [x[i], z[i], alive[i]] = [random() * SPAN, random() * SPAN, 1];
    this.state.people.set(i.toString(36), this.#people[i] = new Person({ x: x[i], z: z[i], yaw: 0, hp: 100, name }));
  }

  #move(i: number, dx: number, dz: number) {
    this.#people[i].x = x[i] = withinTown(x[i] + dx);
    this.#people[i].z = z[i] = withinTown(z[i] + dz);
  }

  #tick() {
    const people = this.#people, step = rules.PLAYER_BLOCKS_PER_SECOND / tickRate;
    this.#players.forEach(({ heading, aim }, i) => {
      const angle = 2 * Math.PI * heading / rules.HEADINGS;
      this.#move(i, Math.cos(angle) * step, Math.sin(angle) * step);
      people[i].yaw = rules.aimToRadians(aim);
    });
    for (let i = playerCount; i < count; i++) {
      if (ticksLeft[i] === 0) {
        const { ticks, speed, yaw } = rules.nextLeg(random, tickRate);
        [ticksLeft[i], stepX[i], stepZ[i]] = [ticks, Math.cos(yaw) * speed, Math.sin(yaw) * speed];
        if (speed > 0) people[i].yaw = yaw;
      }
      ticksLeft[i]--;
      if (stepX[i] !== 0 || stepZ[i] !== 0) this.#move(i, stepX[i], stepZ[i]);
    }
    if (++this.#tickCount % (tickRate / sendRate) !== 0) return;
    grid.rebuild();
    this.#players.forEach(({ view }, viewer) => {
      grid.look(viewer);
      const { entered, left } = grid;
      for (let i = 0; i < left.length; i++) view.remove(people[left.items[i]]);
      for (let i = 0; i < entered.length; i++) view.add(people[entered.items[i]]);
    });
    this.broadcastPatch();
  }
}

const server = new Server({ transport: new WebSocketTransport({ pingInterval: 0 }), greet: false });
server.define("town", Town);
await server.listen(port, "127.0.0.1");
console.log("listening");
