import { describeValue } from "../../base/values.ts";
import { stayOf } from "../../proto/control.ts";
import type { Fields, ValuesOf } from "../../proto/fields/field.ts";
import { isWorldPattern } from "../../proto/world_name.ts";
import { Owner } from "../../shared/components/owner.ts";
import { type Entity, slotOf } from "../../shared/ecs/entity.ts";
import { takeControl } from "../../shared/input/control.ts";
import type { MessageType, RequestOptions, RequestType } from "../../shared/messages/message.ts";
import type { HostedWorld } from "../hosted_world.ts";
import { packLuggage } from "../hosting/luggage.ts";
import { Mailbox } from "../messages/mailbox.ts";
import type { Guest, Player } from "../player.ts";
import type { Viewer } from "../tracker/viewer.ts";
import type { Line } from "./line.ts";
import { PlayerInput } from "./player_input.ts";
import { PredictedSpawns } from "./predicted_spawns.ts";
import { TimeShare } from "./time_share.ts";
import { firstTurn, type Turn } from "./turn.ts";

/** One player's stay in a world, through any number of connections. */
export class Session implements Player {
  readonly name: string;
  readonly user: string | undefined;
  claims: Guest["claims"];
  readonly viewer: Viewer;
  readonly input: PlayerInput;
  readonly mailbox: Mailbox;
  readonly spawns: PredictedSpawns;
  readonly receivingTime: TimeShare;
  readonly stats = { lateInputs: 0, resyncs: 0 };
  /** Of its latest connection, if that is limited. */
  address: string | undefined;
  /** Whoever has it may resume. */
  secret = "";
  /** That of the latest connection. An earlier one can neither take the player back nor end its stay. */
  generation = 0;
  line: Line | undefined;
  /** Of the protocol, on the latest connection. */
  revision = 0;
  /** It stays true for a while with no line, when the client is expected from another sim. */
  connected = true;
  /** When it last lost its line. */
  absentSinceTick: number;
  /** That of the tick that is running, or else the last. */
  turn: Turn;
  /** What the game has asked to be done once this tick is over. */
  kickReason: string | undefined;
  destination: string | undefined;
  readonly #host: HostedWorld;

  constructor(host: HostedWorld, readonly id: number, { name, user, claims }: Guest) {
    this.#host = host;
    [this.name, this.user, this.claims] = [name, user, claims];
    this.viewer = host.tracker.addViewer(id, host.server);
    this.spawns = new PredictedSpawns(host.world, host.inputRules);
    this.input = new PlayerInput(host.server.game, host.inputRules, this.spawns);
    this.mailbox = new Mailbox(host.post, this, this.viewer, this.input);
    this.mailbox.onAdmit = (envelope) => host.recorder?.message(id, envelope);
    host.post.mailboxes.add(this.mailbox);
    this.receivingTime = new TimeShare(host.server.game.tickRate);
    this.turn = firstTurn(host.inputRules.layout.defaults);
    this.absentSinceTick = host.world.tick;
  }

  get entity(): Entity | undefined {
    return this.viewer.entity;
  }

  get guest(): Guest {
    return { name: this.name, user: this.user, claims: this.claims };
  }

  /** As a welcome names it. */
  get stay(): string {
    return stayOf({ world: this.#host.world.name, timeline: this.#host.timeline, playerId: this.id });
  }

  control(entity: Entity | null): void {
    const { world, tracker, server: { game } } = this.#host;
    if (game.frameSync) throw new Error("In a frame-sync game, a player keeps the entity that onJoin returned");
    takeControl(world, game, this.id, entity, (entity) => tracker.viewerOf(entity)?.playerId);
    if (this.entity !== undefined && this.entity !== entity) {
      world.remove(this.entity, game.input);
      if (world.tryGet(this.entity, Owner)?.player === this.id) world.remove(this.entity, Owner);
    }
    this.viewer.entity = entity ?? undefined;
  }

  send(type: MessageType, values?: object): void {
    const { post } = this.#host;
    post.post(post.writer.message(type, values), this.mailbox);
  }

  request<Reply extends Fields>(
    type: RequestType<Fields, Reply>,
    values?: object,
    options?: RequestOptions,
  ): Promise<ValuesOf<Reply>> {
    return this.mailbox.requests.make(type, values, options) as Promise<ValuesOf<Reply>>;
  }

  kick(reason = "removed by the game"): void {
    this.kickReason ??= String(reason);
    this.mailbox.ignored = true;
  }

  moveTo(world: string): void {
    const host = this.#host;
    const { game, worlds } = host.server;
    if (game.frameSync) throw new Error("A frame-sync game's players cannot be moved");
    if (worlds.ruleFor(world) === undefined) {
      if (isWorldPattern(world)) {
        throw new RangeError(`Cannot move a player to any of ${world}: put a name in place of the *`);
      }
      const known = worlds.all.map(({ pattern }) => pattern).join(", ");
      throw new RangeError(`Cannot move a player to ${describeValue(world)}: name one world among ${known}`);
    }
    // Now, so that it is the caller who learns of a component that cannot go.
    packLuggage(host, this.entity);
    this.destination = world === host.world.name ? undefined : world;
  }

  /** Works out the next tick's turn from the connection. */
  takeTurn(): void {
    const { viewer, input, line, turn: last } = this;
    const tick = this.#host.world.tick + 1;
    this.spawns.settle();
    this.mailbox.admitArrived();
    const controls = input.advance(tick);
    const { requestedRadius, predictsOwned, exceptions, drawsWholeTicks, hasRates, windowBytes, hurried, linkBytes } =
      line?.beforeTick() ?? last;
    const paused = viewer.paused || line === undefined, cleared = viewer.needsFullSync, viewLag = input.viewLag(tick);
    const isSame = controls === last.controls && viewLag === last.viewLag && paused === last.paused &&
      cleared === last.cleared && requestedRadius === last.requestedRadius && predictsOwned === last.predictsOwned &&
      exceptions === last.exceptions && drawsWholeTicks === last.drawsWholeTicks && hasRates === last.hasRates &&
      windowBytes === last.windowBytes && hurried === last.hurried && linkBytes === last.linkBytes;
    if (!isSame) {
      this.turn = {
        controls,
        viewLag,
        paused,
        cleared,
        requestedRadius,
        predictsOwned,
        exceptions,
        drawsWholeTicks,
        hasRates,
        windowBytes,
        hurried,
        linkBytes,
      };
    }
    this.#host.recorder?.turn(this.id, this.turn, last);
  }

  applyTurn(): void {
    const { viewer, turn, entity } = this;
    const { world, inputStore, referee } = this.#host;
    if (!referee && entity !== undefined && world.isAlive(entity)) inputStore.put(slotOf(entity), turn.controls);
    viewer.requestedRadius = turn.requestedRadius;
    viewer.choosePredicted(turn.predictsOwned, turn.exceptions);
    viewer.paused = turn.paused;
    const { pacer } = viewer;
    pacer.hasRates = turn.hasRates;
    pacer.windowBytes = turn.windowBytes;
    pacer.hurried = turn.hurried;
    pacer.linkBytes = turn.linkBytes;
    if (turn.cleared && !viewer.needsFullSync) viewer.clear();
  }
}
