import type { IntList } from "../../base/arrays.ts";
import { EVERY_TICK, periodOf } from "../../proto/chain/cadence.ts";
import type { Ecs } from "../../shared/ecs/ecs.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import type { Overrides } from "./channel.ts";
import type { FamilyPlan } from "./pacing/family_rates.ts";
import type { Share } from "./pacing/pacer.ts";
import { NO_SLOT } from "./sight.ts";
import type { Viewer } from "./viewer.ts";
import type { WorldTracker } from "./world_tracker.ts";

// To route an entity is to put a viewer on the chains of it that it should follow, and off the rest.

/** Routes what has entered the view or has its turn, and what may belong on other chains now. */
export function routeChanged(tracker: WorldTracker, viewer: Viewer, { tick, snapped }: Ecs, share: Share): void {
  const { scratch: slots, lists: { pool, entered } } = tracker;
  const { sight, pacer } = viewer;
  slots.length = 0;
  viewer.rerouted = pool.drain(viewer.rerouted, slots);
  if (viewer.reroutesAll) sight.seen.appendTo(slots);
  viewer.reroutesAll = false;
  pacer.admit(tick, share, slots);
  const { setsRates } = pacer;
  if (setsRates) {
    tracker.familyRates.begin(snapped);
    pacer.review(tick, slots);
  }
  // What has entered is followed by nothing yet, and is listed once. The rest may be neither.
  let areAllNew = slots.length === 0;
  for (let i = sight.enteredStart; i < sight.enteredEnd; i++) slots.push(entered.items[i]);
  if (setsRates && tracker.rules.ruledCount > 0 && addFamilies(tracker, viewer, slots, tick)) areAllNew = false;
  if (!areAllNew) slots.sort();
  for (let i = 0; i < slots.length; i++) {
    const slot = slots.items[i];
    if (!sight.seen.has(slot) || (i > 0 && slot === slots.items[i - 1]) || pacer.backlog?.holds(slot)) continue;
    const current = areAllNew ? -1 : viewer.body.chainOf(tracker.networkIds[slot]);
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
  const { sight, sight: { ownSlot }, pacer } = viewer;
  const { pool, entered } = tracker.lists;
  const isBarred = (slot: number): boolean => slot !== ownSlot || tracker.vetting.overridesFailed;
  for (let i = sight.enteredStart; i < sight.enteredEnd; i++) {
    const slot = entered.items[i];
    if (!sight.seen.has(slot) || !isBarred(slot)) continue;
    sight.takeBack(slot);
    tracker.visible.withdraw(slot);
  }
  sight.enteredEnd = sight.enteredStart;
  viewer.rerouted = pool.drain(viewer.rerouted);
  viewer.reroutesAll = true;
  pacer.arrivalBytes = 0;
  if (ownSlot === NO_SLOT || !sight.seen.has(ownSlot)) return;
  const current = viewer.body.chainOf(tracker.networkIds[ownSlot]);
  if (current < 0 && isBarred(ownSlot)) return;
  pacer.backlog?.remove(ownSlot);
  // Any overrides, even none, make a chain private.
  const followed = current < 0 ? undefined : viewer.body.channel.overridesOf(current);
  const overrides = viewer.overrides?.get(ownSlot) ?? followed ?? new Map();
  route(tracker, viewer, ownSlot, current, overrides, EVERY_TICK, false);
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
  const networkId = tracker.networkIds[slot];
  const isOwner = tracker.ownerAt(slot) === viewer.playerId;
  const choice = { overrides, cadence, isOwner };
  const before = current < 0 ? 0 : body.table.cadences[current];
  const chain = body.follow(current, slot, networkId, choice);
  if (cadence !== EVERY_TICK) tracker.slowestPeriod = Math.max(tracker.slowestPeriod, periodOf(cadence));
  if (jumps) (viewer.jumps ??= []).push(networkId);
  if (viewer.log !== undefined && (cadence !== before || jumps)) {
    const { nextPacketTick: tick, entities, loggedTicks } = tracker;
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
      viewer.tailFeed(i).follow(viewer.feeds[i].chainOf(networkId), slot, networkId, choice);
    } else if (current >= 0 && channel.hasChain(slot)) viewer.tailFeed(i).drop(networkId, false);
  }
}
