import { type IntList, sortInts } from "../../base/arrays.ts";
import { EVERY_TICK, periodOf } from "../../proto/chain/cadence.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { Overrides } from "./channels/channel.ts";
import { NO_SLOT } from "./interest/interest_set.ts";
import type { FamilyPlan } from "./pacing/family_rates.ts";
import type { SyncShare } from "./pacing/pacer.ts";
import type { Viewer } from "./viewer.ts";
import type { WorldTracker } from "./world_tracker.ts";

/** Each entity's rate is looked at again once in this many ticks: on one when its chains of up to that period are all due. */
const REVIEW_TICKS = 8;

// To route an entity is to put a viewer on the chains of it that it should follow, and off the rest.

/** Routes what has entered the view or has its turn, and what may belong on other chains now. */
export function routeChanged(tracker: WorldTracker, viewer: Viewer, { tick, snapped }: Ecs, share: SyncShare): void {
  const { scratch: slots, scene, scene: { lists: { pool, entered } } } = tracker;
  const { interest, pacer } = viewer;
  slots.length = 0;
  viewer.applyPredictionRules();
  viewer.rerouted = pool.drain(viewer.rerouted, slots);
  if (viewer.reroutesAll) interest.seen.appendTo(slots);
  viewer.reroutesAll = false;
  pacer.admit(tick, share, slots);
  const { setsRates } = pacer;
  if (setsRates) {
    tracker.familyRates.begin(snapped);
    reviewRates(tracker, viewer, tick, slots);
  }
  // What has entered is followed by nothing yet, and is listed once. The rest may be neither.
  let areAllNew = slots.length === 0;
  for (let i = interest.enteredStart; i < interest.enteredEnd; i++) slots.push(entered.items[i]);
  if (setsRates && scene.rules.ruledCount > 0 && addFamilies(tracker, viewer, slots, tick)) areAllNew = false;
  if (!areAllNew) sortInts(slots);
  for (let i = 0; i < slots.length; i++) {
    const slot = slots.items[i];
    if (!interest.seen.has(slot) || (i > 0 && slot === slots.items[i - 1]) || pacer.backlog?.holds(slot)) continue;
    const current = areAllNew ? -1 : viewer.body.chainOf(scene.networkIds[slot]);
    const overrides = viewer.overrides?.get(slot);
    const plan = setsRates ? tracker.familyRates.planFor(viewer, slot, tick) : undefined;
    const isPaced = setsRates && overrides === undefined && !pacer.isVital(slot);
    const before = current < 0 ? 0 : viewer.body.table.cadences[current];
    const cadence = plan ? plan.cadence ?? before : isPaced ? pacer.cadenceFor(slot, before, tick) : EVERY_TICK;
    route(tracker, viewer, slot, current, overrides, cadence, plan?.jumps ?? false);
  }
}

/** For a tick that is not vetted: takes back what entered, and sends the viewer's own entity on chains of its own. */
export function routeOwnAlone(tracker: WorldTracker, viewer: Viewer): void {
  const { interest, interest: { ownSlot }, pacer } = viewer;
  const { pool, entered } = tracker.scene.lists;
  const isBarred = (slot: number): boolean => slot !== ownSlot || tracker.vetting.overridesFailed;
  for (let i = interest.enteredStart; i < interest.enteredEnd; i++) {
    const slot = entered.items[i];
    if (!interest.seen.has(slot) || !isBarred(slot)) continue;
    interest.takeBack(slot);
    tracker.visible.withdraw(slot);
  }
  interest.enteredEnd = interest.enteredStart;
  viewer.rerouted = pool.drain(viewer.rerouted);
  viewer.reroutesAll = true;
  pacer.arrivalBytes = 0;
  if (ownSlot === NO_SLOT || !interest.seen.has(ownSlot)) return;
  const current = viewer.body.chainOf(tracker.scene.networkIds[ownSlot]);
  if (current < 0 && isBarred(ownSlot)) return;
  pacer.backlog?.remove(ownSlot);
  // Any overrides, even none, make a chain private.
  const followed = current < 0 ? undefined : viewer.body.channel.overridesOf(current);
  const overrides = viewer.overrides?.get(ownSlot) ?? followed ?? new Map();
  route(tracker, viewer, ownSlot, current, overrides, EVERY_TICK, false);
}

/** Lists in `slots` those of this tick's share of the view whose cadence should change. */
function reviewRates({ familyRates, scene }: WorldTracker, viewer: Viewer, tick: number, slots: IntList): void {
  const { pacer, pacer: { budget }, body: { items: chains, length, channel, table: { cadences } } } = viewer;
  for (let i = 0; i < length; i++) {
    const slot = channel.slotOf(chains[i]);
    if (slot < 0) continue;
    const root = scene.rules.ruledCount > 0 ? familyRates.rootOf(slot) : slot;
    if (((root ^ tick) & (REVIEW_TICKS - 1)) !== 0) continue;
    const current = cadences[chains[i]];
    const plan = familyRates.planFor(viewer, slot, tick);
    const wanted = plan ? plan.cadence ?? current : pacer.cadenceFor(slot, current, tick);
    if (wanted > current || (wanted < current && (!budget || budget.allowance-- > 0))) slots.push(slot);
  }
}

/** Adds to `slots` all that share a rate with any of them. Returns whether there were any. */
function addFamilies({ familyRates }: WorldTracker, viewer: Viewer, slots: IntList, tick: number): boolean {
  let plans: Set<FamilyPlan> | undefined;
  for (let i = 0; i < slots.length; i++) {
    const plan = familyRates.planFor(viewer, slots.items[i], tick);
    if (plan) (plans ??= new Set()).add(plan);
  }
  for (const { members } of plans ?? []) for (const slot of members) slots.push(slot);
  return plans !== undefined;
}

/** `current` is the chain that the viewer follows in its body, or -1. */
function route(
  tracker: WorldTracker,
  viewer: Viewer,
  slot: number,
  current: number,
  overrides: Overrides | undefined,
  cadence: number,
  jumps: boolean,
): void {
  const { body } = viewer;
  const networkId = tracker.scene.networkIds[slot];
  const isOwner = tracker.scene.ownerAt(slot) === viewer.playerId;
  const choice = { overrides, cadence, isOwner };
  const before = current < 0 ? 0 : body.table.cadences[current];
  const chain = body.follow(current, slot, networkId, choice);
  if (cadence !== EVERY_TICK) tracker.slowestPeriod = Math.max(tracker.slowestPeriod, periodOf(cadence));
  if (jumps) (viewer.jumps ??= []).push(networkId);
  if (viewer.log !== undefined && (cadence !== before || jumps)) {
    const { nextPacketTick: tick, scene: { entities }, loggedTicks } = tracker;
    const sampledOn = cadence === EVERY_TICK ? tick : body.channel.sampledOn(chain);
    viewer.log.note(tick, entities[slot] as Entity, before, sampledOn, jumps, loggedTicks);
  }

  const predicts = viewer.predicts(slot);
  choice.cadence = EVERY_TICK;
  for (let i = 1; i < tracker.channels.length; i++) {
    const channel = tracker.channels[i];
    const { audience, exact, holders } = channel;
    const belongs = audience === "all" ||
      (audience === "owner" ? isOwner : !isOwner && (holders.has(slot) || overrides));
    if (belongs && (!exact || predicts)) {
      viewer.tailSubscription(i).follow(viewer.subscriptions[i].chainOf(networkId), slot, networkId, choice);
    } else if (current >= 0 && channel.hasChain(slot)) viewer.tailSubscription(i).drop(networkId, false);
  }
}
