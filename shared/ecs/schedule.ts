import { describeValue } from "../../base/values.ts";
import { type System, type SystemGroup, systemGroup } from "./system.ts";

/** The top of every schedule. Only the engine places anything directly in it. */
export const Root: SystemGroup = systemGroup("Root");
/** Where a game's systems run unless they say otherwise. */
const Simulation: SystemGroup = systemGroup("Simulation", { group: Root });

type Node = System | SystemGroup;

/**
 * Puts systems in the order in which they run. Throws, naming the cycle, if their constraints allow none.
 * `steps` are the members of `Root` that follow `Simulation`, in order.
 */
export function schedule(systems: readonly System[], steps: readonly Node[] = []): System[] {
  checkList(systems);
  const nodes = new Set([Root, Simulation, ...steps, ...systems.flatMap(lineage)]);
  const predecessors = new Map<Node, Set<Node>>([...nodes].map((node) => [node, new Set()]));

  const constrain = (earlier: Node, later: Node): void => {
    // A constraint between members of different groups orders the groups.
    const [first, second] = [lineage(earlier), lineage(later)];
    const fork = first.findIndex((node, depth) => node !== second[depth]);
    if (fork < 0 || fork >= second.length) {
      throw new Error(`Cannot run ${earlier.name} before ${later.name}: one contains the other`);
    }
    predecessors.get(second[fork])!.add(first[fork]);
  };
  const isScheduled = (other: Node, declarer: Node): boolean => {
    if (nodes.has(other) || other?.kind === "group") return nodes.has(other);
    throw new Error(`${declarer.name} is ordered against ${other?.name}, which is not among the game's systems`);
  };
  steps.forEach((step, index) => constrain(steps[index - 1] ?? Simulation, step));
  for (const node of nodes) {
    for (const other of node.before ?? []) if (isScheduled(other, node)) constrain(node, other);
    for (const other of node.after ?? []) if (isScheduled(other, node)) constrain(other, node);
  }

  const order: System[] = [];
  const placed = new Set<Node>();
  const place = (node: Node, waiting: readonly Node[]): void => {
    if (placed.has(node)) return;
    if (waiting.includes(node)) {
      const cycle = [...waiting.slice(waiting.indexOf(node)), node].reverse();
      throw new Error(`Systems are ordered in a cycle: ${cycle.map(({ name }) => name).join(" → ")}`);
    }
    for (const other of nodes) if (predecessors.get(node)!.has(other)) place(other, [...waiting, node]);
    placed.add(node);
    if (node.kind === "system") order.push(node);
    else for (const member of nodes) if (parentOf(member) === node) place(member, []);
  };
  place(Root, []);
  return order;
}

function checkList(systems: readonly System[]): void {
  systems.forEach((system, index) => {
    if (system?.kind !== "system") throw new TypeError(`Expected a system from system(), not ${describeValue(system)}`);
    if (systems.indexOf(system) !== index) throw new Error(`System ${system.name} is listed twice`);
  });
}

function parentOf(node: Node): SystemGroup | undefined {
  return node === Root ? undefined : node.group ?? Simulation;
}

/** The node's groups from the root down, then itself. */
function lineage(node: Node): Node[] {
  const parent = parentOf(node);
  return parent ? [...lineage(parent), node] : [node];
}
